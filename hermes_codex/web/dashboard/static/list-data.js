// Loads the list of conversations, or the results of a search in its place.

import { withQuery } from "./api.js";
import { coalesced, pagesUntil } from "./paging.js";

const TYPING_MS = 250;

export function setFilters(app, changes) {
  app.filters = { ...app.filters, ...changes };
  app.selection &&= new Set(); // what is out of sight must not stay selected
  openList(app);
  restartSearch(app);
}

/** The old rows stay until the new ones have come, so that the list does not flash. */
export function openList(app) {
  const query = filterQuery(app.filters);
  const list = (app.list = { groups: app.list?.groups ?? null, noise: app.list?.noise ?? 0, pages: 1, next: null });
  list.reload = coalesced(app, async () => {
    const fetchPage = (before) => app.api.get(withQuery("/ui/api/conversations", { ...query, before }));
    const pages = await pagesUntil(fetchPage, (loaded) => loaded.length >= list.pages);
    const groups = new Map();
    for (const group of pages.flatMap((page) => page.conversations)) {
      if (!groups.has(group.key)) groups.set(group.key, group);
    }
    Object.assign(list, { groups: [...groups.values()], next: pages.at(-1).next, noise: pages[0].noise });
  });
  list.reload();
}

export function loadMore(app) {
  app.list.pages += 1;
  app.list.reload();
}

export function loadChoices(app) {
  return app.quietly(async () => (app.choices = await app.api.get("/ui/api/choices")));
}

export function setQuery(app, query) {
  app.update({ query, selection: null });
  setTimeout(
    () => app.query === query && app.search?.text !== query.trim() && restartSearch(app),
    query ? TYPING_MS : 0,
  );
}

export function restartSearch(app) {
  app.search?.stopper.abort();
  const text = app.query.trim();
  app.update({ search: text ? { text, hits: new Map(), scanned: 0, next: null } : null });
  if (text) continueSearch(app);
}

export async function continueSearch(app) {
  const search = Object.assign(app.search, { phase: "scanning", stopper: new AbortController() });
  const { stopper, scanned, next } = search;
  const path = withQuery("/ui/api/search", { ...filterQuery(app.filters), q: search.text, before: next });
  app.draw();
  await app.quietly(async () => {
    for await (const message of app.api.messages(path, stopper.signal)) {
      if (stopper.signal.aborted) return;
      Object.assign(search, { scanned: scanned + message.scanned, next: message.next ?? search.next });
      if (message.type === "hit") search.hits.set(message.row.id, message);
      if (message.type === "done") search.phase = "done";
      app.draw();
    }
  });
  if (search.stopper === stopper && search.phase === "scanning") search.phase = "paused";
}

export function stopSearch(app) {
  app.search.stopper.abort();
}

function filterQuery({ from, to, ...rest }) {
  return { ...rest, since: from && midnight(from, 0), until: to && midnight(to, 1) };
}

function midnight(date, daysLater) {
  const [year, month, day] = date.split("-").map(Number);
  return Math.floor(new Date(year, month - 1, day + daysLater) / 1000);
}
