// Small pieces that many views share.

import { h } from "./dom.js";
import { icon } from "./icons.js";

export function button(label, onclick, { symbol, kind = "", ...props } = {}) {
  return h(
    "button",
    { type: "button", class: `button ${kind}`, onclick, ...props },
    symbol && icon(symbol),
    h("span", null, label),
  );
}

/** For a button that may go once pressed: the focus stays in its scroller. */
export function moreButton(label, load, kind = "ghost wide") {
  const onclick = (event) => {
    const scroller = event.currentTarget.closest(".scroller");
    if (!scroller.hasAttribute("tabindex")) scroller.tabIndex = -1;
    scroller.focus({ preventScroll: true });
    load();
  };
  return button(label, onclick, { kind });
}

export function iconButton(symbol, label, onclick, props = {}) {
  return h(
    "button",
    { type: "button", class: "button ghost square", "aria-label": label, title: label, onclick, ...props },
    icon(symbol),
  );
}

export function copyButton(app, text, label = app.t.copy, symbol = "copy") {
  return iconButton(symbol, label, () =>
    navigator.clipboard.writeText(text).then(
      () => app.say(app.t.copied),
      () => app.say(app.t.copyBlocked),
    ),
  );
}

/** Text to copy as it is. */
export function snippet(app, text) {
  return h("div", { class: "code" }, h("pre", null, h("code", null, text)), copyButton(app, text));
}

const GRAVE = ["failed", "conflicts"]; // of the concerns

export function isHeld(call) {
  return call.wait?.reason === "dependency";
}

/** A call's state as it is shown. Only a completed call with no `concern` is green. */
export function lookOf({ t }, call) {
  const { state, concern } = call;
  if (concern === "unchecked") return { tone: "unchecked", symbol: "unchecked", name: t.concerns.unchecked };
  if (concern) return { tone: GRAVE.includes(concern) ? "failed" : "warning", symbol: "warning", name: t.concerns[concern] };
  if (isHeld(call)) return { tone: "warning", symbol: "queued", name: t.held };
  if (state === "running" && call.wait?.paused) return { tone: "queued", symbol: "queued", name: t.paused };
  return { tone: state, symbol: state, name: call.reason === "answered" ? t.answered : t.states[state] };
}

export function badge(app, call) {
  const { tone, symbol, name } = lookOf(app, call);
  return h("span", { class: `badge is-${tone}` }, icon(symbol), name);
}

export function stateIcon(app, call) {
  const { tone, symbol, name } = lookOf(app, call);
  return h("span", { class: `state is-${tone}`, role: "img", "aria-label": name }, icon(symbol));
}

export function directionChip(app, row) {
  return h("span", { class: `chip is-${row.direction}` }, h("bdi", null, row.from || app.t.you), ` → ${row.to}`);
}

export function time(app, seconds, text = app.format.brief(seconds)) {
  return h("time", { datetime: new Date(seconds * 1000).toISOString(), title: app.format.moment(seconds) }, text);
}

export function notice(tone, ...content) {
  return h(
    "div",
    { class: `notice is-${tone}` },
    icon(tone === "info" ? "info" : "warning"),
    h("div", null, ...content),
  );
}

/** If the last run of `reload` failed, why, and a button to try again. What was loaded earlier is covered by the banner. */
export function loadProblem(app, reload, hasContent) {
  if (!reload?.failure || (hasContent && app.connection === "lost")) return null;
  return h(
    "div",
    { class: "load-problem", role: "alert" },
    notice("danger", h("strong", null, app.t.notLoaded), h("p", null, app.explain(reload.failure))),
    button(app.t.tryAgain, reload, { symbol: "again", kind: "small" }),
  );
}

export function field(label, control) {
  return h("label", { class: "field" }, h("span", null, label), control);
}

/** `options` are pairs of value and label. */
export function select(value, options, onchange, props) {
  const choices = options.map(([choice, label]) => h("option", { key: choice, value: choice }, label));
  return h("select", { value, onchange: (event) => onchange(event.target.value), ...props }, choices);
}

export function checkbox(label, checked, onchange) {
  const input = h("input", { type: "checkbox", checked, onchange: (event) => onchange(event.target.checked) });
  return h("label", { class: "check" }, input, h("span", null, label));
}

/** Long text shows its beginning until it is unfolded. `render` also learns whether it has only a part. */
export function folded(app, fold, text, limits, render) {
  const beginning = text.slice(0, limits.characters).split("\n", limits.lines).join("\n");
  if (beginning.length >= text.trimEnd().length) return render(text, false);
  const open = app.unfolded.has(fold);
  return [
    h("div", { class: open ? "fold" : "fold is-cut" }, render(open ? text : beginning, !open)),
    button(open ? app.t.showLess : app.t.showAll, () => app.toggle(fold), { kind: "link", "aria-expanded": open }),
  ];
}

/** The entry for a code that came from outside, which may be any word. */
export function wordFor(table, code) {
  return Object.hasOwn(table, code) ? table[code] : undefined;
}

export function titleOf(app, thing) {
  return thing.title || app.t.untitled;
}
