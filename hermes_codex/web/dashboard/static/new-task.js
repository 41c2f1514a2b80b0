// The form for a new task.

import { withQuery } from "./api.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { Draft } from "./drafts.js";
import { loadChoices } from "./list-data.js";
import { coalesced } from "./paging.js";
import { field, select } from "./parts.js";
import { send, showSaid, textBox } from "./sending.js";
import { partsOf } from "./sentences.js";
import { filesInput, upload } from "./uploads.js";

// The field that each of the bridge's refusals is about, by the code of its sentence.
const FIELD_OF = {
  no_task: "text",
  workspace_outside: "workspace",
  workspace_missing: "workspace",
  sandbox_refused: "sandbox",
  network_refused: "network",
  bad_model: "model",
  no_such_effort: "effort",
  too_many_files: "attach",
  file_too_large: "attach",
  holds_token: "attach",
  after_unknown: "after",
  after_circle: "after",
};

export function askForTask(app) {
  const { t } = app;
  const draft = Draft.of(app, "new");
  const form = { draft, inherited: {}, refused: "" };
  form.forecast = coalesced(app, async () => {
    form.inherited = await app.api.get(withQuery("/ui/api/forecast", { context: draft.fields.context?.trim() }));
  });
  loadChoices(app);
  form.forecast();
  openDialog(app, {
    title: t.newTask,
    confirm: t.startTask,
    wordings: t.inForm,
    body: () => fields(app, form),
    act: () => start(app, form),
  });
}

/** A field that is left blank shows what the task will get, which a workstream may have chosen earlier. */
function fields(app, form) {
  const { t } = app;
  const { draft, inherited } = form;
  const pointed = (name) => form.refused === name && { "aria-invalid": true, "aria-describedby": "dialog-problem" };
  const set = (name, value) => {
    draft.set(name, value);
    if (name === "context") form.forecast();
    app.draw();
  };
  const input = (name, list) =>
    h("input", {
      value: draft.fields[name] ?? "",
      placeholder: inherited[name] || t.fieldHints[name] || t.optional,
      list,
      autocomplete: "off",
      spellcheck: "false",
      oninput: (event) => set(name, event.target.value),
      ...pointed(name),
    });
  const wide = (name, control) => h("div", { class: "both" }, field(t[name] ?? name, control));
  const optionField = ({ name, choices, files, is_wide }) => {
    if (files) return wide(name, filesInput(draft, pointed(name)));
    if (is_wide) return wide(name, input(name));
    if (!choices.length) return field(t[name] ?? name, input(name));
    const label = (value) => (name === "agent" ? app.choices.agents[value] : value === "default" ? t.byDefault : value);
    const blank = inherited[name] ? t.notSetSo(label(inherited[name])) : t.notSet;
    const options = [["", blank], ...choices.map((value) => [value, label(value)])];
    return field(t[name] ?? name, select(draft.fields[name] ?? "", options, (value) => set(name, value), pointed(name)));
  };
  return [
    field(t.task, textBox(draft, { rows: 6, placeholder: t.taskHint, required: !draft.fields.after, "data-first": true, ...pointed("text") })),
    h(
      "div",
      { class: "options" },
      wide("workspace", input("workspace", "workspaces")),
      h(
        "datalist",
        { id: "workspaces" },
        app.status?.allowed_workspaces.map((value) => h("option", { value })),
      ),
      field(t.workstream, input("context")),
      app.choices?.options.filter(({ name }) => name !== "workspace").map(optionField),
    ),
  ];
}

async function start(app, form) {
  const { draft } = form;
  const message = draft.message();
  form.refused = "";
  try {
    message.uploads = await upload(app, draft);
    const call = await send(app, "/ui/api/calls", message);
    draft.accepted(message.text);
    setTimeout(() => showSaid(app, call, message.text.trim())); // once this dialog has closed
  } catch (error) {
    form.refused = partsOf(error, "message").map(({ code }) => FIELD_OF[code]).find(Boolean);
    throw error;
  }
}
