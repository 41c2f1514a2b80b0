// Says that a call has ended: to a screen reader always, and to the desktop if it was long and the user asked.

import { callLink } from "./links.js";
import { remember } from "./storage.js";

const LONG_SECONDS = 60;

export function announceEnd(app, call) {
  const headline = `${app.t.states[call.state]}: ${call.title}`;
  app.spoken = headline;
  if (!app.notify || call.finished - call.created < LONG_SECONDS) return;
  const notification = new Notification(headline, { body: app.word(call.reply), tag: call.id });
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
