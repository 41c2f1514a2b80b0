// The bridge's own verdict on a call, and whatever else keeps a completed call from being green.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { folded, notice } from "./parts.js";

const TONES = { passed: "completed", failed: "failed" }; // any other verdict is a warning
const OUTPUT_FOLD = { lines: 12, characters: 1500 };

export function toneOf(check) {
  return check ? (!check.stale && TONES[check.verdict]) || "warning" : "unchecked";
}

/** The verdict in one line, or that there is none. */
export function verdictLine(app, check) {
  const { t } = app;
  const tone = toneOf(check);
  const words = check ? app.word(check, "summary", t.inVerdict) : t.notChecked;
  return h("p", { class: `verdict-line is-${tone}` }, icon(tone), h("span", null, words));
}

export function verdictView(app, call) {
  const { check, notChecked, conflicts, carried } = call.receipt;
  const lastLines = (part, isPart) =>
    h("pre", null, isPart ? check.output.trimEnd().split("\n").slice(-OUTPUT_FOLD.lines).join("\n") : part.trimEnd());
  return [
    (check || notChecked) &&
      h(
        "div",
        { class: `verdict is-${toneOf(check)}` },
        check ? verdictLine(app, check) : h("p", { class: "hint" }, app.t.notCheckedHow),
        check && h("code", null, check.command),
        check?.output.trim() &&
          toneOf(check) !== "completed" &&
          h("div", { class: "output" }, folded(app, `${call.id}/check`, check.output, OUTPUT_FOLD, lastLines)),
      ),
    conflicts.length > 0 && notice("danger", app.t.conflictsLeft(conflicts.join(app.t.comma))),
    app.wordEach(carried).map((warning) => notice("warning", warning)),
  ];
}
