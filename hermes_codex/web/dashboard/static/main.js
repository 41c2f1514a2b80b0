// Signs in and starts the page.

import { App } from "./app.js";
import { thisMinute } from "./format.js";
import { Live } from "./live.js";
import { followAddress } from "./navigation.js";
import { shell } from "./shell.js";
import { recall } from "./storage.js";

const TICK_MS = 1000;

/** A ticket or token in the address, which is wiped so that it reaches no bookmark. */
function takeCredential() {
  const ticket = /^#ticket=(.*)/.exec(location.hash)?.[1];
  const token = new URLSearchParams(location.search).get("token");
  if (ticket !== undefined || token !== null) {
    history.replaceState(null, "", location.pathname + (ticket === undefined ? location.hash : ""));
  }
  return ticket || token;
}

/** Draws again as times and figures age: each second while a call runs, else each minute. It asks the bridge nothing. */
function keepTime(app) {
  let drawn;
  setInterval(() => {
    if (app.active.size || drawn !== thisMinute()) app.draw();
    drawn = thisMinute();
  }, TICK_MS);
}

/** The first click of a double click may have moved another row's button, or a dialog's, under the pointer. */
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest(".needs button, .dialog-foot button")) return;
  event.preventDefault();
  event.stopPropagation();
}

function start() {
  const app = new App(document.querySelector("#app"), (state) => shell(state, enter));
  const live = new Live(app);

  /** `typed` is a token from the sign-in form. */
  async function enter(typed) {
    const given = typed ?? takeCredential();
    try {
      const granted = (given && (await app.api.signIn(given))) || (!typed && (await app.api.signIn(recall("key"))));
      const signInProblem = granted || !given ? "" : typed ? app.t.wrongToken : app.t.staleLink;
      app.update({ access: granted ? "granted" : "needed", signInProblem });
    } catch (error) {
      app.update({ access: "needed", signInProblem: app.explain(error) });
    }
    if (app.access !== "granted") return;
    followAddress(app, { takeFocus: false });
    live.adjust();
  }

  addEventListener("hashchange", () => {
    if (location.hash.startsWith("#ticket=")) enter();
    else if (app.access === "granted") followAddress(app, { takeFocus: true });
  });
  addEventListener("click", (event) => {
    const isHere = event.target.closest("a")?.href === location.href; // so the address will not change
    if (isHere && app.access === "granted") followAddress(app, { takeFocus: true });
  });
  addEventListener("click", ignoreSecondClick, { capture: true });
  addEventListener("storage", () => app.access === "needed" && recall("key") !== app.api.key && enter());
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input, textarea, select")) return;
    event.preventDefault();
    document.querySelector("#search")?.focus();
  });
  document.addEventListener("visibilitychange", () => live.adjust());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => app.draw());
  keepTime(app);
  app.draw();
  enter();
}

start();
