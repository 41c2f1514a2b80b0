// The few times that the page scrolls a conversation by itself.

const AT_END = 48; // pixels
const MARGIN = 12;

export function distanceToEnd() {
  const thread = document.querySelector(".thread");
  return thread ? thread.scrollHeight - thread.scrollTop - thread.clientHeight : 0;
}

export function scrollToEnd() {
  const thread = document.querySelector(".thread");
  thread.scrollTo(0, thread.scrollHeight);
}

export function callElement(id) {
  return [...document.querySelectorAll(".call")].find((call) => call.dataset.call === id);
}

/** To what a search found in a call, to its open request, or else to its start, where the cause of a failure is. By default the latest. */
export function scrollToCall(id) {
  const calls = [...document.querySelectorAll(".call")];
  const call = callElement(id) ?? calls.at(-1);
  if (call && call !== calls[0]) call.scrollIntoView();
  else document.querySelector(".thread")?.scrollTo(0, 0);
  (call?.querySelector("mark") ?? call?.querySelector(".request"))?.scrollIntoView({ block: "nearest" });
}

/** The next drawing adds something above `element`, which is to stay where the reader sees it. */
export function keepInPlace(app, element) {
  const { top } = element.getBoundingClientRect();
  app.draw(() => element.closest(".thread")?.scrollBy(0, element.getBoundingClientRect().top - top));
}

/** The next drawing adds news of `call`. A reader who is at the end stays there, but not past the start of its ending. */
export function followEnd(app, call) {
  const thread = document.querySelector(".thread");
  const selection = getSelection();
  if (!thread || distanceToEnd() > AT_END || (!selection.isCollapsed && thread.contains(selection.anchorNode))) return;
  app.draw(() => {
    if (!thread.isConnected) return;
    scrollToEnd();
    const article = (call.final || call.request) && callElement(call.id);
    const ending = article && [...article.querySelectorAll(".kind-message, .ending, .request")].at(-1);
    if (!ending) return;
    const clear = thread.getBoundingClientRect().top + article.querySelector(".call-head").offsetHeight + MARGIN;
    thread.scrollBy(0, Math.min(ending.getBoundingClientRect().top - clear, 0));
  });
}
