// Loads the list of conversations, and keeps the search and the filters in step with the address.

import { withQuery } from "./api.js";
import { NO_FILTERS } from "./app.js";
import { readQuery, writeQuery } from "./links.js";
import { coalesced, pagesUntil } from "./paging.js";
import { Search } from "./search.js";

const TYPING_MS = 250;
const DATE = /^\d{4}-\d\d-\d\d$/;

export function activeFilters(app) {
  return Object.values({ ...app.filters, noise: false }).filter(Boolean).length;
}

/** Take the search and the filters from the address. A value that no control could show is passed over. */
export function findAsAddressed(app) {
  const { q = "", state, direction, workspace = "", from, to, gone, noise } = readQuery();
  const filters = {
    state: Object.hasOwn(app.t.states, state) ? state : "",
    direction: Object.hasOwn(app.t.directions, direction) ? direction : "",
    workspace,
    from: DATE.test(from) ? from : "",
    to: DATE.test(to) ? to : "",
    gone: Boolean(gone),
    noise: Boolean(noise),
  };
  const differs = !app.list || Object.keys(NO_FILTERS).some((name) => filters[name] !== app.filters[name]);
  if (q !== app.query.trim()) app.query = q;
  if (differs) setFilters(app, filters);
  else if (q !== (app.search?.text ?? "")) restartSearch(app);
  if (differs && activeFilters(app)) {
    app.unfolded.add("filters");
    loadChoices(app);
  }
}

export function setFilters(app, changes) {
  app.filters = { ...app.filters, ...changes };
  app.selection &&= new Set(); // what is out of sight must not stay selected
  openList(app);
  restartSearch(app);
}

export function loadMore(app) {
  app.list.pages += 1;
  app.list.reload();
}

export function loadChoices(app) {
  return app.quietly(async () => (app.choices = await app.api.get("/ui/api/choices")));
}

export function setQuery(app, query) {
  app.update({ query });
  setTimeout(
    () => app.query === query && app.search?.text !== query.trim() && restartSearch(app),
    query ? TYPING_MS : 0,
  );
}

export function restartSearch(app) {
  const text = app.query.trim();
  if (withQuery("", { q: text, ...app.filters }) !== withQuery("", readQuery())) writeQuery({ q: text, ...app.filters });
  app.search?.stop();
  app.update({ search: text ? new Search(app, text, filterQuery(app.filters)) : null });
  app.search?.goOn();
}

/** The old rows stay until the new ones have come, so that the list does not flash. */
function openList(app) {
  const query = filterQuery(app.filters);
  const list = (app.list = { groups: app.list?.groups ?? null, noise: app.list?.noise ?? 0, pages: 1, next: null });
  let isOurs = false; // whether the rows are those of these filters
  list.reload = coalesced(app, async () => {
    const fetchPage = (before) => app.api.get(withQuery("/ui/api/conversations", { ...query, before }));
    const pages = await pagesUntil(fetchPage, (loaded) => loaded.length >= list.pages);
    const held = isOurs && app.selection ? list.groups : []; // no row is pushed off the end while the user selects
    const groups = new Map();
    for (const group of [...pages.flatMap((page) => page.conversations), ...held]) {
      if (!groups.has(group.key)) groups.set(group.key, group);
    }
    Object.assign(list, { groups: [...groups.values()], next: pages.at(-1).next, noise: pages[0].noise });
    isOurs = true;
  });
  list.reload();
}

function filterQuery({ from, to, ...rest }) {
  return { ...rest, since: from && midnight(from, 0), until: to && midnight(to, 1) };
}

function midnight(date, daysLater) {
  const [year, month, day] = date.split("-").map(Number);
  return Math.floor(new Date(year, month - 1, day + daysLater) / 1000);
}
