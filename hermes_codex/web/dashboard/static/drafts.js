// What has been typed and not yet sent. It outlasts a reload.

import { IN_TAB, recall, remember } from "./storage.js";

/** A draft keeps its id until it is accepted, so sending it twice runs it once, even across a reload. */
export class Draft {
  busy = false;
  problem = "";
  #name;

  constructor(key) {
    this.#name = `draft.${key}`;
    this.fields = JSON.parse(recall(this.#name, IN_TAB) || "null") ?? blank();
  }

  static of(app, key) {
    if (!app.drafts.has(key)) app.drafts.set(key, new Draft(key));
    return app.drafts.get(key);
  }

  set(name, value) {
    this.fields[name] = value;
    remember(this.#name, JSON.stringify(this.fields), IN_TAB);
  }

  /** Begin the next one, with whatever was typed after `sent`. */
  accepted(sent) {
    const { text } = this.fields;
    this.fields = blank();
    this.set("text", text.startsWith(sent) ? text.slice(sent.length) : text);
  }
}

function blank() {
  return { text: "", message_id: crypto.randomUUID() };
}
