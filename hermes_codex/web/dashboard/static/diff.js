// The files that a run changed. Each unfolds to its own part of the diff.

import { h, memo } from "./dom.js";
import { icon } from "./icons.js";
import { button, folded } from "./parts.js";

const FILES_SHOWN = 8;
const FILE_FOLD = { lines: 400, characters: 40_000 };
const OPENED_AT_ONCE = { each: 150, all: 1500 }; // changed lines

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
function firstToRead(files) {
  let room = OPENED_AT_ONCE.all;
  const small = files.filter(({ added, removed }) => added + removed <= OPENED_AT_ONCE.each);
  const fitting = small.filter(({ added, removed }) => (room -= added + removed + 1) >= 0);
  return (fitting.length ? fitting : files.slice(0, 1)).map((file) => file.path);
}

export function fileFacts({ t }, file) {
  const { path } = file;
  return [
    h("span", { class: "hint file-kind" }, t.changeKinds[file.kind]),
    h("code", null, file.oldPath ? `${file.oldPath} → ${path}` : path),
    file.binary && h("span", { class: "hint" }, t.binary),
    file.added > 0 && h("span", { class: "added" }, `+${file.added}`),
    file.removed > 0 && h("span", { class: "removed" }, `−${file.removed}`),
  ];
}

function fileRow(app, call, file, diff) {
  const { t } = app;
  const { path } = file;
  const open = Boolean(diff?.open.has(path));
  const facts = fileFacts(app, file);
  if (!call.receipt.hasDiff) return h("li", null, h("div", { class: "file" }, facts));
  const onclick = () => withDiff(app, call, (loaded) => (open ? loaded.open.delete(path) : loaded.open.add(path)));
  const fold = `${call.id}/diff/${path}`;
  return h(
    "li",
    null,
    h("button", { type: "button", class: "file diff-file", "aria-expanded": open, onclick }, icon("next"), facts),
    open &&
      memo("diff", [t, app.unfolded.has(fold)], () =>
        h(
          "div",
          { class: "diff", tabindex: 0, role: "group", "aria-label": path },
          diff.patches.has(path)
            ? folded(app, fold, diff.patches.get(path), FILE_FOLD, (text) => diffLines(text, t.diffCut))
            : h("pre", null, h("span", { class: "diff-note" }, t.notInDiff)),
        ),
      ),
  );
}

/** Fetches the call's diff the first time, and then lets `change` say which files are open. */
async function withDiff(app, call, change) {
  const { diffs } = app.conversation;
  try {
    if (!diffs.has(call.id)) {
      const { files } = await app.api.get(`/ui/api/calls/${encodeURIComponent(call.id)}/diff`);
      if (!diffs.has(call.id)) diffs.set(call.id, { patches: new Map(files), open: new Set() });
    }
    change(diffs.get(call.id));
  } catch (error) {
    app.say(app.explain(error));
  }
  app.draw();
}

/** Inside a hunk, "--- a" is a removed line and not a file's name. */
export function diffLines(text, whyCut) {
  let inHunk = false;
  const view = (line) => {
    if (line.startsWith("[cut here")) return h("span", { class: "diff-note" }, whyCut);
    inHunk = line.startsWith("@@") || (inHunk && !line.startsWith("diff "));
    if (!inHunk) return !/^(diff|index|---|\+\+\+) /.test(line) && h("span", { class: "diff-note" }, line);
    return h({ "+": "ins", "-": "del" }[line[0]] ?? "span", { class: line.startsWith("@@") && "diff-note" }, line);
  };
  return h("pre", null, text.trimEnd().split("\n").map(view));
}
