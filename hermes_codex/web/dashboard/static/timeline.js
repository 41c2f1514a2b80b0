// A call's events by role, each with its own time.

import { h, memo } from "./dom.js";
import { dayOf, now } from "./format.js";
import { icon } from "./icons.js";
import { markdown } from "./markdown.js";
import { holds, marked } from "./marking.js";
import { copyButton, folded, moreButton, time } from "./parts.js";
import { isPiece, withPiece } from "./pieces.js";
import { callElement, keepInPlace } from "./scrolling.js";
import { partsOf } from "./sentences.js";

const STEPS_SHOWN = 10;
const REPLY_IN_LINE = 200; // characters
const FOLDS = {
  prompt: { lines: 10, characters: 900 },
  answer: { lines: 60, characters: 5000 },
  none: { lines: 100_000, characters: Infinity }, // an answer is read at its end while it is being written
  aside: { lines: 6, characters: 500 },
};
// A path, up to the top of a private copy.
const IN_A_COPY = / (?:[A-Za-z]:)?[\\/].*?[\\/]copies[\\/](?:work[\\/][^\\/\n]+|[0-9a-f]+-\d+)[\\/][^\\/\n]+[\\/]/g;
const SPEECH = ["prompt", "correction", "reply", "message", "remark", "draft"];
const SYMBOLS = {
  command: "command",
  output: "command",
  request: "input_required",
  decision: "bell",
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

/** The pattern of the words to mark in a call: those of the search, if the address names that call. */
export function soughtIn(app, call) {
  return app.route.call === call.id ? app.search?.pattern : undefined;
}

/** Unfold each step of a call in which the search finds something. */
export function unfoldHits(app, view, id) {
  const call = view.calls.get(id);
  if (!call || !app.search) return;
  const steps = stepsOf(call);
  for (const step of [promptOf(call), ...steps]) {
    if (!isSought(step) || !holds(written(app, step, step.text), app.search.pattern)) continue;
    app.unfolded.add(`${id}/${step.seq}/text`);
    if (step.seq) view.firstSteps.set(id, Math.min(firstStep(view, call, steps), step.seq));
  }
}

export function timelineView(app, view, call, separator, cause) {
  const steps = stepsOf(call);
  const first = firstStep(view, call, steps);
  const shown = steps.filter((step) => step.seq >= first);
  const repairs = repairStarts(steps);
  const showAll = () => {
    view.firstSteps.set(call.id, 0);
    keepInPlace(app, callElement(call.id).querySelector(".earlier ~ .entry"));
  };
  return h(
    "ol",
    { class: "timeline" },
    entry(app, call, promptOf(call)),
    shown.length < steps.length &&
      h("li", { class: "earlier" }, moreButton(app.t.earlierSteps(steps.length - shown.length), showAll, "link")),
    shown.map((step) => {
      const repair = repairs.indexOf(step) + 1;
      const told = { ...step, text: step.kind === "error" && cause ? cause : app.word(step, "text") }; // in full, it is in a notice
      told.isOurs = isOurs(step);
      const turn = repair > 0 && h("li", { key: `repair ${repair}`, class: "turn" }, app.t.repairTurn(repair));
      return [separator(step.at, "li"), turn, entry(app, call, told)];
    }),
  );
}

/** Whether a message is the bridge's own, as the answer to a join or a check is. */
function isOurs(step) {
  return step.kind === "message" && Boolean(partsOf(step, "text")[0].code);
}

/** The first step of each turn that the agent was given after a failed check. */
function repairStarts(steps) {
  const work = steps.filter((step) => step.kind === "session" || (step.role !== "system" && !isOurs(step)));
  return work.filter((step, place) => !step.own && work[place - 1]?.own === "check" && work[place - 1].exit_code);
}

/** Fixed when the call is first seen, so that new steps never push old ones out from under the reader. */
function firstStep(view, call, steps) {
  if (!view.firstSteps.has(call.id))
    view.firstSteps.set(call.id, steps.length > STEPS_SHOWN + 3 ? steps.at(-STEPS_SHOWN).seq : 0);
  return view.firstSteps.get(call.id);
}

function promptOf(call) {
  return { kind: "prompt", role: "user", text: call.prompt, at: call.created, seq: 0 };
}

function isSought(step) {
  return step.role === "user" || step.role === "assistant";
}

/** Only the agent writes Markdown. */
function written(app, step, text, isPart) {
  return step.role === "assistant" ? markdown(app, text, isPart) : h("p", { class: "plain" }, text);
}

function foldedText(app, call, step, text, limits) {
  const pattern = isSought(step) && soughtIn(app, call);
  const render = (part, isPart) => marked(written(app, step, part, isPart), pattern);
  return folded(app, `${call.id}/${step.seq}/text`, text, limits, render);
}

/** The start and the end of a command become one step, which keeps the start's place and time. An open request is none. */
function stepsOf(call) {
  const steps = new Map();
  for (const event of call.events) {
    if (event.kind === "request" && event.item === call.request?.id) continue;
    const name = event.item || isPiece(event) ? `item ${event.item}` : event.seq;
    const start = steps.get(name);
    if (isPiece(event)) steps.set(name, withPiece(start, event));
    else steps.set(name, start ? { ...event, seq: start.seq, at: start.at, ended: event.at } : event);
  }
  // A decision's line has only the beginning of a long reply.
  const replies = call.replies.filter((text) => text.length > REPLY_IN_LINE || text.includes("\n"));
  const decisions = call.events.filter(({ kind }) => kind === "decision");
  const whole = replies.flatMap((text, place) => {
    const opening = text.trim().replace(/^\/deny\s*/i, "").replace(/\s+/g, " ").slice(0, REPLY_IN_LINE / 2);
    const line = decisions.find((one) => one.text.includes(opening)) ?? decisions.at(-1);
    return line ? [{ kind: "reply", role: "user", text, at: line.at, seq: line.seq + (place + 1) / (replies.length + 1) }] : [];
  });
  return [...steps.values(), ...whole].sort((one, other) => one.seq - other.seq);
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
    call.request?.id,
    second,
    soughtIn(app, call),
    app.unfolded.has(fold),
    app.unfolded.has(`${fold}/text`),
  ];
  const isSpeech = SPEECH.includes(step.kind);
  return memo(step.seq, inputs, () =>
    h("li", { class: `entry role-${step.role} kind-${step.kind}${step.own ? " is-own" : ""}` }, (isSpeech ? speech : aside)(app, call, step, fold)),
  );
}

function speech(app, call, step) {
  const { t } = app;
  const isPrompt = step.role === "user";
  const speaker = isPrompt ? call.from : step.isOurs ? t.theBridge : call.to;
  const name = { correction: t.correction, reply: t.wholeReply }[step.kind] ?? (speaker || t.you);
  const draft = call.final ? t.unfinished : t.writing;
  const remark = { correction: t.seenBy(call.to), remark: t.saysOnTheWay, draft }[step.kind];
  const body = foldedText(app, call, step, step.text, isPrompt ? FOLDS.prompt : isPiece(step) && !call.final ? FOLDS.none : FOLDS.answer);
  return [
    h(
      "span",
      {
        class: `avatar${name === "Hermes" ? " is-inbound" : name === call.to || name === "Codex" ? " is-outbound" : ""}`,
        "aria-hidden": true,
      },
      step.isOurs ? icon("bridge") : [...name][0].toUpperCase(),
    ),
    h(
      "div",
      { class: "entry-head" },
      h("b", null, name),
      h("span", { class: "hint" }, remark ?? t.roles[step.isOurs ? "system" : step.role]),
      step.kind === "prompt" && call.images > 0 && h("span", { class: "tag" }, t.images(call.images)),
      copyButton(app, step.text, isPrompt ? t.copyPrompt : t.copyAnswer),
    ),
    time(app, step.at, app.format.clock(step.at)),
    h("div", { class: "entry-body" }, body),
  ];
}

function aside(app, call, step, fold) {
  const { t } = app;
  const text = step.kind === "file_change" ? t.patched(withinWorkspace(step.text, call)) : step.text;
  return [
    h(
      "span",
      { class: "symbol", role: "img", "aria-label": t.roles[step.role], title: t.roles[step.role] },
      icon(step.own ? "bridge" : (SYMBOLS[step.kind] ?? "info")),
    ),
    h(
      "div",
      { class: "entry-line" },
      h("div", { class: "entry-text" }, step.own && h("b", null, t.ownSteps[step.own] ?? t.theBridge), foldedText(app, call, step, text, FOLDS.aside)),
      outcome(app, call, step),
    ),
    time(app, step.at, app.format.clock(step.at)),
    step.output.trim() &&
      h(
        "div",
        { class: "entry-body output" },
        outputView(app, call, step, fold),
      ),
  ];
}

/** Folded, a command that is still printing shows its last lines, and any other its first. */
function outputView(app, call, step, fold) {
  const isLive = !call.final && (step.status === "running" || isPiece(step));
  const tail = () => step.output.trimEnd().slice(-FOLDS.aside.characters).split("\n").slice(-FOLDS.aside.lines);
  const render = (part, isPart) => h("pre", null, isLive && isPart ? tail().join("\n") : part.trimEnd());
  return folded(app, fold, step.output, FOLDS.aside, render);
}

function outcome(app, call, step) {
  const { t, format } = app;
  if (step.status === "running") {
    if (call.request?.subject === step.text) return h("span", { class: "outcome is-warning" }, t.undecided);
    return call.final
      ? h("span", { class: "outcome" }, t.unfinished)
      : h("span", { class: "outcome is-running" }, icon("running"), format.elapsed(now() - step.at));
  }
  if (wasDenied(call, step)) return h("span", { class: "outcome is-warning" }, t.verdicts.denied);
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

/** An agent reports a command that it was not allowed to run as one that failed. */
function wasDenied(call, step) {
  const decisions = call.receipt?.decisions.filter(({ subject }) => subject === step.text) ?? [];
  return step.status === "failed" && decisions.length > 0 && decisions.every(({ verdict }) => verdict === "denied");
}

function withinWorkspace(text, { workspace, isolated }) {
  if (isolated) return text.replace(IN_A_COPY, " ");
  return workspace ? text.replaceAll(` ${workspace}/`, " ").replaceAll(` ${workspace}\\`, " ") : text;
}
