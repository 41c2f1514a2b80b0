// Loads the open conversation, and keeps its calls up to date.

import { withQuery } from "./api.js";
import { coalesced, pagesUntil } from "./paging.js";

const MAX_EVENTS = 2000; // as many as the bridge keeps

/** `anchor` is a call that must be among those loaded. `onShown` runs once they are on the page. */
export function openConversation(app, key, anchor, onShown) {
  const view = { key, anchor, calls: new Map(), diffs: new Map(), firstSteps: new Map(), reach: Infinity, missed: [], onShown };
  view.reload = coalesced(app, () => load(app, view));
  app.conversation = view;
  view.reload();
}

export function loadEarlier(view) {
  view.reach = Math.min(view.reach, view.next - 1);
  view.reload();
}

/** Take in a message from the live stream. One that is older than what we have changes nothing. */
export function absorb(view, message) {
  view.missed?.push(message);
  if (message.type === "deleted") {
    view.calls.delete(message.id);
    return;
  }
  const { call } = message;
  const known = view.calls.get(call.id);
  if (call.conversation !== view.key || (known ? known.final || stage(call) < stage(known) : view.newer)) return;
  if (message.type === "moved") {
    if (!known || stage(call) > stage(known) || call.direction === "inbound") view.calls.set(call.id, call);
  } else if (known) {
    const last = known.events.at(-1)?.seq ?? 0;
    const events = [...known.events, ...message.events.filter((event) => event.seq > last)].slice(-MAX_EVENTS);
    view.calls.set(call.id, { ...known, ...call, events });
  }
}

function stage(call) {
  return call.final ? 2 : Number(call.state === "running");
}

async function load(app, view) {
  const path = `/ui/api/conversations/${encodeURIComponent(view.key)}`;
  const fetchPage = (before) => app.api.get(withQuery(path, before === null ? { call: view.anchor } : { before }));
  view.missed = []; // what comes while we wait may be newer than the answer
  try {
    show(view, await pagesUntil(fetchPage, (pages) => pages.at(-1).next <= view.reach));
  } catch (error) {
    if (error.status !== 404) throw error;
    Object.assign(view, { group: null, missing: true });
  } finally {
    view.missed = null;
  }
  if (view.onShown && app.conversation === view) app.draw(view.onShown);
  view.onShown = null;
}

function show(view, pages) {
  const { missed } = view;
  const [{ conversation, newer }] = pages;
  const { next } = pages.at(-1);
  const calls = new Map(pages.flatMap((page) => page.calls).map((call) => [call.id, call]));
  // `reach` keeps the oldest call on the page when newer ones push it off the first page.
  Object.assign(view, { group: conversation, missing: false, calls, newer, next, reach: next ?? 0, missed: null });
  if (!newer) view.anchor = null;
  for (const message of missed) absorb(view, message);
}
