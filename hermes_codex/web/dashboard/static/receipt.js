// What a run changed: its files, and on request the diff.

import { h, memo } from "./dom.js";
import { button, folded, notice } from "./parts.js";

const FILES_SHOWN = 8;
const BLOCKED_SHOWN = 5;
const DIFF_FOLD = { lines: 400, characters: 40_000 };

/** What was refused, which must show even though the call completed. */
export function blockedView(app, { blocked }) {
  const remedies = [...new Set(blocked.map((one) => one.remedy))];
  return remedies.map((remedy) => {
    const alike = blocked.filter((one) => one.remedy === remedy);
    return notice(
      "warning",
      h("strong", null, app.t.blocked(alike.length)),
      alike.slice(0, BLOCKED_SHOWN).map(({ what }) => h("p", { class: "plain" }, h("code", null, what))),
      h("p", { class: "plain" }, remedy),
    );
  });
}

export function receiptView(app, call) {
  const { t } = app;
  const { receipt } = call;
  const notes = [
    ...receipt.caveats,
    ...(receipt.blocked.length ? [] : receipt.denied.map(t.denied)),
    receipt.added.length && t.alsoAllowed(receipt.added),
    receipt.unchecked && t.unchecked(receipt.unchecked),
  ].filter(Boolean);
  const remarks = notes.map((note) => h("p", { class: "hint" }, note));
  if (!receipt.fileCount)
    return h(
      "div",
      { class: "receipt-notes" },
      receipt.method !== "none" && h("p", { class: "hint" }, t.noChanges),
      remarks,
    );

  const filesFold = `${call.id}/files`;
  const files = app.unfolded.has(filesFold) ? receipt.files : receipt.files.slice(0, FILES_SHOWN);
  const diff = app.conversation.diffs.get(call.id);
  const more = t.moreFiles(receipt.fileCount - files.length);
  return [
    h(
      "div",
      { class: "card receipt" },
      h(
        "div",
        { class: "spread receipt-head" },
        h("h3", null, t.filesChanged(receipt.fileCount)),
        receipt.hasDiff &&
          button(diff ? t.hideDiff : t.showDiff, () => toggleDiff(app, call), {
            kind: "ghost small",
            "aria-expanded": Boolean(diff),
          }),
      ),
      h(
        "ul",
        null,
        files.map((file) => fileRow(app, file)),
        files.length < receipt.fileCount &&
          h(
            "li",
            { class: "hint" },
            files.length < receipt.files.length ? button(more, () => app.toggle(filesFold), { kind: "link" }) : more,
          ),
      ),
      diff &&
        memo("diff", [t, app.unfolded.has(`${call.id}/diff`)], () =>
          h("div", { class: "diff" }, folded(app, `${call.id}/diff`, diff, DIFF_FOLD, diffLines)),
        ),
    ),
    h("div", { class: "receipt-notes" }, remarks),
  ];
}

function fileRow(app, file) {
  return h(
    "li",
    null,
    h("span", { class: "hint file-kind" }, app.t.changeKinds[file.kind]),
    h("code", null, file.oldPath ? `${file.oldPath} → ${file.path}` : file.path),
    file.binary && h("span", { class: "hint" }, app.t.binary),
    file.added > 0 && h("span", { class: "added" }, `+${file.added}`),
    file.removed > 0 && h("span", { class: "removed" }, `−${file.removed}`),
  );
}

async function toggleDiff(app, call) {
  const { diffs } = app.conversation;
  try {
    if (!diffs.delete(call.id))
      diffs.set(call.id, await (await app.api.blob(`/tasks/${encodeURIComponent(call.id)}/diff`)).text());
  } catch (error) {
    app.say(app.explain(error));
  }
  app.draw();
}

/** Inside a hunk, "--- a" is a removed line and not a file's name. */
function diffLines(text) {
  let inHunk = false;
  return h(
    "pre",
    null,
    text
      .trimEnd()
      .split("\n")
      .map((line) => {
        if (line.startsWith("diff ")) {
          inHunk = false;
          return h("span", { class: "diff-file" }, /^diff --git a\/(.+) b\/\1$/.exec(line)?.[1] ?? line);
        }
        inHunk ||= line.startsWith("@@");
        if (!inHunk) return !/^(index|---|\+\+\+) /.test(line) && h("span", { class: "diff-note" }, line);
        const tag = { "+": "ins", "-": "del" }[line[0]] ?? "span";
        return h(tag, { class: line.startsWith("@@") && "diff-note" }, line);
      }),
  );
}
