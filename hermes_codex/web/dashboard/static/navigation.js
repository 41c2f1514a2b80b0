// Follows the address bar: to a page, a search and filters, and within a conversation to a call.

import { openConversation } from "./conversation-data.js";
import { readRoute } from "./links.js";
import { findAsAddressed } from "./list-data.js";
import { callElement, scrollToCall } from "./scrolling.js";
import { unfoldHits } from "./timeline.js";

export function followAddress(app, { takeFocus }) {
  const route = (app.route = readRoute());
  const view = app.conversation;
  const arrive = () => {
    if (app.route !== route) return;
    if (route.call) unfoldHits(app, app.conversation, route.call);
    app.draw(() => {
      if (route.name === "conversation") scrollToCall(route.call);
      if (takeFocus && !document.activeElement.matches("textarea, input")) focusContent(route);
    });
  };
  findAsAddressed(app);
  if (route.name !== "conversation") {
    app.conversation = null;
    arrive();
  } else if (view?.key === route.key && view.group && (route.call ? view.calls.has(route.call) : !view.newer)) {
    arrive();
  } else {
    openConversation(app, route.key, route.call, arrive);
    app.draw();
  }
}

/** The call that the address names, or else the heading. */
export function focusContent(route) {
  const heading = document.querySelector(route.name === "list" ? "#list-title" : "main h1");
  (callElement(route.call) ?? heading)?.focus({ preventScroll: true });
}
