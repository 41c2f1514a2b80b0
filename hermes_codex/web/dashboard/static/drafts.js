// What has been typed and not yet sent. It outlasts a reload.

import { IN_TAB, recall, remember } from "./storage.js";

/** A draft gets its id when it is first sent, and keeps it until it is accepted. So sending it twice runs it once. */
export class Draft {
  busy = false;
  problem = "";
  files = []; // these do not outlast a reload
  #name;

  constructor(key) {
    this.#name = `draft.${key}`;
    this.fields = JSON.parse(recall(this.#name, IN_TAB) || "null") ?? { text: "" };
  }

  static of(app, key) {
    if (!app.drafts.has(key)) app.drafts.set(key, new Draft(key));
    return app.drafts.get(key);
  }

  set(name, value) {
    this.fields[name] = value;
    remember(this.#name, JSON.stringify(this.fields), IN_TAB);
  }

  message() {
    if (!this.fields.message_id) this.set("message_id", crypto.randomUUID());
    return { ...this.fields };
  }

  /** Begin the next one, with whatever was typed after `sent`. */
  accepted(sent) {
    const { text } = this.fields;
    Object.assign(this, { fields: {}, files: [] });
    this.set("text", text.startsWith(sent) ? text.slice(sent.length) : text);
  }
}
