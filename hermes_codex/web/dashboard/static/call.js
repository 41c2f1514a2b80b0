// One call: how it stands, why it failed, what happened in it, and what it changed.

import { requestView, unseenCorrections } from "./asking.js";
import { askToDelete } from "./deleting.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { callLink } from "./links.js";
import { marked } from "./marking.js";
import { markSeen } from "./needs.js";
import { badge, button, copyButton, iconButton, isHeld, notice, wordFor } from "./parts.js";
import { planView, releaseButton } from "./plan.js";
import { doing, stall, standing } from "./progress.js";
import { blockedView, howItRan, receiptView } from "./receipt.js";
import { askToCancel, askToRunAgain, tryNow } from "./sending.js";
import { partsOf } from "./sentences.js";
import { soughtIn, timelineView } from "./timeline.js";

/** Why it failed, in a few words; "" if it did not. */
export function causeOf(app, call) {
  if (call.state !== "failed" && call.state !== "rejected") return "";
  return wordFor(app.t.reasons, call.reason) ?? (call.reason || app.t.states[call.state]);
}

/** `changes` are the buttons for the conversation's changes, if they belong under this call. */
export function callView(app, view, call, separator, changes) {
  const cause = causeOf(app, call);
  const isLinked = app.route.call === call.id;
  const failedInSight = cause && view.endedInSight.has(call.id); // its reader is at its end, and not at its start
  return h(
    "article",
    {
      key: call.id,
      class: "call",
      tabindex: -1,
      "data-call": call.id,
      "aria-label": call.title,
      "aria-current": isLinked && "location",
    },
    h(
      "div",
      { class: "call-head" },
      h("h2", null, badge(app, call)),
      h(
        "p",
        { class: "figures" },
        figures(app, call)
          .filter(Boolean)
          .map((figure) => h("span", null, figure)),
      ),
      h("div", { class: "tools" }, tools(app, call)),
    ),
    call.direction === "outbound" && call.workspace && howItRan(app, call),
    planView(app, call),
    cause && !failedInSight && failure(app, call, cause),
    call.receipt && blockedView(app, call.receipt),
    timelineView(app, view, call, separator, cause),
    failedInSight && h("div", { class: "ending" }, failure(app, call, cause)),
    !call.final && unseenCorrections(app, call),
    call.final ? call.receipt && receiptView(app, call, changes) : (call.request ? requestView : pulse)(app, call),
  );
}

/** The bridge's own sentences on a failure end with advice. An older record may have none of them. */
function failure(app, call, cause) {
  const isOurs = partsOf(call, "status").some((part) => part.code);
  const lacksAdvice = call.direction === "outbound" && call.state === "failed" && !isOurs;
  return notice(
    "danger",
    h("strong", null, marked(cause, soughtIn(app, call))),
    h("p", { class: "plain" }, marked(app.word(call, "status"), soughtIn(app, call))),
    lacksAdvice && h("p", null, app.t.nextStep),
    app.needs?.unseen_ids.includes(call.id) &&
      button(app.t.markSeen, (event) => markSeen(app, { ids: [call.id] }, event), { kind: "small" }),
  );
}

function figures(app, call) {
  const { t, format } = app;
  const waited = (call.started ?? call.created) - call.created;
  return [
    call.final ? call.started && format.duration(call.finished - call.started) : standing(app, call),
    call.verdict === "passed" && !call.receipt?.check.stale && t.checkPassed,
    call.receipt?.blocked.length > 0 && call.concern !== "blocked" && t.concerns.blocked,
    waited >= 1 && t.waited(format.elapsed(waited)),
    call.tokens && t.tokens(format.compact(call.tokens)),
    call.files && t.files(call.files),
    call.attachments.length && t.attached(call.attachments.join(", ")),
    call.source !== "deliver" && call.profile !== "default" && call.profile,
  ];
}

function tools(app, call) {
  const { t } = app;
  const ours = call.direction === "outbound";
  return [
    // One button in one place, so that it keeps the focus when the call ends.
    ours &&
      (call.final
        ? button(t.runAgain, () => askToRunAgain(app, call), { symbol: "again", kind: "ghost small" })
        : button(t.cancelCall, () => askToCancel(app, call), { symbol: "stop", kind: "small" })),
    call.open_command && copyButton(app, call.open_command, t.copyOpenCommand(call.open_command), "command"),
    copyButton(app, new URL(callLink(call, {}), location).href, t.copyLink, "link"),
    call.final && iconButton("trash", t.deleteCall, () => askToDelete(app, { calls: [call.id] })),
  ];
}

function pulse(app, call) {
  const warning = stall(app, call);
  const inTimeline = call.doing?.status === "running" && !call.status;
  return [
    !inTimeline && h("p", { class: `pulse is-${call.state}` }, icon(call.state), h("span", null, doing(app, call))),
    isHeld(call)
      ? releaseButton(app, call, "small try-now")
      : call.wait && button(app.t.tryNow, () => tryNow(app), { symbol: "again", kind: "small try-now" }),
    warning && notice("warning", warning),
  ];
}
