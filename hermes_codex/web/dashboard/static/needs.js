// What needs a person: requests, remarks, failed checks, unkept work, held and paused tasks, and failures not yet seen.

import { requestView } from "./asking.js";
import { causeOf } from "./call.js";
import { verbButton } from "./changes.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { callLink, conversationLink } from "./links.js";
import { button, loadProblem, lookOf, time, titleOf } from "./parts.js";
import { releaseButton } from "./plan.js";
import { doing } from "./progress.js";
import { askToCancel, tryNow } from "./sending.js";
import { toneOf, verdictLine } from "./verdict.js";

const FAILURES_SHOWN = 3;

/** Not left to the next drawing, which a hidden tab never gets. */
export function nameTab(app) {
  const inside = app.access === "granted";
  const place = inside && app.conversation?.group?.title;
  const count = inside && app.needs?.count;
  document.title = `${count ? `(${count}) ` : ""}${place ? `${place} · ` : ""}${app.t.product}`;
}

export function needsView(app) {
  const { t, needs } = app;
  if (!needs?.count) return app.overview && loadProblem(app, app.reloadNeeds, needs);
  const failures = app.unfolded.has("failures") ? needs.failures : needs.failures.slice(0, FAILURES_SHOWN);
  const morePaused = needs.paused_count - needs.paused.length;
  const copies = needs.copies.filter((copy) => !copy.busy);
  const moreHeld = needs.held_count - needs.held.length;
  return h(
    "section",
    { key: "needs", class: "needs", tabindex: -1, "aria-labelledby": "needs-title" },
    h("h2", { id: "needs-title" }, t.needsYou, " ", h("span", { class: "chip is-warning" }, needs.count)),
    loadProblem(app, app.reloadNeeds, needs),
    h(
      "ul",
      { class: "card" },
      needs.asking.map((call) => asking(app, call)),
      needs.telling.map((call) => telling(app, call)),
      needs.troubled.map((call) => troubled(app, call)),
      copies.filter(isUnsound).map((copy) => unkept(app, copy)),
      needs.held.map((call) => held(app, call)),
      moreHeld > 0 && h("li", { class: "need hint" }, t.moreHeld(moreHeld)),
      copies.filter((copy) => !isUnsound(copy)).map((copy) => unkept(app, copy)),
      needs.paused.map((call) => paused(app, call)),
      morePaused > 0 && h("li", { class: "need hint" }, t.morePaused(morePaused)),
      failures.map((call) => failed(app, call)),
      needs.unseen > 1 && allFailures(app, needs.unseen - failures.length, failures.length < needs.failures.length),
    ),
  );
}

function row({ key, kind, tone, symbol, href, title }, detail, actions) {
  return h(
    "li",
    { key: `${kind} ${key}`, class: `need need-${kind}` },
    h("span", { class: `state is-${tone}` }, icon(symbol ?? tone)),
    h("div", { class: "need-text" }, h("a", { href }, title), detail),
    actions && h("div", { class: "actions" }, actions),
  );
}

function about(app, call, kind, tone) {
  return { key: call.id, kind, tone, href: callLink(call, {}), title: titleOf(app, call) };
}

function hint(...content) {
  return h("p", { class: "hint" }, content);
}

function asking(app, call) {
  return row({ ...about(app, call, "request", "warning"), symbol: "bell" }, requestView(app, call));
}

function telling(app, call) {
  const remarks = call.remarks.filter(({ open }) => open).map(({ text }) => h("p", { class: "plain" }, text));
  return row({ ...about(app, call, "remark", "warning"), symbol: "bell" }, [remarks, hint(app.t.replyOnTheWay)]);
}

function isUnsound(copy) {
  return copy.has_conflicts || copy.met_conflict || toneOf(copy.check) === "failed";
}

function unkept(app, copy) {
  const [href, title] = [conversationLink(copy.conversation), copy.title || copy.context];
  const names = copy.files.join(app.t.comma) + (copy.file_count > copy.files.length ? "…" : "");
  const tone = isUnsound(copy) ? "failed" : copy.concern ? "warning" : toneOf(copy.check);
  const conflict = copy.has_conflicts ? app.t.concerns.conflicts : copy.met_conflict && app.t.hasConflict;
  const isPlain = isUnsound(copy) || copy.concern || copy.part_of;
  return row(
    { key: copy.conversation, kind: "copy", tone, symbol: "file", href, title },
    [
      hint(h("span", { class: "tag" }, h("bdi", null, copy.context)), " ", app.t.unkept(copy.file_count), " ", h("code", null, names)),
      conflict ? h("p", { class: "verdict-line is-failed" }, conflict) : verdictLine(app, copy.check),
      copy.concern && h("p", { class: "verdict-line is-warning" }, icon("warning"), app.t.concerns[copy.concern]),
      copy.part_of && hint(app.t.partOf(copy.part_of)),
    ],
    ["diff", conflict ? "resolve" : "keep", "discard"].map((verb) => verbButton(app, verb, { ...copy, of: "copy" }, isPlain)),
  );
}

function troubled(app, call) {
  const { tone, symbol, name } = lookOf(app, call);
  return row({ ...about(app, call, "check", tone), symbol }, call.concern === call.verdict ? verdictLine(app, call.check) : hint(name));
}

function held(app, call) {
  const cancel = button(app.t.cancelCall, () => askToCancel(app, call), { kind: "small" });
  return row({ ...about(app, call, "held", "warning"), symbol: "queued" }, hint(doing(app, call)), [releaseButton(app, call), cancel]);
}

function paused(app, call) {
  const retry = button(app.t.tryNow, () => leaving(() => tryNow(app)), { symbol: "again", kind: "small" });
  return row(about(app, call, "paused", "queued"), hint(doing(app, call)), retry);
}

function failed(app, call) {
  return row(
    about(app, call, "failure", "failed"),
    hint(causeOf(app, call), " · ", time(app, call.updated)),
    button(app.t.markSeen, (event) => markSeen(app, { ids: [call.id] }, event), { kind: "small" }),
  );
}

function allFailures(app, more, canUnfold) {
  const { t, needs } = app;
  const words = more > 0 && t.moreFailures(more);
  const unfold = () => leaving(() => app.toggle("failures"));
  return h(
    "li",
    { key: "all failures", class: "need" },
    h("div", { class: "need-text hint" }, canUnfold ? button(words, unfold, { kind: "link" }) : words),
    button(t.markAllSeen, (event) => markSeen(app, { through: needs.through }, event), { kind: "ghost small" }),
  );
}

export function markSeen(app, which, event) {
  event.target.closest(".call, .needs").focus({ preventScroll: true }); // the button is about to go
  app.api.post("/failures/seen", which).then(app.reloadNeeds, (error) => app.say(app.explain(error)));
}

/** For a button that goes once it has worked: the focus stays in the list. */
function leaving(act) {
  document.querySelector(".needs").focus({ preventScroll: true });
  act();
}
