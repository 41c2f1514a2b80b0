// Everything that the page knows, and the one way to redraw it.

import { Api, ApiError } from "./api.js";
import { patch } from "./dom.js";
import { en } from "./en.js";
import { Formats } from "./format.js";
import { partsOf, reword } from "./sentences.js";
import { recall, remember } from "./storage.js";
import { zh } from "./zh.js";

const TOAST_MS = 5000;

export const NO_FILTERS = Object.freeze({
  state: "",
  direction: "",
  workspace: "",
  from: "",
  to: "",
  gone: false,
  noise: false,
});

/** Something that the page itself will not do. Its message is in the page's language. */
export class PageRefusal extends Error {}

export class App {
  access = "unknown"; // then "granted" or "needed"
  signInProblem = "";
  connection = "connecting"; // "live" or "lost"
  route = { name: "overview" };
  status = null; // the bridge's settings and warnings
  choices = null;
  overview = null;
  reloadOverview = null;
  needs = null; // what waits for a person
  reloadNeeds = null;
  usage = null;
  usageRows = 10; // of conversations
  reloadUsage = null;
  discarded = null; // the copies that can be restored, once they have been asked for
  lastDecided = null; // a request's id, and when
  isChanging = false; // a verb such as keep is under way
  active = new Map(); // unfinished calls, by id
  list = null;
  filters = NO_FILTERS;
  query = "";
  search = null;
  selection = null; // conversation keys, while the user is selecting
  conversation = null;
  drafts = new Map(); // by conversation key
  unfolded = new Set();
  chartRange = "days";
  dialog = null;
  toast = null;
  spoken = ""; // for screen readers only
  theme = recall("theme");
  notify = Boolean(recall("notify")) && globalThis.Notification?.permission === "granted";

  #root;
  #view;
  #afterDraw = null;

  constructor(root, view) {
    this.#root = root;
    this.#view = view;
    this.api = new Api(() => this.update({ access: "needed", dialog: null }));
    this.#speak(recall("language") || navigator.languages.find((tag) => /^(en|zh)\b/.test(tag)) || "en");
  }

  update(changes) {
    Object.assign(this, changes);
    this.draw();
  }

  /** Changes are collected and drawn once. `then` runs when they are on the page. */
  draw(then) {
    if (!this.#afterDraw) {
      this.#afterDraw = [];
      requestAnimationFrame(() => this.#paint());
    }
    if (then) this.#afterDraw.push(then);
  }

  toggle(fold) {
    if (!this.unfolded.delete(fold)) this.unfolded.add(fold);
    this.draw();
  }

  switchLanguage() {
    this.#speak(this.t === zh ? "en" : "zh");
    remember("language", this.t.tag);
    this.draw();
  }

  get isDark() {
    return this.theme ? this.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  }

  switchTheme() {
    const wanted = !this.isDark;
    this.theme = ""; // a choice that agrees with the system goes back to following it
    if (this.isDark !== wanted) this.theme = wanted ? "dark" : "light";
    remember("theme", this.theme);
    this.draw();
  }

  say(text) {
    const toast = (this.toast = { text });
    setTimeout(() => this.toast === toast && this.update({ toast: null }), TOAST_MS);
    this.draw();
  }

  /** Return `holder[key]`, with the bridge's own sentences in the page's words. `wordings` go before the usual ones. */
  word(holder, key, wordings = {}) {
    return reword(holder, key, { ...this.t.sentences, ...this.t.onPage, ...wordings });
  }

  wordEach(texts, wordings) {
    return texts.map((_, place) => this.word(texts, place, wordings));
  }

  /** Words for a failed request. Anything else is a fault of the page, and goes on to the console. */
  explain(error, wordings) {
    if (error instanceof PageRefusal) return error.message;
    if (!(error instanceof ApiError)) throw error;
    if (error.isOutdated) return this.t.questionIsOpen;
    if (error.mayHaveArrived) return this.t.mayHaveArrived;
    if (!error.status) return this.t.unreachable;
    const isOurs = partsOf(error, "message").some((part) => part.code);
    return isOurs ? this.word(error, "message", wordings) : this.t.unworded(error.message);
  }

  /** For work that no form is waiting on. A lost connection and a refused key already show. */
  async quietly(work) {
    try {
      await work();
    } catch (error) {
      const problem = this.explain(error);
      if (error.status && error.status !== 401) this.say(problem);
    }
    this.draw();
  }

  #speak(tag) {
    this.t = tag.startsWith("zh") ? zh : en;
    const regional = navigator.languages.find((wanted) => wanted.startsWith(this.t.tag.slice(0, 2)));
    this.format = new Formats(this.t === en ? (regional ?? "en") : zh.tag, this.t);
  }

  #paint() {
    const waiting = this.#afterDraw;
    this.#afterDraw = null;
    document.documentElement.lang = this.t.tag;
    document.documentElement.dataset.theme = this.theme;
    patch(this.#root, this.#view(this));
    for (const then of waiting) then();
  }
}
