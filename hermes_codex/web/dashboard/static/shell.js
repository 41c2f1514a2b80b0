// The frame around every view.

import { conversationView } from "./conversation.js";
import { dialogView } from "./dialog.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { listLink, overviewLink } from "./links.js";
import { listView } from "./list.js";
import { focusContent } from "./navigation.js";
import { nameTab } from "./needs.js";
import { askForTask } from "./new-task.js";
import { switchNotifications } from "./notify.js";
import { overviewView } from "./overview.js";
import { button, iconButton } from "./parts.js";
import { signInView } from "./welcome.js";

export function shell(app, signIn) {
  const { t, route } = app;
  const inside = app.access === "granted";
  nameTab(app);
  return [
    inside && button(t.skip, () => focusContent(route), { kind: "skip" }),
    header(app, inside),
    inside && app.connection === "lost" && h("p", { class: "offline", role: "status" }, icon("warning"), t.offline),
    inside &&
      h(
        "div",
        { class: `panes shows-${route.name}` },
        listView(app),
        h(
          "main",
          { class: "panel" },
          app.conversation ? conversationView(app, app.conversation) : overviewView(app),
        ),
      ),
    app.access === "needed" && signInView(app, signIn),
    inside && route.name !== "conversation" && tabs(app),
    dialogView(app),
    h("div", { class: "toasts", role: "status" }, app.toast && h("p", { class: "toast" }, app.toast.text)),
    h("div", { class: "unseen", role: "status" }, app.spoken),
  ];
}

function header(app, inside) {
  const { t } = app;
  return h(
    "header",
    { class: "top" },
    h(
      "a",
      { class: "brand", href: overviewLink(), "aria-label": t.product },
      h("img", { src: "/ui/static/logo.svg", alt: "", width: 22, height: 22 }),
      h("span", null, t.product),
    ),
    inside && h("p", { class: `light is-${app.connection}`, role: "status" }, t.connection[app.connection]),
    h(
      "div",
      { class: "top-tools" },
      inside && iconButton("bell", t.notify, () => switchNotifications(app), { "aria-pressed": app.notify }),
      iconButton(app.isDark ? "sun" : "moon", app.isDark ? t.toLight : t.toDark, () => app.switchTheme()),
      button(t.otherLanguage.name, () => app.switchLanguage(), { kind: "ghost", lang: t.otherLanguage.tag }),
      inside && button(t.newTask, () => askForTask(app), { symbol: "plus", kind: "primary shrinks" }),
    ),
  );
}

/** On a phone, where the two panes take turns. */
function tabs(app) {
  const tab = (name, href, label) =>
    h("a", { href, "aria-current": app.route.name === name && "page" }, icon(name), label);
  return h(
    "nav",
    { class: "tabs", "aria-label": app.t.views },
    tab("overview", overviewLink(), app.t.overview),
    tab("list", listLink(), app.t.conversations),
  );
}
