// Marks the words of a search in a view, even where a word runs across elements, as in "data**base**".

import { h } from "./dom.js";

const WITHIN_A_LINE = new Set(["a", "code", "em", "s", "strong"]);
const MOST = 500; // in one text

/** A pattern's source that matches just `text`. */
function literally(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

export function wordsPattern(text) {
  const longestFirst = text.split(/\s+/).sort((one, other) => other.length - one.length);
  return new RegExp(longestFirst.map(literally).join("|"), "giu");
}

export function holds(view, pattern) {
  return textOf(view).search(pattern) >= 0;
}

/** With no pattern, the view as it is. */
export function marked(view, pattern) {
  const matches = pattern ? [...textOf(view).matchAll(pattern)].slice(0, MOST) : [];
  if (!matches.length) return view;
  let at = 0;
  return mapText(view, (text) => {
    const start = at;
    const pieces = [];
    let done = 0;
    at += text.length;
    for (const { index, 0: word } of matches) {
      if (index >= at || index + word.length <= start) continue;
      const [from, to] = [Math.max(index - start, 0), index + word.length - start];
      pieces.push(text.slice(done, from), h("mark", null, text.slice(from, to)));
      done = to;
    }
    return [...pieces, text.slice(done)];
  });
}

function textOf(view) {
  const pieces = [];
  mapText(view, (text) => pieces.push(text));
  return pieces.join("");
}

/** The view with each text replaced by `change(text)`, in order. It is also told of a line break before each block. */
function mapText(view, change) {
  if (Array.isArray(view)) return view.map((child) => mapText(child, change));
  if (typeof view === "string") return change(view);
  if (!view?.tag) return view;
  if (!WITHIN_A_LINE.has(view.tag)) change("\n");
  return { ...view, children: mapText(view.children, change) };
}
