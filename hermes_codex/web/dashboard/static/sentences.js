// Words the bridge's own sentences again, by their codes. The bridge sends the English template of each.

import { literally } from "./marking.js";

const VALUE = /\{(\w+)\}/g;
const LONGEST = 1000; // of a value

export class Sentences {
  #patterns;

  constructor(templates = {}, agents = []) {
    const group = (name) => `(?<${name}>${name === "agent" ? agents.join("|") : `.{0,${LONGEST}}?`})`;
    const source = (template) =>
      template
        .split(VALUE)
        .map((piece, position) => (position % 2 ? group(piece) : literally(piece)))
        .join("");
    const ending = (template) => (/\}[.:]$/.test(template) ? "(?!\\S)" : ""); // not at a dot or colon inside a path
    const pattern = (template) => new RegExp(source(template) + ending(template), "g");
    this.#patterns = new Map(Object.entries(templates).map(([code, template]) => [code, pattern(template)]));
  }

  /** `text`, with each sentence that `wordings` has a template for. All else, such as an agent's words, stays. */
  reword(text, wordings) {
    let reworded = text;
    for (const [code, pattern] of this.#patterns) {
      if (!Object.hasOwn(wordings, code)) continue;
      reworded = reworded.replace(pattern, (...found) => wordings[code].replace(VALUE, (_, name) => found.at(-1)[name]));
    }
    return reworded;
  }

  has(text, code) {
    return this.#patterns.has(code) && text.search(this.#patterns.get(code)) >= 0;
  }
}
