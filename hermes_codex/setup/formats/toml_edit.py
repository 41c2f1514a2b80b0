"""Changes one value in TOML text, however its table is spelled, and keeps every other byte."""

from __future__ import annotations

import json
import re

from hermes_codex.setup.formats.toml_scan import Key, Pair, Table, scan


def literal(value: object) -> str:
    """Return a value as TOML. For text, numbers and lists of them, JSON's spelling is TOML's too."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def find(text: str, path: Key) -> Pair | None:
    return next((pair for table in scan(text) for pair in table.pairs if pair.path == path), None)


def value_at(text: str, path: Key) -> object:
    return pair.value if (pair := find(text, path)) else None


def spelling_at(text: str, path: Key) -> str:
    return text[pair.value_start : pair.end] if (pair := find(text, path)) else ""


def put(text: str, path: Key, spelling: str) -> str:
    """Return the text with the value at `path` set to `spelling`. The names in `path` must need no quotes."""
    if pair := find(text, path):
        return text[: pair.value_start] + spelling + text[pair.end :]
    parent, newline = path[:-1], "\r\n" if "\r\n" in text else "\n"
    table = max((table for table in scan(text) if _within(parent, table.path)), key=lambda table: len(table.path))
    line = f"{'.'.join(path[len(table.path) :])} = {spelling}"
    if table.inline:
        return _insert(text, table.pairs[-1].end, f", {line}") if table.pairs else _insert(text, table.end, line)
    ends = [table.end] if table.path == parent else []
    ends += [pair.end for pair in table.pairs if _within(pair.path, parent)]
    if ends:
        return _insert(text, _line_end(text, ends[-1]), newline + line)
    section = f"[{'.'.join(parent)}]{newline}{path[-1]} = {spelling}"
    if not text.strip("\ufeff"):
        return text + section + newline
    return _insert(text, len(text.removesuffix("\n").removesuffix("\r")), newline * 2 + section)


def remove(text: str, path: Key) -> str:
    """Return the text without the value or table at `path`, and without all that is under it."""
    while pair := next((pair for table in scan(text) for pair in table.pairs if _within(pair.path, path)), None):
        text = _without_item(text, pair) if pair.inline else _without_line(text, pair, breaks=1)
    for table in reversed(scan(text)):
        if _within(table.path, path):
            text = _without_line(text, table, breaks=2)
    return text


def holds_values(text: str, path: Key) -> bool:
    return any(_within(pair.path[:-1], path) for table in scan(text) for pair in table.pairs)


def _within(path: Key, ancestor: Key) -> bool:
    return path[: len(ancestor)] == ancestor


def _insert(text: str, position: int, addition: str) -> str:
    return text[:position] + addition + text[position:]


def _line_end(text: str, position: int) -> int:
    return position + len(re.split(r"\r?\n", text[position:], maxsplit=1)[0])


def _without_line(text: str, line: Pair | Table, breaks: int) -> str:
    """Return the text without a line and the line breaks before it, which is where `put` adds them."""
    before, after = text[: line.start].rstrip(" \t"), text[_line_end(text, line.end) :]
    if not before.strip("\ufeff"):
        return before + after.removeprefix("\r").removeprefix("\n")
    return re.sub(rf"(\r?\n){{1,{breaks}}}\Z", "", before) + after


def _without_item(text: str, pair: Pair) -> str:
    before, after = text[: pair.start], text[pair.end :]
    if comma := re.search(r",[ \t]*\Z", before):
        return before[: comma.start()] + after
    return before + re.sub(r"\A\s*,[ \t]*", "", after)
