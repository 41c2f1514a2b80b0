// The left pane: conversations, or search results.

import { askToDelete } from "./deleting.js";
import { h } from "./dom.js";
import { finder } from "./filters.js";
import { icon } from "./icons.js";
import { callLink, conversationLink, overviewLink } from "./links.js";
import { activeFilters, loadMore, setFilters } from "./list-data.js";
import { button, directionChip, loadProblem, lookOf, moreButton, stateIcon, time, titleOf } from "./parts.js";
import { doing, stall, standing } from "./progress.js";
import { causeOf } from "./call.js";
import { resultsView } from "./results.js";

export function listView(app) {
  const { t } = app;
  return h(
    "nav",
    { class: "side", "aria-label": t.conversations },
    h(
      "a",
      { class: "home", href: overviewLink(), "aria-current": !app.conversation && "page" },
      icon("overview"),
      t.overview,
    ),
    finder(app),
    app.search ? resultsView(app, app.search) : conversations(app, app.list),
  );
}

/** What sets a conversation apart besides its direction. */
export function marks(app, group) {
  const { t } = app;
  const { owner } = group.latest;
  return [
    group.generation > 0 &&
      h(
        "span",
        { class: "tag", title: t.generation(group.generation) },
        h("bdi", null, group.workstream),
        ` #${String(group.generation).padStart(2, "0")}`,
      ),
    owner && owner !== group.latest.from && h("span", { class: "tag", title: t.owner }, h("bdi", null, owner)),
    group.archived && h("span", { class: "tag" }, t.archived),
    group.gone && h("span", { class: "tag" }, t.transcriptGone),
  ];
}

export function healthWarnings(app, group) {
  const say = ([measure, value]) =>
    app.t.health[measure](app.format.number(measure === "idle_days" ? Math.floor(value) : value));
  return Object.entries(group.warnings).map(say).join(app.t.comma);
}

function conversations(app, list) {
  const { t } = app;
  const groups = list.groups ?? [];
  const toggleSelecting = () => app.update({ selection: app.selection ? null : new Set() });
  return [
    h(
      "div",
      { class: "side-head" },
      h("h2", { id: "list-title", tabindex: -1 }, app.filters.noise ? t.noise : t.conversations),
      (groups.length > 0 || app.selection) &&
        button(app.selection ? t.done : t.select, toggleSelecting, { kind: "ghost small" }),
    ),
    loadProblem(app, list.reload, list.groups),
    h(
      "div",
      { key: JSON.stringify(app.filters), class: "scroller" },
      h(
        "ul",
        { class: "items" },
        groups.map((group) => item(app, group)),
      ),
      list.groups?.length === 0 && h("p", { class: "nothing" }, activeFilters(app) ? t.noMatches : t.noConversations),
      list.next !== null && moreButton(t.loadMore, () => loadMore(app)),
    ),
    app.selection ? selectionBar(app, groups) : (list.noise > 0 || app.filters.noise) && noiseBar(app, list),
  ];
}

function item(app, group) {
  const { t, selection } = app;
  const live = app.active.get(group.latest.id);
  const row = live ?? asItStands(app, group);
  const title = titleOf(app, group);
  const choose = (event) => {
    selection[event.target.checked ? "add" : "delete"](group.key);
    app.draw();
  };
  const content = [
    selection
      ? h("input", { type: "checkbox", checked: selection.has(group.key), onchange: choose })
      : stateIcon(app, row),
    h("span", { class: "item-title", title }, title),
    live
      ? h("span", { class: "item-time" }, standing(app, live))
      : h("span", { class: "item-time" }, time(app, row.updated)),
    h(
      "span",
      { class: "item-facts" },
      directionChip(app, row),
      marks(app, group),
      group.calls > 1 && h("span", null, t.calls(group.calls)),
      !live && row.verdict === "passed" && !row.concern && h("span", null, t.checkPassed),
      !live && row.concern === "unchecked" && h("span", null, t.concerns.unchecked),
    ),
    remark(app, group, live, row),
  ];
  const current = app.conversation?.key === group.key && "page";
  return h(
    "li",
    { key: group.key },
    selection
      ? h("label", { class: "item" }, content)
      : h("a", { class: "item", href: activeFilters(app) ? callLink(row) : conversationLink(group.key), "aria-current": current }, content),
  );
}

/** The latest call. To learn that its check is out of date takes a look at the files, which only other views have had. */
function asItStands({ conversation, needs }, { key, latest }) {
  const calls = conversation?.key === key ? [...conversation.calls.values()] : [];
  const copy = needs?.copies.find((one) => one.conversation === key);
  const isStale = copy?.check?.stale || calls.some((call) => call.concern === "stale");
  return isStale && latest.state === "completed" && !latest.concern ? { ...latest, concern: "stale" } : latest;
}

/** The one thing most worth knowing, if there is any. */
function remark(app, group, live, row) {
  const warning = live ? stall(app, live) : healthWarnings(app, group);
  const cause = !live && causeOf(app, group.latest);
  const { concern } = row;
  const look = !live && concern && concern !== "unchecked" && lookOf(app, row);
  const isTold = live && (live.state !== "queued" || live.status);
  return [
    look && h("span", { class: `item-remark is-${look.tone}` }, look.name),
    cause && h("span", { class: "item-remark is-danger" }, cause),
    warning && h("span", { class: "item-remark is-warning" }, icon("warning"), warning),
    isTold && !warning && h("span", { class: "item-remark" }, doing(app, live)),
  ];
}

function selectionBar(app, groups) {
  const { t } = app;
  const keys = groups.map((group) => group.key);
  const chosen = keys.filter((key) => app.selection.has(key));
  const all = chosen.length === keys.length;
  return h(
    "div",
    { class: "side-foot" },
    h("span", { class: "grow", role: "status" }, t.selected(chosen.length)),
    button(all ? t.selectNone : t.selectAll, () => app.update({ selection: new Set(all ? [] : keys) }), {
      kind: "ghost small",
    }),
    button(t.delete, () => askToDelete(app, { conversations: chosen }), {
      kind: "danger small",
      disabled: !chosen.length,
    }),
  );
}

function noiseBar(app, list) {
  const { t } = app;
  const open = app.filters.noise;
  return h(
    "div",
    { class: "side-foot" },
    button(
      open ? t.allConversations : `${t.noise} · ${app.format.number(list.noise)}`,
      () => setFilters(app, { noise: !open }),
      {
        symbol: open ? "back" : "pulse",
        kind: "ghost small grow",
      },
    ),
    list.noise > 0 && button(t.cleanUp, () => askToDelete(app, { noise: true }), { kind: "small" }),
  );
}
