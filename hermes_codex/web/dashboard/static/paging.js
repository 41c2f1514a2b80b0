// Loading again, for data that keeps changing.

import { ApiError } from "./api.js";

const REST_MS = 150;

/**
 * Runs `load` now, or once more after the run under way, however often it is asked for meanwhile.
 * The function's `failure` is the error of the last run, if it had one, for `loadProblem` to show.
 */
export function coalesced(app, load) {
  let running = false;
  let wanted = false;
  const reload = async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      reload.failure = await load().then(
        () => null,
        (error) => (error instanceof ApiError ? error : reportError(error)),
      );
      app.draw();
      await new Promise((resolve) => setTimeout(resolve, REST_MS));
    }
    running = false;
  };
  return reload;
}

/** Pages from the first on, until `enough(pages)` or the end. */
export async function pagesUntil(fetchPage, enough) {
  const pages = [await fetchPage(null)];
  while (pages.at(-1).next !== null && !enough(pages)) pages.push(await fetchPage(pages.at(-1).next));
  return pages;
}
