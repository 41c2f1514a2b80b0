// What can be done with a conversation's changes: look, review, keep, commit, discard, undo and restore.

import { openDialog } from "./dialog.js";
import { diffLines, fileFacts } from "./diff.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { callLink } from "./links.js";
import { button, field, notice } from "./parts.js";

/** A verb as the bridge defines it, with this language's words for it where it has any. */
function verbOf({ t, needs }, name) {
  const defined = needs.verbs[name];
  const label = t.verbs[name] ?? name[0].toUpperCase() + name.slice(1);
  const argument = t.verbArguments[name] ?? defined.placeholder;
  return { ...defined, label, argument, title: t.verbTitles[name] ?? label, lead: t.verbLeads[name] ?? defined.meaning };
}

/** The names of the verbs that fit a conversation which is "unkept", a "copy" with nothing unkept, or "in-place". */
function verbsFor({ needs }, standing) {
  const fitting = Object.entries(needs?.verbs ?? {}).filter(([, verb]) => verb.where.split(" ").includes(standing));
  return fitting.sort(([, one], [, other]) => (other.kind === "primary") - (one.kind === "primary")).map(([name]) => name);
}

/** The call under which the buttons stand: the last that left something to act on. */
export function lastWithChanges(view, calls) {
  return view.newer ? undefined : calls.findLast((call) => call.receipt?.next);
}

export function changesView(app, view, call) {
  const { t } = app;
  const { owner, context_id: context, conversation } = call;
  const copy = app.needs?.copies.find((one) => one.conversation === conversation);
  const hasCopy = call.isolated || copy;
  const verbs = verbsFor(app, copy ? "unkept" : hasCopy ? "copy" : "in-place");
  const place = { owner, context, conversation, title: view.group.title };
  return h(
    "div",
    { key: "changes", class: "changes", role: "group", "aria-label": t.theChanges },
    h("p", { class: "hint" }, copy ? t.unkept(copy.file_count) : hasCopy ? t.nothingUnkept : t.changedInPlace),
    h(
      "div",
      { class: "actions" },
      verbs.map((verb) => verbButton(app, verb, place)),
    ),
  );
}

/** `place` has the conversation's `owner`, `context`, `conversation` and `title`. */
export function verbButton(app, verb, place) {
  const { label, lead, kind, asks_first } = verbOf(app, verb);
  const press = () => (asks_first ? askFirst : carryOutNow)(app, verb, place);
  return button(label, press, {
    key: verb,
    kind: kind === "primary" ? "primary small" : "small",
    title: lead,
    "aria-disabled": app.isChanging,
  });
}

function named(place) {
  return h("p", { class: "named" }, place.title || place.context);
}

function askFirst(app, verb, place) {
  const { t } = app;
  const body = { message_id: crypto.randomUUID(), argument: "" };
  const { title, label, lead, kind, argument, placeholder } = verbOf(app, verb);
  const required = !placeholder.startsWith("[");
  const oninput = (event) => (body.argument = event.target.value);
  openDialog(app, {
    title,
    confirm: label,
    kind: kind || "primary",
    body: () => [
      named(place),
      h("p", null, lead),
      argument && field(argument, h("input", { value: body.argument, oninput, required, "data-first": true })),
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
    openDialog(app, { title: verbOf(app, verb).label, dismiss: app.t.close, body: () => [named(place), refusal] });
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
  const { label, shows_patch } = verbOf(app, verb);
  const patches = new Map(shows_patch && reply.files.length === 1 ? [[reply.files[0].path, reply.patch]] : []);
  const row = (file) => (shows_patch ? foldingFile(app, place, file, patches) : plainFile(app, file));
  const canKeep = shows_patch && reply.of === "copy" && reply.file_count > 0;
  openDialog(app, {
    title: label,
    dismiss: app.t.close,
    confirm: app.t.verbs.keep,
    act: canKeep && (() => carryOut(app, "keep", place, { message_id: crypto.randomUUID() })),
    wordings: app.t.inForm,
    isWide: shows_patch,
    body: () => [named(place), replyView(app, reply, row)],
  });
}

function replyView(app, reply, row) {
  const more = reply.file_count - reply.files.length;
  return [
    h("p", { class: "plain" }, app.word(reply, "heading")),
    reply.files.length > 0 &&
      h(
        "ul",
        { class: "card receipt" },
        reply.files.map((file) => h("li", { key: file.path }, row({ ...file, oldPath: file.old_path }))),
        more > 0 && h("li", { class: "hint more-files" }, app.t.moreFiles(more)),
      ),
    app.wordEach(reply.notes, app.t.inForm).map((note) => h("p", { class: "plain" }, note)),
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
