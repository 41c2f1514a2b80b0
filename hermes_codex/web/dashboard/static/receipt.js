// Where and how a call ran, what was blocked, and what it changed.

import { decisionsView } from "./asking.js";
import { filesView } from "./diff.js";
import { h } from "./dom.js";
import { notice } from "./parts.js";
import { verdictView } from "./verdict.js";

const BLOCKED_SHOWN = 5;

/**
 * Return where and how a call ran: as it was read back from the agent, or else as it was asked for and marked so.
 * On Windows only the elevated sandbox enforces a closed network, so without it the network is read back as on.
 */
export function howItRan(app, call) {
  const { t } = app;
  const found = call.receipt?.inForce;
  const unconfirmed = !found && call.started && call.has_agent && h("span", { class: "tag", title: t.unconfirmedHint }, t.unconfirmed);
  const fact = (name, value, remark) =>
    h(
      "div",
      { class: `ran-${name}` },
      h("dt", null, t[name]),
      h("dd", null, value ? h("code", null, value) : t.agentsDefault, remark && [" ", remark]),
    );
  return h(
    "dl",
    { class: "ran" },
    fact("workspace", call.workspace, call.isolated && h("span", { class: "tag" }, t.inCopy)),
    fact("sandbox", found?.sandbox ?? call.sandbox, unconfirmed),
    fact("network", found?.reach ?? call.network, call.network && unconfirmed),
    call.has_agent && [fact("model", call.model), fact("effort", call.effort)],
  );
}

/** What was refused, which must show even though the call completed. */
export function blockedView(app, { blocked }) {
  const remedies = [...new Set(blocked.map((one) => one.remedy))];
  return remedies.map((remedy) => {
    const alike = blocked.filter((one) => one.remedy === remedy);
    return notice(
      "warning",
      h("strong", null, app.t.blocked(alike.length)),
      alike.slice(0, BLOCKED_SHOWN).map(({ what }) => h("p", { class: "plain" }, h("code", null, what))),
      h("p", { class: "plain" }, app.word(alike[0], "remedy")),
    );
  });
}

export function receiptView(app, call, changes) {
  const { t } = app;
  const { receipt } = call;
  const notes = [
    !receipt.fileCount && receipt.method !== "none" && t.noChanges,
    receipt.fileCount && receipt.method === "listing" && t.noDiff,
    ...app.wordEach(receipt.caveats),
    ...(receipt.blocked.length ? [] : receipt.denied.map(t.denied)),
    receipt.added.length && t.alsoAllowed(app.wordEach(receipt.added)),
    receipt.unchecked && t.unchecked(app.word(receipt, "unchecked")),
  ];
  return [
    verdictView(app, call),
    receipt.decisions.length > 0 && decisionsView(app, receipt),
    receipt.fileCount > 0 && filesView(app, call),
    h(
      "div",
      { class: "receipt-notes" },
      notes.filter(Boolean).map((note) => h("p", { class: "hint" }, note)),
    ),
    changes,
  ];
}
