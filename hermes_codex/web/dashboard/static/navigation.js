// Follows the address bar. Only this, never an update, moves the scroll position and the focus.

import { openConversation } from "./conversation-data.js";
import { readRoute } from "./links.js";

export function followAddress(app, { takeFocus }) {
  const route = (app.route = readRoute(location.hash));
  const view = app.conversation;
  const arrive = () => {
    if (route.name === "conversation") scrollToCall(route.call);
    if (takeFocus && !document.activeElement.matches("textarea, input")) focusHeading(route);
  };
  if (route.name !== "conversation") {
    app.conversation = null;
    app.draw(arrive);
  } else if (view?.key === route.key && view.group && (route.call ? view.calls.has(route.call) : !view.newer)) {
    app.draw(arrive);
  } else {
    openConversation(app, route.key, route.call, arrive);
    app.draw();
  }
}

/** To the start of a call, where the cause of a failure is; by default the latest. */
function scrollToCall(id) {
  const calls = [...document.querySelectorAll(".call")];
  const call = calls.find((one) => one.dataset.call === id) ?? calls.at(-1);
  if (call && call !== calls[0]) call.scrollIntoView();
  else document.querySelector(".thread")?.scrollTo(0, 0);
}

export function focusHeading(route) {
  document.querySelector(route.name === "list" ? "#list-title" : "main h1")?.focus({ preventScroll: true });
}
