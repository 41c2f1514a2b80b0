// The one modal dialog. It holds what it was opened for, so nothing that happens behind it changes its meaning.

import { h } from "./dom.js";
import { focusContent } from "./navigation.js";
import { button, notice } from "./parts.js";

/**
 * `title`, `confirm` and `dismiss` are words; `body()` gives the content; `act()` does the work.
 * `wordings` put the bridge's refusals in this dialog's terms. A field that `body()` marks invalid gets the focus.
 * With no `act`, there is only the button that dismisses. `kind` is that of the button that confirms.
 */
export function openDialog(app, dialog) {
  app.dialog = dialog;
  app.draw(() => {
    const element = document.querySelector("dialog");
    if (!element.open) element.showModal();
    element.querySelector("[data-first]")?.focus();
  });
}

export function dialogView(app) {
  const { t, dialog } = app;
  if (!dialog) queueMicrotask(() => document.querySelector("dialog").close());
  const onclose = (event) => {
    if (event.target.open) return; // another has opened since
    app.dialog = null;
    app.draw(() => document.activeElement === document.body && focusContent(app.route)); // its opener may be gone
  };
  const onsubmit = (event) => {
    event.preventDefault();
    confirm(app, dialog);
  };
  return h(
    "dialog",
    { "aria-labelledby": dialog && "dialog-title", class: dialog?.isWide && "is-wide", onclose },
    dialog &&
      h(
        "form",
        { key: dialog.title, onsubmit },
        h("h2", { id: "dialog-title" }, dialog.title),
        h("div", { class: "dialog-body" }, dialog.body()),
        h("div", { id: "dialog-problem", role: "alert" }, dialog.problem && notice("danger", dialog.problem)),
        h(
          "div",
          { class: "dialog-foot" },
          button(dialog.dismiss ?? t.dismiss, () => close(), { "data-first": true }),
          dialog.act &&
            button(dialog.busy ? t.working : dialog.confirm, null, {
              type: "submit",
              kind: dialog.kind ?? "primary",
              "aria-disabled": Boolean(dialog.busy),
            }),
        ),
      ),
  );
}

function close() {
  document.querySelector("dialog").close();
}

async function confirm(app, dialog) {
  if (dialog.busy) return;
  Object.assign(dialog, { busy: true, problem: "" });
  app.draw();
  try {
    await dialog.act();
    if (app.dialog === dialog) close();
  } catch (error) {
    dialog.problem = app.explain(error, dialog.wordings);
    if (app.dialog !== dialog) app.say(dialog.problem);
  }
  dialog.busy = false;
  app.draw(() => document.querySelector("dialog [aria-invalid]")?.focus());
}
