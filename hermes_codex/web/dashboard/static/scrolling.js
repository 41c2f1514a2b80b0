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

/** The page follows news from the moment that the reader is at the end, until they go up or unfold something. */
export function noteReader({ hasActed } = {}) {
  const thread = document.querySelector(".thread");
  if (!thread) return;
  if (distanceToEnd() <= AT_END) thread.isFollowed = true;
  else if (hasActed || thread.scrollTop < thread.lastTop) thread.isFollowed = false;
  thread.lastTop = thread.scrollTop;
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
  (call && (bestMark(call) ?? call.querySelector(".request")))?.scrollIntoView({ block: "nearest" });
  noteReader({ hasActed: true });
}

/** The rarest word's mark, in the block that has most of the search's words. */
function bestMark(call) {
  const marks = [...call.querySelectorAll("mark")];
  const wordOf = (mark) => mark.textContent.toLowerCase();
  const [byWord, byBlock] = [Map.groupBy(marks, wordOf), Map.groupBy(marks, (mark) => mark.closest("p, li, pre, tr, div"))];
  const rarity = (mark) => 1 / byWord.get(wordOf(mark)).length;
  const worth = (block) => [...new Map(block.map((mark) => [wordOf(mark), 1 + rarity(mark)])).values()].reduce((sum, one) => sum + one);
  const [best] = [...byBlock.values()].sort((one, other) => worth(other) - worth(one));
  return best?.toSorted((one, other) => rarity(other) - rarity(one))[0];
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
  noteReader();
  if (!thread?.isFollowed || (!selection.isCollapsed && thread.contains(selection.anchorNode))) return;
  app.draw(() => {
    if (!thread.isConnected || !thread.isFollowed) return;
    scrollToEnd();
    thread.lastTop = thread.scrollTop;
    const article = (call.final || call.request) && callElement(call.id);
    const ending = article && [...article.querySelectorAll(".kind-message, .ending, .request")].at(-1);
    if (!ending) return;
    const clear = thread.getBoundingClientRect().top + article.querySelector(".call-head").offsetHeight + MARGIN;
    thread.scrollBy(0, Math.min(ending.getBoundingClientRect().top - clear, 0));
  });
}
