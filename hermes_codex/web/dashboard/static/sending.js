// Sending a message, replying, running again and cancelling.

import { PageRefusal } from "./app.js";
import { pressTyped } from "./changes.js";
import { openDialog } from "./dialog.js";
import { h, saveAs } from "./dom.js";
import { Draft } from "./drafts.js";
import { callLink } from "./links.js";
import { badge, button, checkbox, field, notice, titleOf } from "./parts.js";
import { scrollToEnd } from "./scrolling.js";
import { filesInput, upload } from "./uploads.js";

const SLASH_WORD = /^\s*\/([a-z]+)(?![\w/-]|\.\w)/i;

/** Whether a text opens with a verb or an option, and not with a path such as /tmp, as an answer may well do. */
function isCommand({ needs }, text) {
  const word = SLASH_WORD.exec(text)?.[1].toLowerCase();
  return Boolean(word) && (needs?.commands.includes(word) ?? true);
}

/** Goes to the call that the message makes. A correction or an answer makes none. */
export async function send(app, path, message) {
  const wasShown = new Set(app.conversation?.calls.keys());
  const call = await app.api.post(path, message).catch((error) => {
    throw error.status === 0 ? Object.assign(error, { mayHaveArrived: true }) : error;
  });
  if (call.said === undefined && !wasShown.has(call.id)) location.hash = callLink(call);
  return call;
}

/** The reply to a message such as /tasks, which makes no call. */
export function showSaid(app, call, title) {
  if (call.said === undefined) return;
  const body = () => [
    call.is_a_look && h("p", null, badge(app, call)),
    h("pre", { class: "plain" }, app.word(call, "said")),
    call.handouts?.map((file) => h("p", null, downloadButton(app, file))),
  ];
  openDialog(app, { title, dismiss: app.t.close, body });
}

function downloadButton(app, { name, base64 }) {
  const bytes = () => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const save = () => saveAs(new Blob([bytes()], { type: "application/octet-stream" }), name);
  return button(app.t.downloadFile(name), save, { symbol: "download", kind: "small" });
}

export function actionPath(call, action) {
  return `/ui/api/calls/${encodeURIComponent(call.id)}/${action}`;
}

export function textBox(draft, props) {
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing)
      event.target.form.requestSubmit();
  };
  return h("textarea", {
    required: true,
    value: draft.fields.text,
    oninput: (event) => draft.set("text", event.target.value),
    onkeydown,
    ...props,
  });
}

export function replyBox(app, view) {
  const { t } = app;
  const { latest } = view.group;
  const draft = Draft.of(app, view.key);
  const running = [...app.active.values()].find((call) => call.conversation === view.key && call.state !== "queued");
  const { steer } = draft.fields; // the id of the call to correct. If that has ended, the bridge makes this a task
  const asked = running?.request?.kind === "question" ? running.request.id : "";
  const label = (steer ? t.correct : asked ? t.answerTo : t.replyTo)(latest.to);
  // A text is meant for the question that was open when it was begun, or for none.
  const oninput = (event) => {
    if (!draft.fields.text.trim()) draft.set("request", asked);
    draft.set("text", event.target.value);
  };
  const deliver = async (message) => {
    const isPlain = !steer && !isCommand(app, message.text);
    if (isPlain && (message.request ?? "") !== asked) {
      draft.set("request", asked);
      throw new PageRefusal(asked ? t.questionChanged : t.questionClosed);
    }
    if (!(isPlain && asked)) return send(app, steer ? actionPath({ id: steer }, "steer") : actionPath(latest, "reply"), message);
    await app.api.post(actionPath(running, "answer"), message);
    return running;
  };
  const chooseToSteer = (wanted) => {
    draft.set("steer", wanted ? running.id : "");
    app.draw();
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    if (draft.busy) return;
    if (!steer && pressTyped(app, view, draft.fields.text)) {
      draft.accepted(draft.fields.text);
      draft.problem = "";
      return;
    }
    const message = draft.message();
    Object.assign(draft, { busy: true, problem: "" });
    app.draw();
    try {
      const call = await deliver(message);
      showSaid(app, call, message.text.trim());
      if (steer && call.id !== steer) app.say(t.correctedLate);
      if (call.id === running?.id && app.conversation === view) app.draw(scrollToEnd);
      draft.accepted(message.text);
    } catch (error) {
      draft.problem = app.explain(error);
    }
    draft.busy = false;
    app.draw();
  };
  return [
    view.group.archived && notice("info", t.archivedAdvice),
    h("div", { role: "alert" }, draft.problem && notice("danger", draft.problem)),
    (running || steer) && h("div", { class: "steer" }, checkbox(t.steerChoice, Boolean(steer), chooseToSteer)),
    h(
      "form",
      { class: "reply", onsubmit },
      textBox(draft, { rows: 1, placeholder: label, "aria-label": label, oninput }),
      button(draft.busy ? t.sending : t.send, null, {
        symbol: draft.busy && "running",
        type: "submit",
        kind: "primary small",
        title: t.sendHint,
        "aria-disabled": draft.busy,
      }),
    ),
  ];
}

export function askToRunAgain(app, call) {
  const { t } = app;
  const message = { message_id: crypto.randomUUID() };
  const chosen = { files: [] };
  openDialog(app, {
    title: t.runAgainTitle,
    confirm: t.runAgain,
    body: () => [
      h("p", { class: "named" }, titleOf(app, call)),
      h("p", null, t.runAgainLead(call.to, call.workspace)),
      call.attachments.length > 0 && field(t.attachAgain(call.attachments.join(t.comma)), filesInput(chosen, { required: true })),
      app.conversation?.group?.archived && notice("info", t.archivedAdvice),
    ],
    act: async () => send(app, actionPath(call, "again"), { ...message, uploads: await upload(app, chosen) }),
  });
}

export function askToCancel(app, call) {
  const { t } = app;
  openDialog(app, {
    title: t.cancelTitle,
    confirm: t.cancelCall,
    dismiss: t.keepIt,
    kind: "danger",
    body: () => [h("p", { class: "named" }, titleOf(app, call)), h("p", null, t.cancelLead)],
    act: async () => {
      const { state, final } = await app.api.post(actionPath(call, "cancel"));
      if (state !== "canceled") app.say(final ? t.endedFirst : t.stillStopping);
    },
  });
}

export function tryNow(app) {
  app.api.post("/retry").catch((error) => app.say(app.explain(error)));
}
