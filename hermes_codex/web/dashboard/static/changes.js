// What can be done with a conversation's changes: look, review, keep, commit, discard, undo and restore.

import { openDialog } from "./dialog.js";
import { diffLines, fileFacts } from "./diff.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { callLink } from "./links.js";
import { button, field, notice } from "./parts.js";

const IN_COPY = ["keep", "diff", "review", "commit", "discard", "undo", "restore"];
const NOTHING_UNKEPT = ["commit", "discard", "undo", "restore"];
const IN_PLACE = ["diff", "review", "commit", "undo", "restore"];
const ASKED_FIRST = ["review", "commit", "discard", "undo"];

/** The call under which the buttons stand: the last that left something to act on. */
export function lastWithChanges(view, calls) {
  return view.newer ? undefined : calls.findLast((call) => call.receipt?.next);
}

export function changesView(app, view, call) {
  const { t } = app;
  const { owner, context_id: context, conversation } = call;
  const copy = app.needs?.copies.find((one) => one.conversation === conversation);
  const hasCopy = call.isolated || copy;
  const verbs = !hasCopy ? IN_PLACE : copy || !app.needs ? IN_COPY : NOTHING_UNKEPT;
  const place = { owner, context, conversation, title: view.group.title };
  return h(
    "div",
    { key: "changes", class: "changes", role: "group", "aria-label": t.theChanges },
    h("p", { class: "hint" }, copy ? t.unkept(copy.file_count) : hasCopy ? t.nothingUnkept : t.changedInPlace),
    h(
      "div",
      { class: "actions" },
      verbs.map((verb) => verbButton(app, verb, place, verb === "keep" && copy)),
    ),
  );
}

/** `place` has the conversation's `owner`, `context`, `conversation` and `title`. */
export function verbButton(app, verb, place, isPrimary) {
  const press = () => (ASKED_FIRST.includes(verb) ? askFirst : carryOutNow)(app, verb, place);
  return button(app.t.verbs[verb], press, {
    key: verb,
    kind: isPrimary ? "primary small" : "small",
    title: app.t.verbLeads[verb],
    "aria-disabled": app.isChanging,
  });
}

function named(place) {
  return h("p", { class: "named" }, place.title || place.context);
}

function askFirst(app, verb, place) {
  const { t } = app;
  const body = { message_id: crypto.randomUUID(), argument: "" };
  const label = t.verbArguments[verb];
  const oninput = (event) => (body.argument = event.target.value);
  openDialog(app, {
    title: t.verbTitles[verb],
    confirm: t.verbs[verb],
    kind: verb === "discard" ? "danger" : "primary",
    body: () => [
      named(place),
      h("p", null, t.verbLeads[verb]),
      label &&
        field(label, h("input", { value: body.argument, oninput, required: verb === "commit", "data-first": true })),
    ],
    wordings: t.inForm,
    act: () => carryOut(app, verb, place, body),
  });
}

async function carryOutNow(app, verb, place) {
  if (app.isChanging) return;
  app.update({ isChanging: true });
  try {
    await carryOut(app, verb, place, { message_id: crypto.randomUUID() });
  } catch (error) {
    const refusal = notice("danger", h("p", { class: "plain" }, app.explain(error, app.t.inForm)));
    openDialog(app, { title: app.t.verbs[verb], dismiss: app.t.close, body: () => [named(place), refusal] });
  } finally {
    app.update({ isChanging: false });
  }
}

function post(app, verb, { owner, context }, body) {
  return app.api.post(`/changes/${verb}`, { owner, context, ...body });
}

async function carryOut(app, verb, place, body) {
  const reply = await post(app, verb, place, body);
  app.reloadNeeds();
  if (reply.task) {
    location.hash = callLink({ conversation: place.conversation, id: reply.task }, {});
    return;
  }
  const patches = new Map(verb === "diff" && reply.files.length === 1 ? [[reply.files[0].path, reply.patch]] : []);
  const row = (file) => (verb === "diff" ? foldingFile(app, place, file, patches) : plainFile(app, file));
  const canKeep = verb === "diff" && reply.of === "copy" && reply.file_count > 0;
  openDialog(app, {
    title: app.t.verbs[verb],
    dismiss: app.t.close,
    confirm: app.t.verbs.keep,
    act: canKeep && (() => carryOut(app, "keep", place, { message_id: crypto.randomUUID() })),
    wordings: app.t.inForm,
    isWide: verb === "diff",
    body: () => [named(place), replyView(app, reply, row)],
  });
}

function replyView(app, reply, row) {
  const more = reply.file_count - reply.files.length;
  return [
    h("p", { class: "plain" }, app.word(reply.message.split("\n")[0])),
    reply.files.length > 0 &&
      h(
        "ul",
        { class: "card receipt" },
        reply.files.map((file) => h("li", { key: file.path }, row({ ...file, oldPath: file.old_path }))),
        more > 0 && h("li", { class: "hint more-files" }, app.t.moreFiles(more)),
      ),
    reply.notes.map((note) => h("p", { class: "plain" }, app.word(note, app.t.inForm))),
  ];
}

function plainFile(app, file) {
  return h("div", { class: "file" }, fileFacts(app, file));
}

/** Each file's patch is asked for alone, so that a huge one hides no other. */
function foldingFile(app, place, file, patches) {
  const { path } = file;
  const open = patches.has(path);
  const argument = `./${path}/`; // the bridge trims quotes and spaces from its ends
  const onclick = () =>
    app.quietly(async () => {
      if (!patches.delete(path)) patches.set(path, (await post(app, "diff", place, { argument })).patch);
    });
  return [
    h(
      "button",
      { type: "button", class: "file diff-file", "aria-expanded": open, onclick },
      icon("next"),
      fileFacts(app, file),
    ),
    open &&
      h(
        "div",
        { class: "diff", tabindex: 0, role: "group", "aria-label": path },
        diffLines(patches.get(path) || app.t.notInDiff, app.t.patchCut),
      ),
  ];
}
