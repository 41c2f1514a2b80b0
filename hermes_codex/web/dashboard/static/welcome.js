// The two screens that say what to do first.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { askForTask } from "./new-task.js";
import { button, field, notice, snippet } from "./parts.js";

export function signInView(app, signIn) {
  const { t } = app;
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(event.target.elements.token.value.trim());
  };
  return h(
    "main",
    { class: "scroller" },
    h(
      "div",
      { class: "welcome" },
      h("span", { class: "emblem" }, icon("bridge")),
      h("h1", null, t.signInTitle),
      h("p", null, t.signInLead),
      snippet(app, "hermes-codex-bridge ui"),
      h("p", { class: "hint" }, t.inClone),
      h(
        "form",
        { class: "token", onsubmit },
        field(t.pasteToken, h("input", { name: "token", type: "password", required: true, autocomplete: "off" })),
        button(t.signIn, null, { type: "submit" }),
      ),
      h("p", { class: "hint" }, t.tokenPlace),
      h("div", { role: "alert" }, app.signInProblem && notice("danger", app.signInProblem)),
    ),
  );
}

export function emptyView(app) {
  const { t } = app;
  const way = (title, ...content) => h("li", null, h("h2", null, title), content);
  return h(
    "div",
    { class: "welcome" },
    h("span", { class: "emblem" }, icon("bridge")),
    h("h1", { tabindex: -1 }, t.emptyTitle),
    h("p", null, t.emptyLead),
    h(
      "ul",
      { class: "ways" },
      way(
        t.fromHere,
        button(t.firstTask, () => askForTask(app), { symbol: "plus", kind: "primary" }),
      ),
      way(t.fromTerminal, snippet(app, `hermes-codex-bridge send "${t.sampleTask}"`), h("p", { class: "hint" }, t.inClone)),
      way(t.fromHermes, snippet(app, t.sampleForHermes)),
      way(t.fromCodex, snippet(app, t.sampleForCodex)),
    ),
  );
}
