// A call's events by role, each with its own time.

import { h, memo } from "./dom.js";
import { dayOf, now } from "./format.js";
import { icon } from "./icons.js";
import { markdown } from "./markdown.js";
import { copyButton, folded, moreButton, time } from "./parts.js";

const STEPS_SHOWN = 10;
const FOLDS = {
  prompt: { lines: 10, characters: 900 },
  answer: { lines: 60, characters: 5000 },
  aside: { lines: 6, characters: 500 },
};
const SYMBOLS = {
  command: "command",
  file_change: "file",
  tool: "tool",
  reasoning: "thought",
  plan: "list",
  warning: "warning",
  error: "failed",
};

/** Gives a function that, called with each time in order, gives a separator whenever the day has changed. */
export function daySeparators(app) {
  let shown = "";
  return (at, tag = "p") => {
    if (dayOf(at) === shown) return null;
    shown = dayOf(at);
    return h(tag, { class: "day" }, app.format.fullDay(at));
  };
}

export function timelineView(app, view, call, separator, cause) {
  const steps = stepsOf(call);
  // Fixed when the call is first seen, so that new steps never push old ones out from under the reader.
  if (!view.firstSteps.has(call.id))
    view.firstSteps.set(call.id, steps.length > STEPS_SHOWN + 3 ? steps.at(-STEPS_SHOWN).seq : 0);
  const shown = steps.filter((step) => step.seq >= view.firstSteps.get(call.id));
  const showAll = () => {
    view.firstSteps.set(call.id, 0);
    app.draw();
  };
  const prompt = { kind: "prompt", role: "user", text: call.prompt, at: call.created, seq: 0 };
  return h(
    "ol",
    { class: "timeline" },
    entry(app, call, prompt),
    shown.length < steps.length &&
      h("li", { class: "earlier" }, moreButton(app.t.earlierSteps(steps.length - shown.length), showAll, "link")),
    shown.map((step) => {
      const told = step.kind === "error" && cause ? { ...step, text: cause } : step; // in full, it is at the top
      return [separator(step.at, "li"), entry(app, call, told)];
    }),
  );
}

/** The start and the end of a command become one step, which keeps the start's place and time. */
function stepsOf(call) {
  const steps = new Map();
  for (const event of call.events) {
    const name = event.item ? `item ${event.item}` : event.seq;
    const start = steps.get(name);
    steps.set(name, start ? { ...event, seq: start.seq, at: start.at, ended: event.at } : event);
  }
  return [...steps.values()];
}

function entry(app, call, step) {
  const fold = `${call.id}/${step.seq}`;
  const second = step.status === "running" && !call.final && Math.floor(now());
  const inputs = [
    app.t,
    step.text,
    step.status,
    step.output,
    call.final,
    second,
    app.unfolded.has(fold),
    app.unfolded.has(`${fold}/text`),
  ];
  const isSpeech = step.kind === "prompt" || step.kind === "message";
  return memo(step.seq, inputs, () =>
    h("li", { class: `entry role-${step.role} kind-${step.kind}` }, (isSpeech ? speech : aside)(app, call, step, fold)),
  );
}

function speech(app, call, step, fold) {
  const { t } = app;
  const isPrompt = step.kind === "prompt";
  const name = (isPrompt ? call.from : call.to) || t.you;
  const body = isPrompt
    ? folded(app, fold, step.text, FOLDS.prompt, (text) => h("p", { class: "plain" }, text))
    : folded(app, fold, step.text, FOLDS.answer, (text, isPart) => markdown(app, text, isPart));
  return [
    h(
      "span",
      {
        class: `avatar${name === "Hermes" ? " is-inbound" : name === call.to || name === "Codex" ? " is-outbound" : ""}`,
        "aria-hidden": true,
      },
      [...name][0].toUpperCase(),
    ),
    h(
      "div",
      { class: "entry-head" },
      h("b", null, name),
      h("span", { class: "hint" }, t.roles[step.role]),
      isPrompt && call.images > 0 && h("span", { class: "tag" }, t.images(call.images)),
      copyButton(app, step.text, isPrompt ? t.copyPrompt : t.copyAnswer),
    ),
    time(app, step.at, app.format.clock(step.at)),
    h("div", { class: "entry-body" }, body),
  ];
}

function aside(app, call, step, fold) {
  const { t } = app;
  const isWritten = step.kind === "reasoning" || step.kind === "plan";
  const text = step.kind === "file_change" ? withinWorkspace(step.text, call.workspace) : step.text;
  const render = (part, isPart) => (isWritten ? markdown(app, part, isPart) : h("p", { class: "plain" }, part));
  return [
    h(
      "span",
      { class: "symbol", role: "img", "aria-label": t.roles[step.role], title: t.roles[step.role] },
      icon(SYMBOLS[step.kind] ?? "info"),
    ),
    h(
      "div",
      { class: "entry-line" },
      h("div", { class: "entry-text" }, folded(app, `${fold}/text`, text, FOLDS.aside, render)),
      outcome(app, call, step),
    ),
    time(app, step.at, app.format.clock(step.at)),
    step.output.trim() &&
      h(
        "div",
        { class: "entry-body output" },
        folded(app, fold, step.output, FOLDS.aside, (part) => h("pre", null, withoutColours(part).trimEnd())),
      ),
  ];
}

function outcome(app, call, step) {
  const { t, format } = app;
  if (step.status === "running") {
    return call.final
      ? h("span", { class: "outcome" }, t.unfinished)
      : h("span", { class: "outcome is-running" }, icon("running"), format.elapsed(now() - step.at));
  }
  const failed = step.status === "failed" || Boolean(step.exit_code);
  const words = [
    step.exit_code === null ? failed && t.states.failed : t.exitCode(step.exit_code),
    step.ended - step.at >= 1 && format.duration(step.ended - step.at),
  ];
  return (
    words.some(Boolean) &&
    h("span", { class: failed ? "outcome is-danger" : "outcome" }, words.filter(Boolean).join(" · "))
  );
}

function withinWorkspace(text, workspace) {
  return workspace ? text.replaceAll(` ${workspace}/`, " ").replaceAll(` ${workspace}\\`, " ") : text;
}

function withoutColours(output) {
  return output.replace(/\x1b\[[\d;]*m/g, "");
}
