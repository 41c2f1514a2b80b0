// Search results, as they come.

import { causeOf } from "./call.js";
import { h } from "./dom.js";
import { callLink } from "./links.js";
import { marked } from "./marking.js";
import { button, directionChip, lookOf, stateIcon, time, titleOf } from "./parts.js";

export function resultsView(app, search) {
  const { t } = app;
  const scanning = search.phase === "scanning";
  return [
    h("div", { class: "side-head" }, h("h2", { id: "list-title", tabindex: -1 }, t.results)),
    h(
      "div",
      { key: "results", class: "scroller" },
      h(
        "ul",
        { class: "items" },
        [...search.hits.values()].map((hit) => result(app, hit, search.pattern)),
      ),
      search.phase === "done" && !search.hits.size && h("p", { class: "nothing" }, t.noMatches),
    ),
    h(
      "div",
      { class: "side-foot" },
      h(
        "span",
        { class: "grow", role: "status", "aria-busy": scanning },
        t.searched[search.phase](search.hits.size, app.format.number(search.scanned)),
      ),
      search.phase !== "done" &&
        button(scanning ? t.stop : t.keepSearching, () => (scanning ? search.stop() : search.goOn()), {
          kind: "small",
        }),
    ),
  ];
}

function result(app, hit, pattern) {
  const { row } = hit;
  const excerpt = app.word(hit, "excerpt");
  const cause = causeOf(app, row);
  const look = row.concern && lookOf(app, row);
  return h(
    "li",
    { key: row.id },
    h(
      "a",
      { class: "item", href: callLink(row), "aria-current": app.route.call === row.id && "page" },
      stateIcon(app, row),
      h("span", { class: "item-title" }, marked(titleOf(app, row), pattern)),
      h("span", { class: "item-time" }, time(app, row.created)),
      cause && h("span", { class: "item-remark is-danger" }, marked(cause, pattern)),
      look && h("span", { class: `item-remark is-${look.tone}` }, marked(look.name, pattern)),
      excerpt !== row.title && h("span", { class: "item-excerpt" }, marked(excerpt, pattern)),
      h("span", { class: "item-facts" }, directionChip(app, row)),
    ),
  );
}
