// Says that a call asks or has ended: to a screen reader always, and to the desktop if the user wants that.

import { requestHeading } from "./asking.js";
import { callLink } from "./links.js";
import { lookOf, titleOf } from "./parts.js";
import { remember } from "./storage.js";

const LONG_SECONDS = 60;

export function announceEnd(app, call) {
  announce(app, call, lookOf(app, call).name, app.word(call, "reply"), call.finished - call.created >= LONG_SECONDS);
}

export function announceRequest(app, call) {
  announce(app, call, requestHeading(app, call), call.request.subject, true);
}

export function announceRemark(app, call, { text, question }) {
  announce(app, call, question ? app.t.asksOnTheWay : app.t.saysOnTheWay, text, true);
}

function announce(app, call, news, body, isWorthTelling) {
  const headline = `${news}: ${titleOf(app, call)}`;
  app.spoken = headline;
  if (!app.notify || !isWorthTelling) return;
  const notification = new Notification(headline, { body, tag: call.request?.id ?? call.id });
  notification.onclick = () => {
    window.focus();
    location.hash = callLink(call);
  };
}

export async function switchNotifications(app) {
  const wanted = !app.notify;
  app.notify = wanted && (await globalThis.Notification?.requestPermission()) === "granted";
  remember("notify", app.notify ? "on" : "");
  app.say(app.notify ? app.t.notifyOn : wanted ? app.t.notifyBlocked : app.t.notifyOff);
}
