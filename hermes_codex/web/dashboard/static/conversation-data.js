// Loads the open conversation, and keeps its calls up to date.

import { withQuery } from "./api.js";
import { loadSituation } from "./changes.js";
import { coalesced, pagesUntil } from "./paging.js";
import { withoutSpentPieces } from "./pieces.js";
import { followEnd, keepInPlace } from "./scrolling.js";

const MAX_EVENTS = 2000; // as many as the bridge keeps

/** `anchor` is a call that must be among those loaded. `onShown` runs once they have come. */
export function openConversation(app, key, anchor, onShown) {
  const view = {
    key,
    anchor,
    onShown,
    calls: new Map(),
    diffs: new Map(),
    firstSteps: new Map(),
    endedInSight: new Set(),
    floor: Infinity,
    wantsEarlier: false,
  };
  view.reload = coalesced(app, () => load(app, view));
  view.reloadSituation = coalesced(app, () => loadSituation(app, view));
  app.conversation = view;
  view.reload();
}

export function loadEarlier(view) {
  view.wantsEarlier = true;
  view.reload();
}

export function loadLater(view) {
  view.anchor = view.later;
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
    if (known && call.final) view.endedInSight.add(call.id);
    if (!known || stage(call) > stage(known) || call.direction === "inbound") view.calls.set(call.id, call);
  } else if (known) {
    const last = known.events.at(-1)?.seq ?? 0;
    const news = message.events.filter((event) => event.seq > last);
    const events = withoutSpentPieces([...known.events, ...news]).slice(-MAX_EVENTS);
    view.calls.set(call.id, { ...known, ...call, events });
  }
}

function stage(call) {
  return call.final ? 2 : Number(call.state !== "queued");
}

/** `view.floor` is the number of the oldest call shown. Loading again goes down to it, and past it only on request. */
async function load(app, view) {
  const { anchor, floor, wantsEarlier } = view;
  const path = `/ui/api/conversations/${encodeURIComponent(view.key)}`;
  const fetchPage = (before) => app.api.get(withQuery(path, before === null ? { call: anchor } : { before }));
  Object.assign(view, { wantsEarlier: false, missed: [] }); // what comes while we wait may be newer than the answer
  try {
    const pages = await pagesUntil(fetchPage, (loaded) => loaded.at(-1).next <= floor - Number(wantsEarlier));
    const first = wantsEarlier && app.conversation === view && document.querySelector(".call");
    if (first) keepInPlace(app, first);
    const watched = app.conversation === view && [...view.calls.values()].find((call) => !call.final);
    show(view, pages, wantsEarlier ? 0 : floor);
    if (watched && !wantsEarlier) followEnd(app, view.calls.get(watched.id) ?? watched);
    view.reloadSituation();
  } catch (error) {
    view.wantsEarlier ||= wantsEarlier; // for the next try
    if (error.status !== 404) throw error;
    view.missing = true;
  } finally {
    view.missed = null;
  }
  if (app.conversation === view) view.onShown?.();
  view.onShown = null;
}

function show(view, pages, floor) {
  const { missed } = view;
  const [{ conversation: group, newer, later }] = pages;
  const loaded = pages.flatMap((page) => page.calls);
  const above = loaded.filter((call) => call.n === null || call.n >= floor);
  const isTrimmed = floor < Infinity && above.length > 0 && above.length < loaded.length;
  const next = isTrimmed ? floor : pages.at(-1).next;
  const calls = new Map((isTrimmed ? above : loaded).map((call) => [call.id, call]));
  Object.assign(view, { group, missing: !group, calls, newer, later, next, floor: next ?? 0, missed: null });
  if (!newer) view.anchor = null;
  for (const message of missed) absorb(view, message);
}
