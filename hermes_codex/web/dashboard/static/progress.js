// How an unfinished call stands: waiting, working or stuck.

import { now } from "./format.js";

const QUIET_SECONDS = 180;
const NO_HEARTBEAT_SECONDS = 45;

/** A few words: the place in the queue, or the time so far. */
export function standing(app, call) {
  if (call.state === "queued" && call.status) return app.t.waiting;
  if (call.state === "queued") return app.t.queuePlace(placeInQueue(app, call));
  return app.format.elapsed(now() - (call.started ?? call.created));
}

export function doing(app, call) {
  if (call.request) return app.t.asks[call.request.kind](call.to);
  if (call.wait?.reason === "usage_limit") return app.t.pausedUntil(app.format.moment(call.wait.until));
  if (call.status) return app.word(call, "status");
  if (call.state === "queued") return app.t.waitingForTurn;
  if (call.direction === "inbound") return app.t.waitingFor(call.to);
  if (call.doing?.status !== "running") return app.t.thinking;
  if (call.is_checking) return `${app.t.bridgeRuns} $ ${call.doing.text}`;
  return call.doing.kind === "command" ? `$ ${call.doing.text}` : call.doing.text;
}

/** A warning, or "". Without a connection we cannot know, and say nothing. */
export function stall(app, call) {
  if (call.state !== "running" || call.wait || app.connection !== "live") return "";
  const lifeless = now() - (call.heartbeat ?? now());
  if (lifeless > NO_HEARTBEAT_SECONDS) return app.t.noHeartbeat(app.format.elapsed(lifeless));
  const quiet = now() - call.last_activity;
  if (quiet <= QUIET_SECONDS) return "";
  return (call.heartbeat ? app.t.quietButAlive : app.t.quiet)(app.format.elapsed(quiet));
}

function placeInQueue(app, call) {
  let place = 1;
  for (const other of app.active.values()) place += other.state === "queued" && !other.status && other.arrival < call.arrival;
  return place;
}
