// The Markdown that agents write, as elements. HTML in it stays text, and only http links become links.

import { h } from "./dom.js";
import { copyButton } from "./parts.js";

const MAX_DEPTH = 8; // of quotes, lists and emphasis inside each other
const FENCE = /^( *)(`{3,}(?=[^`]*$)|~{3,})/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const RULE = /^ {0,3}(-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)([-*+]|\d{1,9}[.)]) +/;
const DIVIDER = /^(?=.*-)(?=.*\|)[ |:-]+$/;
// Every repeat is bounded, so that a megabyte of stray asterisks costs no more than prose.
const INLINE = new RegExp(
  [
    // In a Windows path, a backslash is no escape.
    /(?<![A-Za-z]:(?:\\[^\s\\]{0,100}){0,20})\\(?<escaped>[`*[\]|~<>#])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,1000}?)\k<ticks>(?!`)/,
    /!?\[(?<label>[^[\]\n]{1,300})\]\((?<target>https?:\/\/(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})\)/,
    /(?<![\w\]])!?\[`?(?<file>[^[\]\n]{1,300}?)`?\]\((?=[^()]{0,500}[./\\])(?<path><[^<>\n]{1,500}>|[^\s()]{1,500})\)/,
    /(?<address>https?:\/\/[!#-&(-;=?-_a-z~]{0,2000}[\w/=#-])/,
    /\*{3}(?<both>[^\s*][^*\n]{0,500})(?<!\s)\*{3}/,
    /\*\*(?<strong>[^\s*].{0,500}?)(?<!\s)\*\*/,
    /(?<![\w*])\*(?<em>[^\s*][^*\n]{0,300})(?<!\s)\*(?!\w)/,
    /(?<!\w)_(?<underscored>[^\s_][^_\n]{0,300})(?<!\s)_(?!\w)/,
    /~~(?<struck>[^\s~][^~\n]{0,300})~~/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

/** `isPart` says that the text was cut short, so that its last code block may be incomplete. */
export function markdown(app, text, isPart = false) {
  return h("div", { class: "prose" }, blocks({ app, isPart, depth: 0 }, text.split(/\r?\n/)));
}

function blocks(context, lines) {
  if (context.depth > MAX_DEPTH) return [h("p", null, lines.join("\n"))];
  const views = [];
  for (let at = 0; at < lines.length;) {
    if (!lines[at].trim()) at += 1;
    else {
      const [view, end] = (readerFor(lines, at) ?? paragraph)({ ...context, depth: context.depth + 1 }, lines, at);
      views.push(view);
      at = end;
    }
  }
  return views;
}

/** Each reader gives its view, and the line at which the next block may begin. */
function readerFor(lines, at) {
  const line = lines[at];
  if (FENCE.test(line)) return code;
  if (HEADING.test(line)) return heading;
  if (RULE.test(line)) return () => [h("hr"), at + 1];
  if (QUOTE.test(line)) return quote;
  if (ITEM.test(line)) return list;
  return line.includes("|") && DIVIDER.test(lines[at + 1] ?? "") ? table : null;
}

function until(lines, from, isEnd) {
  let at = from;
  while (at < lines.length && !isEnd(lines[at], at)) at += 1;
  return at;
}

function indentOf(line) {
  return line.length - line.trimStart().length;
}

function outdent(line, width) {
  return line.slice(Math.min(indentOf(line), width));
}

function paragraph(context, lines, at) {
  const end = until(lines, at + 1, (line, position) => !line.trim() || readerFor(lines, position));
  return [h("p", null, inline(lines.slice(at, end).join("\n"))), end];
}

function heading(context, lines, at) {
  const [, hashes, text] = HEADING.exec(lines[at]);
  return [h(`h${Math.min(Math.max(hashes.length + 1, 3), 6)}`, null, inline(text)), at + 1]; // below the page's own
}

function code({ app, isPart }, lines, at) {
  const [, indent, fence] = FENCE.exec(lines[at]);
  const end = until(lines, at + 1, (line) => line.trim().startsWith(fence) && /^(`+|~+)$/.test(line.trim()));
  const text = lines
    .slice(at + 1, end)
    .map((line) => outdent(line, indent.length))
    .join("\n");
  const isWhole = end < lines.length || !isPart;
  return [
    h(
      "div",
      { class: "code" },
      h("pre", null, h("code", null, text)),
      isWhole && copyButton(app, text, app.t.copyCode),
    ),
    end + 1,
  ];
}

function quote(context, lines, at) {
  const end = until(lines, at, (line) => !QUOTE.test(line));
  return [
    h(
      "blockquote",
      null,
      blocks(
        context,
        lines.slice(at, end).map((line) => line.replace(QUOTE, "")),
      ),
    ),
    end,
  ];
}

function list(context, lines, from) {
  const [, indent, first] = ITEM.exec(lines[from]);
  const isNumbered = (marker) => /\d/.test(marker);
  const items = [];
  let at = from;
  for (let item; (item = ITEM.exec(lines[at] ?? "")) && isNumbered(item[2]) === isNumbered(first);) {
    const width = item[0].length;
    const end = until(lines, at + 1, (line) => line.trim() && indentOf(line) < indent.length + 2);
    const opening = lines[at].slice(width).replace(/^\[([ xX])\] /, (_, mark) => (mark === " " ? "☐ " : "☑ "));
    const content = blocks(context, [opening, ...lines.slice(at + 1, end).map((line) => outdent(line, width))]);
    items.push(
      h(
        "li",
        isNumbered(first) ? { value: parseInt(item[2], 10) } : { class: /^[☐☑]/.test(opening) && "todo" },
        content,
      ),
    );
    at = end;
  }
  return [h(isNumbered(first) ? "ol" : "ul", null, items), at];
}

function table(context, lines, at) {
  const cells = (line) =>
    line
      .trim()
      .replace(/^\||(?<!\\)\|$/g, "")
      .split(/(?<!\\)\|/)
      .map((cell) => cell.trim().replaceAll("\\|", "|"));
  const alignments = cells(lines[at + 1]).map(
    (cell) => cell.endsWith(":") && (cell.startsWith(":") ? "centred" : "right"),
  );
  const row = (tag) => (line) =>
    h(
      "tr",
      null,
      cells(line).map((cell, column) => h(tag, { class: alignments[column] }, inline(cell))),
    );
  const end = until(lines, at + 2, (line) => !line.includes("|"));
  const view = h(
    "table",
    null,
    h("thead", null, row("th")(lines[at])),
    h("tbody", null, lines.slice(at + 2, end).map(row("td"))),
  );
  return [h("div", { class: "table", tabindex: 0 }, view), end];
}

function inline(text, depth = 0) {
  const views = [];
  let at = 0;
  for (const found of depth > MAX_DEPTH ? [] : text.matchAll(INLINE)) {
    views.push(text.slice(at, found.index), span(found.groups, depth + 1));
    at = found.index + found[0].length;
  }
  return [...views, text.slice(at)];
}

/** A browser cannot open a file of the bridge's machine. Its path is shown too, unless the label names the file. */
function fileName(label, path) {
  const isNamed = path.includes(label.replace(/:\d+$/, ""));
  return isNamed ? h("code", { title: path }, label) : [label, " ", h("code", null, path)];
}

function span({ escaped, code: literal, label, target, file, path, address, both, strong, em, underscored, struck }, depth) {
  if (escaped) return escaped;
  if (literal) return h("code", null, literal);
  if (file) return fileName(file, path.replace(/^<|>$/g, ""));
  if (both) return h("strong", null, h("em", null, inline(both, depth)));
  if (target || address) {
    const href = target ?? address;
    return h(
      "a",
      { href, title: href, target: "_blank", rel: "noopener noreferrer" },
      label?.replace(/^`(.*)`$/, "$1") ?? address,
    );
  }
  return h(strong ? "strong" : struck ? "s" : "em", null, inline(strong ?? struck ?? em ?? underscored, depth));
}
