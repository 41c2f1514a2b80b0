// Changed files. Each unfolds to its own part of the diff.

import { h, memo } from "./dom.js";
import { icon } from "./icons.js";
import { button, folded } from "./parts.js";

const FILES_SHOWN = 8;
const FILE_FOLD = { lines: 1500, characters: 120_000 };
const HUNK = /^@@ -(\d+)\S* \+(\d+)/;
const OPENED_AT_ONCE = { each: 1500, all: 2500 }; // changed lines

export function filesView(app, call) {
  const { t } = app;
  const { receipt } = call;
  const filesFold = `${call.id}/files`;
  const files = app.unfolded.has(filesFold) ? receipt.files : receipt.files.slice(0, FILES_SHOWN);
  const diff = app.conversation.diffs.get(call.id);
  const isShown = diff?.open.size > 0;
  const more = t.moreFiles(receipt.fileCount - files.length);
  const toggleAll = () =>
    withDiff(app, call, (loaded) => {
      loaded.open = new Set(isShown ? [] : firstToRead(receipt.files));
      app.unfolded.add(filesFold);
    });
  return h(
    "div",
    { class: "card receipt" },
    h(
      "div",
      { class: "spread receipt-head" },
      h("h3", null, t.filesChanged(receipt.fileCount)),
      receipt.hasDiff &&
        button(isShown ? t.hideDiff : t.showDiff, toggleAll, { kind: "ghost small", "aria-expanded": isShown }),
    ),
    h(
      "ul",
      null,
      files.map((file) => fileRow(app, call, file, diff)),
      files.length < receipt.fileCount &&
        h(
          "li",
          { class: "hint more-files" },
          files.length < receipt.files.length ? button(more, () => app.toggle(filesFold), { kind: "link" }) : more,
        ),
    ),
  );
}

/** The paths that Show diff unfolds: the small files, or else the first. */
export function firstToRead(files) {
  let room = OPENED_AT_ONCE.all;
  const small = files.filter(({ added, removed }) => added + removed <= OPENED_AT_ONCE.each);
  const fitting = small.filter(({ added, removed }) => (room -= added + removed + 1) >= 0);
  return (fitting.length ? fitting : files.slice(0, 1)).map((file) => file.path);
}

export function fileFacts({ t }, file) {
  const { path } = file;
  const oldPath = file.oldPath ?? file.old_path;
  return [
    h("span", { class: "hint file-kind" }, t.changeKinds[file.kind]),
    h("code", null, oldPath ? `${oldPath} → ${path}` : path),
    file.binary && h("span", { class: "hint" }, t.binary),
    file.ignored && h("span", { class: "hint" }, t.ignoredByGit),
    file.added > 0 && h("span", { class: "added" }, `+${file.added}`),
    file.removed > 0 && h("span", { class: "removed" }, `−${file.removed}`),
  ];
}

function fileRow(app, call, file, diff) {
  const { path } = file;
  if (!call.receipt.hasDiff) return h("li", null, h("div", { class: "file" }, fileFacts(app, file)));
  const open = Boolean(diff?.open.has(path));
  const toggle = () => withDiff(app, call, (loaded) => (open ? loaded.open.delete(path) : loaded.open.add(path)));
  return h("li", null, foldingFile(app, file, { name: call.id, open, toggle, patch: diff?.patches.get(path) }));
}

export function byPath(patches) {
  return new Map(patches.map((patch) => [patch.path, patch]));
}

/** `name` tells this diff from others of the same file. */
export function foldingFile(app, file, { name, open, toggle, patch }) {
  const { t } = app;
  const fold = `${name}/diff/${file.path}`;
  const note = (text) => h("p", { class: "hint more-files" }, text);
  return [
    h("button", { type: "button", class: "file diff-file", "aria-expanded": open, onclick: toggle }, icon("next"), fileFacts(app, file)),
    open &&
      memo("diff", [t, patch, app.unfolded.has(fold)], () =>
        h(
          "div",
          { class: "diff", tabindex: 0, role: "group", "aria-label": file.path },
          patch ? folded(app, fold, patch.text, FILE_FOLD, (text) => diffLines(t, text)) : note(t.notInDiff),
          patch?.is_cut && note(t.diffCut),
        ),
      ),
  ];
}

/** Fetches the call's diff the first time, and then lets `change` say which files are open. */
async function withDiff(app, call, change) {
  const { diffs } = app.conversation;
  try {
    if (!diffs.has(call.id)) {
      const { patches } = await app.api.get(`/ui/api/calls/${encodeURIComponent(call.id)}/diff`);
      if (!diffs.has(call.id)) diffs.set(call.id, { patches: byPath(patches), open: new Set() });
    }
    change(diffs.get(call.id));
  } catch (error) {
    app.say(app.explain(error));
  }
  app.draw();
}

/** Each line has its number: in the new file, or if it was removed in the old. Inside a hunk, "--- a" is no file's name. */
function diffLines(t, text) {
  let next = null; // the numbers of the hunk's next line
  const note = (words) => words && h("span", { class: "diff-note" }, words);
  const view = (line) => {
    const hunk = HUNK.exec(line);
    if (hunk || line.startsWith("diff ")) next = hunk && { old: Number(hunk[1]), new: Number(hunk[2]) };
    if (hunk) return note(line);
    if (!next) return note(headerNote(t, line));
    if (line.startsWith("\\")) return note(t.noFinalNewline);
    const tag = { "+": "ins", "-": "del" }[line[0]] ?? "span";
    const number = tag === "del" ? next.old : next.new;
    next = { old: next.old + Number(tag !== "ins"), new: next.new + Number(tag !== "del") };
    const hang = /^.? {0,20}/.exec(line)[0].length + 2; // so that a wrapped line stays inside its own indentation
    return h(tag, { "data-line": number, "--hang": `${hang}ch` }, line);
  };
  return h("pre", null, text.replace(/\n$/, "").split("\n").map(view));
}

/** What a line of git's header adds to the file's own row, if anything. */
function headerNote(t, line) {
  if (line === "similarity index 100%") return t.sameContent;
  if (line.startsWith("Binary files ")) return t.binaryDiffers;
  if (line.startsWith("new mode ")) return line.endsWith("755") ? t.nowExecutable : t.noLongerExecutable;
  return /^(diff|index|---|\+\+\+|(new|deleted) file mode|old mode|similarity|rename) /.test(line) ? null : line;
}
