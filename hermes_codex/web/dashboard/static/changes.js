// How a conversation's changes stand, and the buttons for what can be done with them.

import { fetchSituation, pressVerb, verbOf } from "./change-dialogs.js";
import { h } from "./dom.js";
import { button, loadProblem, time } from "./parts.js";

/** After anything that may have kept, discarded or undone something. */
export function reloadChanges(app) {
  app.reloadNeeds();
  app.conversation?.reload();
  if (app.unfolded.has("discarded")) loadDiscarded(app);
}

/** The call under which the buttons stand: the last that left something to act on. */
export function lastWithChanges(view, calls) {
  return view.newer ? undefined : calls.findLast((call) => call.receipt?.next || call.receipt?.check);
}

export async function loadSituation(app, view) {
  // A typed verb needs it even if the call with the buttons is on another page.
  const isPartial = (view.newer || view.next !== null) && view.group?.latest.direction === "outbound";
  const call = isPartial ? view.group.latest : lastWithChanges(view, [...view.calls.values()].reverse());
  view.situation = call && (await fetchSituation(app, { owner: call.owner, context: call.context_id }));
}

export function changesView(app, view, call) {
  const { situation } = view;
  if (!situation || !app.needs) return loadProblem(app, view.reloadSituation, situation);
  const isPrimary = (verb) => Number(verb === "resolve" || verbOf(app, verb).kind === "primary");
  const verbs = situation.verbs.toSorted((one, other) => isPrimary(other) - isPrimary(one));
  const place = placeOf(view, call);
  return h(
    "div",
    { key: "changes", class: "changes", role: "group", "aria-label": app.t.theChanges },
    h("p", { class: "hint" }, account(app, situation)),
    h("div", { class: "actions" }, verbs.map((verb) => verbButton(app, verb, place, call.concern || situation.has_conflict))),
  );
}

function placeOf({ group, situation }, { owner, context_id: context, conversation }) {
  return { owner, context, conversation, title: group.title, of: situation.unkept?.file_count ? "copy" : "task" };
}

/** A typed verb presses its button, so that it too shows what it will act on. False if no button can take that text. */
export function pressTyped(app, view, text) {
  const [, word, argument] = /^\/(\w+)(?:\s+(.*))?$/s.exec(text.trim()) ?? [];
  const verb = app.needs && view.situation?.verbs.find((name) => name === word?.toLowerCase());
  if (!verb || (argument && !takesArgument(app, verb))) return false;
  pressVerb(app, verb, placeOf(view, view.group.latest), argument);
  return true;
}

function takesArgument(app, verb) {
  const { placeholder, shows_patch } = verbOf(app, verb);
  return placeholder && !shows_patch;
}

function account({ t, format }, { unkept, undo, restore, branch, has_conflict: hasConflict, has_commit: hasCommit }) {
  const told = (table, one) => one && table[one.of](t.files(one.file_count), format.brief(one.at));
  const sentences = [
    unkept && (unkept.file_count ? t.unkept(unkept.file_count) : t.nothingUnkept),
    hasConflict && t.hasConflict,
    hasCommit && t.hasCommit(branch),
    told(t.canUndo, undo),
    told(t.canRestore, restore),
  ];
  return sentences.filter(Boolean).join(" ") || t.nothingToActOn;
}

/** `place` has the conversation's `owner`, `context`, `conversation` and `title`, and `of`: whose diff it shows.
 * `isPlain` is for work that the page should not urge anyone to keep. */
export function verbButton(app, verb, place, isPlain) {
  const { label, lead, kind } = verbOf(app, verb);
  return button(label, () => pressVerb(app, verb, place), {
    key: verb,
    kind: kind === "primary" && !isPlain ? "primary small" : "small",
    title: lead,
    "aria-disabled": app.isChanging,
  });
}

/** A discarded copy can be restored from here even after its conversation has been deleted. */
export function discardedView(app) {
  const { t } = app;
  const open = app.unfolded.has("discarded");
  const toggle = () => {
    if (!open) loadDiscarded(app);
    app.toggle("discarded");
  };
  const row = (copy) =>
    h(
      "li",
      { key: copy.conversation, class: "need" },
      h("div", { class: "need-text" }, copy.context, " ", h("span", { class: "hint" }, time(app, copy.at))),
      app.needs && verbButton(app, "restore", copy),
    );
  return h(
    "section",
    { key: "discarded", class: "discarded" },
    button(t.discardedCopies, toggle, { kind: "link", "aria-expanded": open }),
    open && app.discarded?.length > 0 && h("ul", { class: "card" }, app.discarded.map(row)),
    open && app.discarded?.length === 0 && h("p", { class: "hint" }, t.noneDiscarded),
  );
}

function loadDiscarded(app) {
  app.quietly(async () => (app.discarded = (await app.api.get("/ui/api/discarded")).copies));
}
