// Loading again, for data that keeps changing.

const REST_MS = 150;

/** Runs `load` now, or once more after the run under way, however often it is asked for meanwhile. */
export function coalesced(app, load) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await app.quietly(load);
      await new Promise((resolve) => setTimeout(resolve, REST_MS));
    }
    running = false;
  };
}

/** Pages from the first on, until `enough(pages)` or the end. */
export async function pagesUntil(fetchPage, enough) {
  const pages = [await fetchPage(null)];
  while (pages.at(-1).next !== null && !enough(pages)) pages.push(await fetchPage(pages.at(-1).next));
  return pages;
}
