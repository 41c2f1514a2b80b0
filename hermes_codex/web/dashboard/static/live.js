// The one stream of changes. While it is open, nothing else asks the bridge for news.

import { reloadChanges } from "./changes.js";
import { absorb } from "./conversation-data.js";
import { nameTab } from "./needs.js";
import { announceEnd, announceRemark, announceRequest } from "./notify.js";
import { coalesced } from "./paging.js";
import { followEnd } from "./scrolling.js";

const SILENCE_MS = 7000; // three missed heartbeats
const GLANCE_MS = 30_000; // for the count in the title of a hidden tab, which has no stream
const RETRY_MS = [100, 500, 1000, 2000];

export class Live {
  #stopper = null;

  constructor(app) {
    this.app = app;
    app.reloadOverview = coalesced(app, async () => (app.overview = await app.api.get("/ui/api/overview")));
    app.reloadUsage = coalesced(app, async () => (app.usage = await app.api.get(`/ui/api/usage?limit=${app.usageRows}`)));
    app.reloadNeeds = coalesced(app, async () => {
      app.needs = await app.api.get("/ui/api/needs");
      nameTab(app);
    });
    setInterval(() => app.access === "granted" && !this.#stopper && app.reloadNeeds(), GLANCE_MS);
  }

  /** A browser allows six connections to a server, so a hidden tab gives its own back unless it must notify. */
  adjust() {
    const wanted = this.app.access === "granted" && (!document.hidden || this.app.notify);
    if (wanted && !this.#stopper) this.#keepListening((this.#stopper = new AbortController()));
    if (!wanted && this.#stopper) {
      this.#stopper.abort();
      this.#stopper = null;
      this.app.update({ connection: "connecting" });
    }
  }

  async #keepListening({ signal }) {
    for (let failures = 0; !signal.aborted; failures += 1) {
      await this.app.quietly(() => this.#listen(signal));
      if (signal.aborted) return;
      if (this.app.connection === "live") failures = 0;
      this.app.update({ connection: "lost" });
      this.adjust();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS[failures] ?? RETRY_MS.at(-1)));
    }
  }

  async #listen(stopped) {
    const silence = new AbortController();
    const watch = () => setTimeout(() => silence.abort(), SILENCE_MS);
    let watchdog = watch();
    try {
      for await (const message of this.app.api.messages(
        "/ui/api/changes",
        AbortSignal.any([stopped, silence.signal]),
      )) {
        clearTimeout(watchdog);
        watchdog = watch();
        if (message?.type === "hello") this.#begin(message);
        else if (message?.type === "needs") reloadChanges(this.app);
        else if (message) this.#apply(message);
      }
    } finally {
      clearTimeout(watchdog);
      silence.abort();
    }
  }

  /** Anything may have happened since we last listened. */
  #begin({ active }) {
    const { app } = this;
    app.update({ connection: "live", active: new Map(active.map((call) => [call.id, call])) });
    app.quietly(async () => (app.status = await app.api.get("/status")));
    this.#reloadLists();
    app.reloadUsage();
    app.conversation?.reload();
    app.search?.catchUp();
  }

  #apply(message) {
    const { app } = this;
    const { call, type } = message;
    const view = app.conversation;
    const known = app.active.get(call?.id);
    const endsHere = view && (call ? (call.final || !known) && call.conversation === view.key : view.calls.has(message.id));
    if (view && call?.conversation === view.key && !view.newer) followEnd(app, call);
    if (view) absorb(view, message);
    if (endsHere || (type === "moved" && view?.missing && call.conversation === view.key)) view.reload();

    if (type === "deleted") this.#forget(message.id);
    else if (call.final) app.active.delete(call.id);
    else app.active.set(call.id, call);
    const hit = app.search?.hits.get(call?.id);
    if (hit) hit.row = call;
    if (type === "moved" || message.events?.some((event) => event.kind === "message")) app.search?.catchUp();
    if (type === "deleted" || known?.state !== call.state) this.#reloadLists();
    if (known?.request && known.request.id !== call.request?.id)
      app.lastDecided = { id: known.request.id, at: performance.now() };
    const asksAnew = call?.request && call.request.id !== known?.request?.id;
    const waitsAnew = call?.wait?.until !== known?.wait?.until || call?.wait?.since !== known?.wait?.since;
    const [remark, remarkBefore] = [call, known].map((one) => one?.remarks.findLast(({ open }) => open));
    const remarksAnew = remark && call.remarks.length !== known?.remarks.length;
    if (asksAnew || waitsAnew || remarksAnew || (remarkBefore && !remark)) app.reloadNeeds();
    if (remarksAnew) announceRemark(app, call, remark);
    if (type === "deleted" || call.final || waitsAnew) app.reloadUsage();
    if (asksAnew) announceRequest(app, call);
    if (call?.final && call.reason !== "answered") announceEnd(app, call);
    app.draw();
  }

  #forget(id) {
    const { list, search, selection } = this.app;
    search?.hits.delete(id);
    if (selection) list.groups &&= list.groups.filter((group) => group.latest.id !== id); // or it would be held
  }

  #reloadLists() {
    this.app.reloadOverview();
    this.app.reloadNeeds();
    this.app.list.reload();
  }
}
