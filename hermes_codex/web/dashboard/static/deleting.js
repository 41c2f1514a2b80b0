// Asks the bridge what would go, names it, and then deletes those ids and no others.

import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { conversationLink, listLink } from "./links.js";
import { checkbox, notice, time, titleOf } from "./parts.js";

/** `choice` has `conversations` (keys), `calls` (ids) or `noise`. */
export async function askToDelete(app, choice) {
  app.deleting = choice;
  try {
    const plan = await app.api.post("/ui/api/deletion-plan", choice);
    if (app.deleting === choice && !app.dialog) openDialog(app, deletionDialog(app, choice, plan));
  } catch (error) {
    app.say(app.explain(error));
  }
}

function deletionDialog(app, choice, plan) {
  const { t } = app;
  const calls = plan.to_delete.flatMap((doomed) => doomed.task_ids);
  const threads = plan.to_delete.flatMap((doomed) => doomed.threads);
  const unfinished = plan.unfinished > 0 && notice("info", t.unfinishedStay(plan.unfinished));
  if (!calls.length) return { title: t.nothingToDelete, dismiss: t.close, body: () => unfinished };

  const whole = plan.to_delete.every((doomed) => !doomed.staying);
  let withThreads = false;
  return {
    title: choice.noise
      ? t.deleteNoiseTitle(calls.length)
      : whole && !choice.calls
        ? t.deleteConversationsTitle(plan.to_delete.length)
        : t.deleteCallsTitle(calls.length),
    confirm: t.deleteCount(calls.length),
    kind: "danger",
    body: () => [
      h(
        "ul",
        { class: "doomed", tabindex: 0, "aria-label": t.willGo },
        plan.to_delete.map((doomed) => doomedRow(app, doomed)),
      ),
      h("p", null, whole ? t.deleteWholeLead : t.deleteLead),
      unfinished,
      plan.capped && notice("info", t.capped(app.format.number(calls.length))),
      threads.length > 0 && checkbox(t.alsoThreads(threads.length), withThreads, (checked) => (withThreads = checked)),
    ],
    act: async () =>
      report(app, calls, await app.api.post("/ui/api/deletion", { calls, threads: withThreads ? threads : [] })),
  };
}

function doomedRow(app, doomed) {
  const { length } = doomed.task_ids;
  return h(
    "li",
    null,
    h("span", null, titleOf(app, doomed)),
    h("span", { class: "hint" }, time(app, doomed.latest), " · ", doomed.staying ? app.t.callsOf(length, length + doomed.staying) : app.t.calls(length)),
  );
}

/** By what was deleted, and not by the plan: a message may have come while the dialog was open. */
function report(app, calls, deleted) {
  const { t, route } = app;
  if (deleted.emptied.includes(route.key)) location.replace(listLink());
  else if (calls.includes(route.call)) {
    history.replaceState(null, "", conversationLink(route.key));
    route.call = null;
  }
  app.selection = null;
  const kept = Object.keys(deleted.kept_threads).filter((thread) => !deleted.in_use.includes(thread));
  const told = t.deleted(deleted.tasks, deleted.threads.length) + (deleted.in_use.length ? t.threadsInUse : "");
  if (!kept.length) {
    app.say(told);
    return;
  }
  openDialog(app, {
    title: t.threadsKeptTitle(kept.length),
    dismiss: t.close,
    body: () => [
      h("p", null, told),
      kept.map((thread) =>
        notice("warning", h("p", null, app.word(deleted.kept_threads, thread)), h("code", null, `codex delete --force ${thread}`)),
      ),
    ],
  });
}
