// Tokens by day, conversation and model, and the plan's quota.

import { h } from "./dom.js";
import { now } from "./format.js";
import { conversationLink } from "./links.js";
import { button, loadProblem, time, titleOf } from "./parts.js";

const ROWS_SHOWN = 5;
const ROWS_ADDED = 200;

export function usageView(app) {
  const { t, format, usage } = app;
  if (!usage?.total.tokens && !usage?.quota.length) return loadProblem(app, app.reloadUsage, usage);
  const { tokens, input, cached_input: cached, output } = usage.total;
  const day = (row) => format.shortDay(seconds(`${row.day}T12:00`));
  const conversation = (row) => h("a", { href: conversationLink(row.key) }, row.workstream || titleOf(app, row));
  const model = (row) => `${row.agent} · ${row.model ?? t.notReadYet}`.replace(/ $/, ` ${t.agentsDefault}`);
  const open = app.unfolded.has("usage");
  const isLong = [usage.by_day, usage.by_conversation, usage.by_model].some((rows) => rows.length > ROWS_SHOWN);
  const more = usage.conversations - usage.by_conversation.length;
  const showMore = () => {
    app.usageRows += ROWS_ADDED;
    app.reloadUsage();
  };
  const toggle = () => {
    if (!open && more > 0 && app.usageRows < ROWS_ADDED) showMore();
    app.toggle("usage");
  };
  return h(
    "section",
    { key: "usage", class: "usage", "aria-labelledby": "usage-title" },
    h(
      "div",
      { class: "overview-head" },
      h("h2", { id: "usage-title" }, t.usage),
      h("p", { class: "hint" }, t.usageTotal(usage.days, ...[tokens, input, cached, output].map(format.number))),
    ),
    usage.quota.length > 0 &&
      h(
        "ul",
        { class: "card quotas" },
        usage.quota.map((window) => quota(app, window)),
      ),
    tokens > 0 &&
      h(
        "div",
        { class: "usage-tables" },
        table(app, t.byDay, usage.by_day, day, open),
        table(app, t.byConversation, usage.by_conversation, conversation, open),
        table(app, t.byModel, usage.by_model, model, open),
      ),
    open && more > 0 && button(t.moreConversations(more), showMore, { kind: "link" }),
    isLong && button(open ? t.showLess : t.showAll, toggle, { kind: "link", "aria-expanded": open }),
  );
}

function seconds(moment) {
  return Date.parse(moment) / 1000;
}

function share(part, tone) {
  return h("span", { class: `share is-${tone}`, "--share": Math.min(part, 1) });
}

function quota(app, { limit, window_minutes: minutes, used_percent: used, resets_at: resets, reported_at: reported }) {
  const { t, format } = app;
  const hasReset = resets && seconds(resets) <= now();
  const reset = resets && (hasReset ? t.hasReset : t.resetsAt)(format.moment(seconds(resets)));
  return h(
    "li",
    { class: "quota" },
    h("div", { class: "spread" }, t.quotaWindow(limit, minutes), h("b", null, t.used(format.number(used)))),
    share(used / 100, hasReset ? "queued" : used >= 90 ? "danger" : "outbound"),
    h("p", { class: "hint" }, reset && `${reset} · `, t.reported, time(app, seconds(reported))),
  );
}

function table(app, title, rows, name, open) {
  const most = Math.max(...rows.map((row) => row.tokens), 1);
  const line = (row) =>
    h(
      "tr",
      null,
      h("th", { scope: "row" }, name(row)),
      h("td", null, share(row.tokens / most, "outbound")),
      h("td", null, app.format.number(row.tokens)),
    );
  return h(
    "div",
    { class: "card" },
    h("table", null, h("caption", null, title), h("tbody", null, (open ? rows : rows.slice(0, ROWS_SHOWN)).map(line))),
  );
}
