// Words the bridge's own sentences again, by their codes. The bridge sends the English template of each.

import { literally } from "./marking.js";

const VALUE = /\{(\w+)\}/g;
const LONGEST = 1000; // of a value

/** Such a code is part of who decided a request. Its words are too common to look for anywhere else. */
function isName(code) {
  return code.startsWith("by_");
}

export class Sentences {
  #patterns;

  constructor(templates = {}, agents = []) {
    const group = (name) => `(?<${name}>${name === "agent" ? agents.join("|") : `.{0,${LONGEST}}?`})`;
    const source = (template) =>
      template
        .split(VALUE)
        .map((piece, position, pieces) => (position % 2 ? (pieces.indexOf(piece) < position ? `\\k<${piece}>` : group(piece)) : literally(piece)))
        .join("");
    const ending = (template) => (/\}[.:]$/.test(template) ? "(?!\\S)" : ""); // not at a dot or colon inside a path
    const pattern = (code, template) => new RegExp(source(template) + (isName(code) ? "(?=$|, )" : ending(template)), "g");
    this.#patterns = new Map(Object.entries(templates).map(([code, template]) => [code, pattern(code, template)]));
  }

  /** `text`, with each sentence that `wordings` has a template for. All else, such as an agent's words, stays. */
  reword(text, wordings, { asName = false } = {}) {
    const value = (values, name) => (name === "who" ? this.reword(values.who, wordings, { asName: true }) : values[name]);
    let reworded = text;
    for (const [code, pattern] of this.#patterns) {
      if (!Object.hasOwn(wordings, code) || isName(code) !== asName) continue;
      const filled = (...found) => wordings[code].replace(VALUE, (_, name) => value(found.at(-1), name));
      reworded = reworded.replace(pattern, filled);
    }
    return reworded;
  }

  has(text, code) {
    return this.#patterns.has(code) && text.search(this.#patterns.get(code)) >= 0;
  }
}
