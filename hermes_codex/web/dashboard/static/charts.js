// Three small charts, drawn by CSS alone.

import { h } from "./dom.js";
import { thisMinute } from "./format.js";
import { button } from "./parts.js";

const RANGES = {
  hours: { bars: lastDay, label: "minute" },
  days: { bars: lastTwoWeeks, label: "shortDay" },
};

/** The 24 hours that end now, a bar for each. The tiles add up the same bars. */
export function lastDay(overview) {
  return barsOf(overview.minutes, 24, (back) => thisMinute() - (back + 1) * 3600);
}

function lastTwoWeeks(overview) {
  const today = new Date();
  const midnight = (back) => new Date(today.getFullYear(), today.getMonth(), today.getDate() - back) / 1000;
  return barsOf(overview.activity, 14, midnight);
}

export function callsOverTime(app) {
  const { t, format } = app;
  const range = RANGES[app.chartRange];
  const bars = range.bars(app.overview);
  const total = (name) => bars.reduce((sum, bar) => sum + bar[name], 0);
  const top = Math.max(2, Math.ceil(Math.max(...bars.map((bar) => bar.calls)) / 2) * 2);
  const describe = (bar) => t.barLabel(format[range.label](bar.at), bar.calls, bar.failed);
  const choose = (name) =>
    button(t.ranges[name], () => app.update({ chartRange: name }), {
      kind: "small",
      "aria-pressed": app.chartRange === name,
    });
  return card(
    "over-time",
    t.overTime,
    h("div", { class: "segments" }, Object.keys(RANGES).map(choose)),
    h("p", { class: "hint" }, `${t.calls(total("calls"))} · ${t.tokens(format.compact(total("tokens")))}`),
    h(
      "div",
      { class: "plot" },
      h(
        "div",
        { class: "scale", "aria-hidden": true },
        [top, top / 2, 0].map((mark) => h("span", null, format.compact(mark))),
      ),
      h(
        "div",
        {
          class: "bars",
          role: "img",
          "aria-label":
            bars
              .filter((bar) => bar.calls)
              .map(describe)
              .join("; ") || t.calls(0),
        },
        bars.map((bar) =>
          h(
            "div",
            { class: "bar", title: describe(bar) },
            bar.failed > 0 && h("i", { class: "is-failed", "--share": bar.failed / top }),
            bar.calls > bar.failed && h("i", { "--share": (bar.calls - bar.failed) / top }),
          ),
        ),
      ),
      h(
        "div",
        { class: "axis", "aria-hidden": true },
        [bars[0], bars.at(-1)].map((bar) => h("span", null, format[range.label](bar.at))),
      ),
    ),
  );
}

export function directionDonut(app, count) {
  const { t, format } = app;
  const entry = ([direction, label]) =>
    legendEntry(app, direction, label, count("direction", direction), t.directionHints[direction]);
  return card(
    "directions",
    t.direction,
    null,
    h(
      "div",
      { class: "donut", "aria-hidden": true, "--share": count("direction", "outbound") / count() },
      h("strong", null, format.compact(count())),
    ),
    h("ul", { class: "legend" }, Object.entries(t.directions).map(entry)),
  );
}

export function stateBar(app, count) {
  const { concerns, unchecked } = app.overview;
  const parts = Object.entries(app.t.states).flatMap(([state, label]) =>
    state === "completed"
      ? [
          [state, label, count("state", state) - concerns - unchecked],
          ["unchecked", app.t.completedUnchecked, unchecked],
          ["warning", app.t.completedWithConcern, concerns],
        ]
      : [[state, label, count("state", state)]],
  );
  const present = parts.filter(([, , calls]) => calls > 0);
  return card(
    "states",
    app.t.byState,
    null,
    h(
      "div",
      { class: "distribution", "aria-hidden": true },
      present.map(([state, , calls]) => h("i", { key: state, class: `is-${state}`, "--share": calls })),
    ),
    h(
      "ul",
      { class: "legend" },
      present.map((part) => legendEntry(app, ...part)),
    ),
  );
}

function barsOf(slots, length, start) {
  const bars = Array.from({ length }, (_, position) => ({
    at: start(length - 1 - position),
    calls: 0,
    failed: 0,
    tokens: 0,
  }));
  for (const slot of slots) {
    const bar = bars.findLast((one) => one.at <= slot.at);
    for (const name of bar ? ["calls", "failed", "tokens"] : []) bar[name] += slot[name];
  }
  return bars;
}

function card(name, title, tools, ...content) {
  return h(
    "section",
    { class: `card chart ${name}` },
    h("div", { class: "spread" }, h("h2", null, title), tools),
    content,
  );
}

function legendEntry(app, name, label, number, title) {
  return h(
    "li",
    { key: name, class: `is-${name}`, title },
    h("span", null, label),
    h("b", null, app.format.number(number)),
  );
}
