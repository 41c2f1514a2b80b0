// One search: it goes back through the history on request, and takes in new calls as they come.

import { withQuery } from "./api.js";
import { wordsPattern } from "./marking.js";
import { coalesced } from "./paging.js";

/** The codes of the failures and concerns that the page shows in words that hold all of `text`. The bridge has only their English. */
function codesSaying(t, text) {
  const words = text.toLowerCase().split(/\s+/);
  const concerns = Object.entries(t.concerns).map(([name, wording]) => [`concern.${name}`, wording]);
  const wordings = [...[t.reasons, t.sentences, t.onPage].flatMap(Object.entries), ...concerns];
  const holdsAll = ([, wording]) => words.every((word) => wording.replace(/\{#?\w+\}/g, "\n").toLowerCase().includes(word));
  return wordings.filter(holdsAll).map(([code]) => code).join(" ");
}

export class Search {
  phase = "scanning"; // then "paused" or "done"
  hits = new Map(); // by the call's id, newest first
  scanned = 0;

  #app;
  #query;
  #stopper;
  #next = null; // where to go on from, towards the oldest
  #front = null; // the newest finished call that was searched, and the number of unfinished ones
  #isBehind = false;
  #reload;

  constructor(app, text, filters) {
    this.#app = app;
    this.#query = { ...filters, q: text, codes: codesSaying(app.t, text) };
    this.#reload = coalesced(app, () => this.#searchNewer());
    this.text = text;
    this.pattern = wordsPattern(text);
  }

  async goOn() {
    const stopper = (this.#stopper = new AbortController());
    const { scanned } = this;
    const isFirst = this.#next === null;
    let counted = isFirst ? scanned : 0;
    this.phase = "scanning";
    this.#app.draw();
    await this.#app.quietly(async () => {
      for await (const message of this.#messages({ before: this.#next }, stopper.signal)) {
        if (stopper.signal.aborted) return;
        this.scanned += message.scanned - counted;
        counted = message.scanned;
        this.#next = message.next ?? this.#next;
        if (isFirst) this.#front = message;
        if (message.type === "hit") this.hits.set(message.row.id, message);
        if (message.type === "done") this.phase = "done";
        this.#app.draw();
      }
    });
    if (this.#stopper !== stopper) return;
    if (this.phase === "scanning") this.phase = "paused";
    if (this.#isBehind) this.catchUp();
  }

  stop() {
    this.#stopper.abort();
  }

  /** Something has happened that may be a new hit. One scan runs at a time, so that no call is counted twice. */
  catchUp() {
    this.#isBehind = this.phase === "scanning";
    if (!this.#isBehind && this.#front && this.#app.search === this) this.#reload();
  }

  async #searchNewer() {
    const newer = new Map();
    let last;
    for await (last of this.#messages({ after: this.#front.newest })) {
      if (last.type === "hit") newer.set(last.row.id, last);
    }
    if (!last || last.type === "hit" || last.type === "progress") return; // it broke off, and the next one covers it
    if (last.type === "paused") [this.hits, this.scanned, this.#next, this.phase] = [new Map(), 0, last.next, "paused"];
    else this.scanned -= this.#front.unfinished;
    // A call that was unfinished, and so had no `next`, has just been searched again.
    const older = [...this.hits].filter(([id, hit]) => hit.next !== null && !newer.has(id));
    this.hits = new Map([...newer, ...older]);
    this.scanned += last.scanned;
    this.#front = last;
  }

  #messages(range, signal) {
    return this.#app.api.messages(withQuery("/ui/api/search", { ...this.#query, ...range }), signal);
  }
}
