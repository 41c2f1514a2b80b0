// The search box and the filters above the list.

import { NO_FILTERS } from "./app.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { activeFilters, loadChoices, restartSearch, setFilters, setQuery } from "./list-data.js";
import { button, checkbox, field, select } from "./parts.js";

export function finder(app) {
  const { t } = app;
  const open = app.unfolded.has("filters");
  const count = activeFilters(app);
  const onsubmit = (event) => {
    event.preventDefault();
    restartSearch(app);
  };
  const toggle = () => {
    if (!open) loadChoices(app);
    app.toggle("filters");
  };
  return h(
    "div",
    { class: "finder" },
    h(
      "form",
      { class: "search", role: "search", onsubmit },
      icon("search"),
      h("input", {
        id: "search",
        type: "search",
        maxlength: 500,
        autocomplete: "off",
        placeholder: t.search,
        "aria-label": t.search,
        value: app.query,
        oninput: (event) => setQuery(app, event.target.value),
      }),
    ),
    button(count ? `${t.filter} · ${count}` : t.filter, toggle, {
      symbol: "filter",
      kind: count ? "lit" : "",
      "aria-expanded": open,
    }),
    open && panel(app),
  );
}

function panel(app) {
  const { t, filters } = app;
  const set = (name) => (value) => setFilters(app, { [name]: value, noise: false });
  const choice = (name, options) => select(filters[name], [["", t.any], ...options], set(name));
  const date = (name) =>
    h("input", {
      type: "date",
      max: "9999-12-31",
      value: filters[name],
      onchange: (event) => set(name)(event.target.value),
    });
  return h(
    "div",
    { class: "filters" },
    field(t.state, choice("state", Object.entries(t.states))),
    field(t.direction, choice("direction", Object.entries(t.directions))),
    field(t.from, date("from")),
    field(t.to, date("to")),
    h(
      "div",
      { class: "both" },
      field(
        t.workspace,
        choice(
          "workspace",
          [...new Set([...(app.choices?.workspaces ?? []), filters.workspace])].filter(Boolean).map((path) => [path, path]),
        ),
      ),
    ),
    h(
      "div",
      { class: "both spread" },
      checkbox(t.onlyGone, filters.gone, set("gone")),
      button(t.clear, () => setFilters(app, NO_FILTERS), { kind: "ghost small" }),
    ),
  );
}
