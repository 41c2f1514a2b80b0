// The first screen: what needs you, totals, charts, recent activity and usage.

import { causeOf } from "./call.js";
import { discardedView } from "./changes.js";
import { callsOverTime, directionDonut, lastDay, stateBar } from "./charts.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { callLink, listLink } from "./links.js";
import { needsView } from "./needs.js";
import { badge, directionChip, loadProblem, notice, time, titleOf } from "./parts.js";
import { doing, stall, standing } from "./progress.js";
import { usageView } from "./usage.js";
import { emptyView } from "./welcome.js";

const ACTIVE_SHOWN = 12;

export function overviewView(app) {
  const { t, overview, status } = app;
  const count = (name, value) =>
    sum(
      (overview?.tally ?? []).filter((cell) => !name || cell[name] === value),
      "calls",
    );
  const warnings = [
    status && app.word(status.agents[status.agent], "problem"),
    ...app.wordEach(status?.warnings ?? []),
    status?.damaged_files.length > 0 && t.damaged(status.damaged_files.length),
  ];
  return h(
    "div",
    { key: "overview", class: "scroller" },
    h(
      "div",
      { class: "overview" },
      warnings.filter(Boolean).map((warning) => notice("warning", warning)),
      loadProblem(app, app.reloadOverview, overview),
      count() > 0 &&
        h(
          "div",
          { class: "overview-head" },
          h("h1", { tabindex: -1 }, t.overview),
          status && h("p", { class: "hint" }, `${status.workspace} · ${status.sandbox}`),
        ),
      needsView(app),
      overview && !count() && emptyView(app),
      count() > 0 && [
        stats(app, count),
        h(
          "div",
          { class: "charts" },
          callsOverTime(app),
          directionDonut(app, count),
          stateBar(app, count),
        ),
        activity(app, overview.recent),
        usageView(app),
      ],
      overview && discardedView(app),
    ),
  );
}

function sum(cells, name) {
  return cells.reduce((total, cell) => total + cell[name], 0);
}

function stats(app, count) {
  const { t, format } = app;
  const hours = lastDay(app.overview);
  const [running, queued, completed, failed] = ["running", "queued", "completed", "failed"].map((state) =>
    count("state", state),
  );
  const ended = count() - running - queued - [...app.active.values()].filter((call) => call.request).length;
  const { concerns } = app.overview;
  const share = ended ? t.shareOfEnded(Math.floor((100 * completed) / ended)) : t.noneEnded;
  const stat = (label, value, detail, state = "") =>
    h(
      "a",
      { class: "card stat", href: listLink({ state }) },
      h("span", { class: "stat-label" }, label),
      h("strong", null, format.number(value)),
      h("span", { class: "hint" }, detail),
    );
  return h(
    "div",
    { class: "stats" },
    stat(t.allCalls, count(), t.inLastDay(format.number(sum(hours, "calls")))),
    stat(t.states.running, running, t.queuedCount(format.number(queued)), "running"),
    stat(
      t.states.completed,
      completed,
      concerns
        ? h("span", { class: "verdict-line is-warning" }, icon("warning"), t.withConcerns(format.number(concerns)))
        : share,
      "completed",
    ),
    stat(t.states.failed, failed, t.inLastDay(format.number(sum(hours, "failed"))), "failed"),
  );
}

function activity(app, recent) {
  const active = [...app.active.values()].sort(
    (one, other) => (one.state === "queued") - (other.state === "queued") || one.arrival - other.arrival,
  );
  const rows = [...active.slice(0, ACTIVE_SHOWN), ...recent.filter((row) => !app.active.has(row.id))];
  return h(
    "section",
    { class: "recent", "aria-labelledby": "recent-title" },
    h("h2", { id: "recent-title" }, app.t.recent),
    h(
      "ul",
      { class: "card" },
      rows.map((row) => activityRow(app, row)),
    ),
  );
}

function activityRow(app, row) {
  const live = app.active.has(row.id);
  const warning = live && stall(app, row);
  const detail = live ? warning || doing(app, row) : causeOf(app, row) || app.word(row, "reply").replaceAll("`", "");
  return h(
    "li",
    { key: row.id },
    h(
      "a",
      { href: callLink(row) },
      badge(app, row),
      h(
        "span",
        { class: "recent-text" },
        h("span", null, titleOf(app, row)),
        h("span", { class: warning ? "is-warning" : "hint" }, detail),
      ),
      directionChip(app, row),
      h("span", { class: "item-time" }, live ? standing(app, row) : time(app, row.updated)),
    ),
  );
}
