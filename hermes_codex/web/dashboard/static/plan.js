// What waits for what, and the button that lets a held call go on.

import { h } from "./dom.js";
import { conversationLink } from "./links.js";
import { button } from "./parts.js";
import { actionPath } from "./sending.js";

/** The conversations that a call comes after, and those whose queued calls come after it. */
export function planView(app, call) {
  const waiting = [...app.active.values()]
    .filter((other) => other.state === "queued" && other.arrival > call.arrival)
    .filter((other) => other.after.some((one) => one.conversation === call.conversation))
    .map((other) => ({ name: other.context, conversation: other.conversation }));
  const link = ({ name, conversation }) => h("a", { class: "tag", href: conversationLink(conversation) }, h("bdi", null, name));
  const part = (label, others) => others.length > 0 && h("div", null, h("dt", null, label), h("dd", null, others.map(link)));
  return (
    call.after.length + waiting.length > 0 &&
    h("dl", { class: "ran plan" }, part(app.t.comesAfter, call.after), part(app.t.awaitedBy, waiting))
  );
}

/** It passes over the failure that is shown, for this call alone. */
export function releaseButton(app, call, kind = "small") {
  const release = (event) => {
    event.target.closest(".call, .needs").focus({ preventScroll: true }); // the button is about to go
    app.api.post(actionPath(call, "release"), { since: call.wait.since }).catch((error) => app.say(app.explain(error)));
  };
  return button(app.t.runAnyway, release, { kind });
}
