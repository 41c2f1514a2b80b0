// The dialog of each verb. It shows what the verb will act on, and the bridge refuses to act on anything else.

import { withQuery } from "./api.js";
import { reloadChanges } from "./changes.js";
import { openDialog } from "./dialog.js";
import { byPath, fileFacts, firstToRead, foldingFile } from "./diff.js";
import { h } from "./dom.js";
import { callLink } from "./links.js";
import { field, notice } from "./parts.js";
import { blockedView } from "./receipt.js";
import { partsOf } from "./sentences.js";
import { verdictLine } from "./verdict.js";

// The part of the situation on which each verb acts.
const SUBJECTS = { discard: "unkept", commit: "unkept", undo: "undo", restore: "restore" };
// The notes of a reply that are no warning.
const CALM = ["check_passed", "copy_comes_back", "undo_comes_back", "unkept_again", "pull_opened", "pull_known", "remote_link"];

/** A verb as the bridge defines it, with this language's words for it where it has any. */
export function verbOf({ t, needs }, name) {
  const defined = needs.verbs[name];
  const label = t.verbs[name] ?? name[0].toUpperCase() + name.slice(1);
  const argument = t.verbArguments[name] ?? defined.placeholder;
  return { ...defined, label, argument, title: t.verbTitles[name] ?? label, lead: t.verbLeads[name] ?? defined.meaning };
}

export function fetchSituation(app, { owner, context }) {
  return app.api.get(withQuery("/ui/api/situation", { owner, context }));
}

/** Keep goes by way of the diff, so nothing is merged that was not shown. */
export async function pressVerb(app, verb, place, typed = "") {
  if (app.isChanging) return;
  const { label, shows_patch, asks_first, shows_first } = verbOf(app, verb);
  app.update({ isChanging: true });
  try {
    if (shows_patch || verb === "keep") await showDiff(app, place);
    else if (asks_first || shows_first) await askFirst(app, verb, place, typed);
    else await carryOut(app, verb, place, { message_id: crypto.randomUUID() });
  } catch (error) {
    const refusal = notice("danger", h("p", { class: "plain" }, app.explain(error)));
    openDialog(app, { title: label, dismiss: app.t.close, body: () => [named(place), refusal] });
  } finally {
    app.update({ isChanging: false });
  }
}

async function showDiff(app, place, isAnew = false) {
  const { t } = app;
  const { owner, context, of } = place;
  const diff = await app.api.get(withQuery("/ui/api/diff", { owner, context, of }));
  const [patches, opened] = [byPath(diff.patches), new Set(firstToRead(diff.files))];
  const row = (file) => {
    const toggle = () => {
      if (!opened.delete(file.path)) opened.add(file.path);
      app.draw();
    };
    return foldingFile(app, file, { name: diff.mark, open: opened.has(file.path), toggle, patch: patches.get(file.path) });
  };
  const body = { message_id: crypto.randomUUID(), shown: diff.mark };
  const keep = () => carryOut(app, "keep", place, body, diff.files, () => showDiff(app, place, true));
  openDialog(app, {
    title: place.title || context,
    dismiss: t.close,
    confirm: t.keepFiles(diff.file_count),
    act: of === "copy" && diff.file_count > 0 && keep,
    problem: isAnew && t.changedSinceShown,
    isWide: true,
    body: () => [
      h("p", null, (of !== "copy" ? t.changedIn : diff.file_count ? t.wouldKeep : t.hasItAll)(diff.root)),
      soundness(app, diff),
      notes(app, diff.notes),
      fileList(app, diff, row),
    ],
  });
}

async function askFirst(app, verb, place, typed, isAnew = false) {
  const { t, format } = app;
  const situation = await fetchSituation(app, place);
  const { title, label, lead, kind, argument, placeholder } = verbOf(app, verb);
  const subject = situation[SUBJECTS[verb]];
  const landed = verb === "commit" && situation.landed.file_count > 0 && situation.landed;
  const shown = [subject, landed].flatMap((one) => one?.files ?? []);
  const applies = situation.verbs.includes(verb);
  const body = { message_id: crypto.randomUUID(), argument: typed, shown: situation.mark };
  const required = !placeholder.startsWith("[");
  const oninput = (event) => (body.argument = event.target.value);
  const content = () => [
    h("p", null, subject?.of ? t.willReverse[verb][subject.of](format.moment(subject.at)) : lead),
    ["commit", "push"].includes(verb) && [h("p", null, t.branch, " ", h("code", null, situation.branch)), soundness(app, situation)],
    subject?.is_overtaken && notice("warning", t.overtaken),
    landed && subject?.file_count > 0 && h("p", null, t.fromCopy),
    subject && fileList(app, subject),
    landed && [h("p", null, t.fromFolder), fileList(app, landed)],
    argument && field(argument, h("input", { value: body.argument, oninput, required, "data-first": true })),
  ];
  openDialog(app, {
    title,
    confirm: label,
    kind: kind || "primary",
    problem: isAnew && t.changedSinceShown,
    body: () => [named(place), applies ? content() : h("p", null, t.nothingToActOn)],
    act: applies && (() => carryOut(app, verb, place, body, shown, () => askFirst(app, verb, place, body.argument, true))),
  });
}

/** `shown` are the files that the dialog listed, and `showAnew` is for changes that are no longer those. */
async function carryOut(app, verb, place, body, shown = [], showAnew = null) {
  const { owner, context, conversation } = place;
  try {
    const reply = await app.api.post(`/changes/${verb}`, { owner, context, ...body });
    if (reply.task) location.hash = callLink({ conversation, id: reply.task }, {});
    else showReply(app, verb, place, withRenames(reply, shown));
  } catch (error) {
    if (!error.isOutdated) throw error;
    await showAnew();
  } finally {
    reloadChanges(app);
  }
}

/** A reply lists a renamed file under both names. Join those that were shown as one, whichever way it went now. */
function withRenames(reply, shown) {
  const files = new Map(reply.files.map((file) => [file.path, file]));
  for (const { path, old_path: oldPath } of shown) {
    const pair = [files.get(path), files.get(oldPath)];
    const [added, deleted] = ["added", "deleted"].map((kind) => pair.find((file) => file?.kind === kind));
    if (!added || !deleted) continue;
    files.set(added.path, { ...added, kind: "renamed", old_path: deleted.path });
    files.delete(deleted.path);
  }
  return { ...reply, files: [...files.values()], file_count: reply.file_count - (reply.files.length - files.size) };
}

function showReply(app, verb, place, reply) {
  openDialog(app, {
    title: verbOf(app, verb).label,
    dismiss: app.t.close,
    body: () => [named(place), h("p", { class: "plain" }, app.word(reply, "heading")), fileList(app, reply), notes(app, reply.notes)],
  });
}

/** What to know of changes before they are kept, committed or pushed. */
function soundness(app, changes) {
  return [verdictLine(app, changes.check), blockedView(app, changes), notes(app, changes.carried)];
}

function named(place) {
  return h("p", { class: "named" }, place.title || place.context);
}

function notes(app, texts) {
  return app.wordEach(texts).map((note, place) => {
    const text = h("p", { class: "plain" }, note);
    return CALM.includes(partsOf(texts, place)[0].code) ? text : notice("warning", text);
  });
}

function fileList(app, { files, file_count: count }, row = (file) => h("div", { class: "file" }, fileFacts(app, file))) {
  return (
    files.length > 0 &&
    h(
      "ul",
      { class: "card receipt" },
      files.map((file) => h("li", { key: file.path }, row(file))),
      count > files.length && h("li", { class: "hint more-files" }, app.t.moreFiles(count - files.length)),
    )
  );
}
