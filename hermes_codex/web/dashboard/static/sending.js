// Starting, replying, running again and cancelling.

import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { callLink } from "./links.js";
import { loadChoices } from "./list-data.js";
import { button, field, notice, select, titleOf } from "./parts.js";

const UPLOAD_PIECE = 2 ** 19;

/** A draft keeps its id until it is accepted, so sending it twice runs it once. */
function draftFor(app, key) {
  if (!app.drafts.has(key)) app.drafts.set(key, { text: "", message_id: crypto.randomUUID() });
  return app.drafts.get(key);
}

async function send(app, path, message) {
  const call = await app.api.post(path, message).catch((error) => {
    throw error.status === 0 ? Object.assign(error, { mayHaveArrived: true }) : error;
  });
  if (call.said === undefined) location.hash = callLink(call);
  return call;
}

/** Sends a file in pieces, each small enough for one request, and returns the id that a message names it by. */
async function upload(app, file, id) {
  for (let offset = 0; offset === 0 || offset < file.size; offset += UPLOAD_PIECE) {
    const address = await new Promise((resolve, reject) => {
      const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: reject });
      reader.readAsDataURL(file.slice(offset, offset + UPLOAD_PIECE));
    });
    await app.api.post("/uploads", { id, name: file.name, offset, data: address.split(",")[1] ?? "" });
  }
  return id;
}

/** The reply to a message such as /tasks, which makes no call. */
function showSaid(app, call, title) {
  if (call.said !== undefined)
    openDialog(app, { title, dismiss: app.t.close, body: () => h("pre", { class: "plain" }, call.said) });
}

function actionPath(call, action) {
  return `/ui/api/calls/${encodeURIComponent(call.id)}/${action}`;
}

function textBox(draft, props) {
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing)
      event.target.form.requestSubmit();
  };
  return h("textarea", {
    required: true,
    value: draft.text,
    oninput: (event) => (draft.text = event.target.value),
    onkeydown,
    ...props,
  });
}

export function askForTask(app) {
  const { t } = app;
  const draft = draftFor(app, "new");
  let attached = [];
  const input = (name, placeholder, list) =>
    h("input", {
      value: draft[name] ?? "",
      placeholder,
      list,
      autocomplete: "off",
      spellcheck: "false",
      oninput: (event) => (draft[name] = event.target.value),
    });
  const optionField = ({ name, choices, files }) => {
    if (files) {
      const onchange = (event) => (attached = [...event.target.files]);
      return h("div", { class: "both" }, field(t[name] ?? name, h("input", { type: "file", multiple: true, onchange })));
    }
    const labels = { default: t.byDefault, ...(name === "agent" && app.choices.agents) };
    const labelled = choices.map((value) => [value, labels[value] ?? value]);
    const control = choices.length
      ? select(draft[name] ?? "", [["", t.notSet], ...labelled], (value) => (draft[name] = value))
      : input(name, t.optional);
    return field(t[name] ?? name, control);
  };
  loadChoices(app);
  openDialog(app, {
    title: t.newTask,
    confirm: t.startTask,
    body: () => [
      field(t.task, textBox(draft, { rows: 6, placeholder: t.taskHint, "data-first": true })),
      h(
        "div",
        { class: "options" },
        h("div", { class: "both" }, field(t.workspace, input("workspace", app.status?.workspace, "workspaces"))),
        h(
          "datalist",
          { id: "workspaces" },
          app.status?.allowed_workspaces.map((value) => h("option", { value })),
        ),
        app.choices?.options.filter(({ name }) => name !== "workspace").map(optionField),
        field(t.workstream, input("context", t.optional)),
      ),
    ],
    act: async () => {
      const uploads = [];
      for (const file of attached) uploads.push(await upload(app, file, `${draft.message_id}-${uploads.length}`));
      const call = await send(app, "/ui/api/calls", { ...draft, uploads });
      app.drafts.delete("new");
      setTimeout(() => showSaid(app, call, draft.text.trim())); // once this dialog has closed
    },
  });
}

export function replyBox(app, view) {
  const { t } = app;
  const { latest } = view.group;
  const draft = draftFor(app, view.key);
  const onsubmit = async (event) => {
    event.preventDefault();
    const { text, message_id } = draft;
    try {
      showSaid(app, await send(app, actionPath(latest, "reply"), { text, message_id }), text.trim());
      Object.assign(draft, {
        text: draft.text.startsWith(text) ? draft.text.slice(text.length) : draft.text,
        message_id: crypto.randomUUID(),
        problem: "",
      });
    } catch (error) {
      draft.problem = app.explain(error);
    }
    app.draw();
  };
  return [
    view.group.archived && notice("info", t.archivedAdvice),
    h("div", { role: "alert" }, draft.problem && notice("danger", draft.problem)),
    h(
      "form",
      { class: "reply", onsubmit },
      textBox(draft, { rows: 1, placeholder: t.replyTo(latest.to), "aria-label": t.replyTo(latest.to) }),
      button(t.send, null, { type: "submit", kind: "primary small", title: t.sendHint }),
    ),
  ];
}

export function askToRunAgain(app, call) {
  const { t } = app;
  const message = { message_id: crypto.randomUUID() };
  openDialog(app, {
    title: t.runAgainTitle,
    confirm: t.runAgain,
    body: () => [
      h("p", { class: "named" }, titleOf(app, call)),
      h("p", null, t.runAgainLead(call.to, call.workspace)),
      app.conversation?.group?.archived && notice("info", t.archivedAdvice),
    ],
    act: () => send(app, actionPath(call, "again"), message),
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
