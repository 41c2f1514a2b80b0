// One conversation: its heading, its calls in order, and the box to reply in.

import { callView } from "./call.js";
import { changesView, lastWithChanges } from "./changes.js";
import { loadEarlier, loadLater } from "./conversation-data.js";
import { askToDelete } from "./deleting.js";
import { h, saveAs } from "./dom.js";
import { icon } from "./icons.js";
import { conversationLink, listLink } from "./links.js";
import { healthWarnings, marks } from "./list.js";
import { button, copyButton, directionChip, iconButton, loadProblem, moreButton, notice, titleOf } from "./parts.js";
import { distanceToEnd, noteReader, scrollToEnd } from "./scrolling.js";
import { replyBox } from "./sending.js";
import { daySeparators } from "./timeline.js";

const NEAR_END = 200; // pixels

export function conversationView(app, view) {
  const { t } = app;
  const absent = (...content) =>
    h(
      "div",
      { key: "missing", class: "welcome" },
      content,
      h("a", { class: "button", href: listLink() }, t.allConversations),
    );
  if (view.missing) return absent(h("h1", { tabindex: -1 }, t.missingTitle), h("p", null, t.missingLead));
  if (!view.group) {
    const problem = loadProblem(app, view.reload, false);
    return problem ? absent(problem) : h("p", { key: "loading", class: "nothing loading" }, t.loading);
  }
  const calls = [...view.calls.values()].sort((one, other) => one.created - other.created);
  const separator = daySeparators(app);
  const changed = lastWithChanges(view, calls);
  const shown = (call) => callView(app, view, call, separator, call === changed && changesView(app, view, call));
  const warnings = healthWarnings(app, view.group);
  const measure = () => noteDistance(app, view);
  const onscroll = () => {
    noteReader();
    measure();
  };
  const onclick = (event) => event.target.closest("[aria-expanded]") && app.draw(() => noteReader({ hasActed: true }));
  queueMicrotask(measure); // after this drawing, which may have made the thread longer
  return h(
    "div",
    { key: view.key, class: "conversation" },
    heading(app, view.group),
    h(
      "div",
      { class: "scroller thread", tabindex: 0, role: "region", "aria-label": t.timeline, onscroll, onclick },
      h(
        "div",
        { class: "column" },
        view.next !== null && moreButton(t.earlierCalls, () => loadEarlier(view)),
        calls.map((call) => [separator(call.created), shown(call)]),
        view.newer && moreButton(t.laterCalls, () => loadLater(view)),
        view.newer && h("a", { class: "button ghost wide", href: conversationLink(view.key) }, t.latestCalls),
      ),
    ),
    h(
      "div",
      { class: "conversation-foot" },
      view.farFromEnd && button(t.toEnd, goToEnd, { symbol: "down", kind: "small to-end" }),
      h(
        "div",
        { class: "column" },
        loadProblem(app, view.reload, true),
        app.route.call &&
          !view.calls.has(app.route.call) &&
          !app.active.has(app.route.call) &&
          notice("info", t.callMissing),
        warnings && notice("warning", t.healthAdvice(warnings)),
        view.group.gone && notice("info", t.goneAdvice),
        view.group.latest.direction === "outbound"
          ? replyBox(app, view)
          : h("p", { class: "hint watched" }, t.onlyWatched),
      ),
    ),
  );
}

function heading(app, group) {
  const { t } = app;
  const { context_id: context } = group.latest;
  const exportAs = (format, label) =>
    button(label, () => download(app, group, format), {
      symbol: "download",
      kind: "ghost small",
      "aria-label": t.exportAs(label),
    });
  return h(
    "div",
    { class: "conversation-head" },
    h("a", { class: "button ghost square back", href: listLink(), "aria-label": t.allConversations }, icon("back")),
    h("h1", { tabindex: -1 }, titleOf(app, group)),
    h(
      "div",
      { class: "facts" },
      directionChip(app, group.latest),
      marks(app, group),
      h("span", null, t.calls(group.calls)),
      h("span", { class: "context" }, h("code", { title: context }, context), copyButton(app, context, t.copyContext)),
    ),
    h(
      "div",
      { class: "tools" },
      exportAs("markdown", "Markdown"),
      exportAs("json", "JSON"),
      iconButton("trash", t.deleteConversation, () => askToDelete(app, { conversations: [group.key] })),
    ),
  );
}

function noteDistance(app, view) {
  const far = distanceToEnd() > NEAR_END;
  if (far !== Boolean(view.farFromEnd)) {
    view.farFromEnd = far;
    app.draw();
  }
}

function goToEnd() {
  scrollToEnd();
  document.querySelector(".thread").focus();
}

async function download(app, group, format) {
  try {
    const blob = await app.api.blob(`/ui/api/conversations/${group.key}/export?format=${format}`);
    const name =
      group.title
        .replace(/[^\p{L}\p{N}]+/gu, "-")
        .slice(0, 60)
        .replace(/^-|-$/g, "") || "conversation";
    saveAs(blob, `${name}.${format === "json" ? "json" : "md"}`);
  } catch (error) {
    app.say(app.explain(error));
  }
}
