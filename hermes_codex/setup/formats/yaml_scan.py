"""Splits YAML text into its entries and their comments. It finds where each value ends, and reads none."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

Place = tuple[str, ...]  # the keys and list items that lead to an entry

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'"""
_MARK = re.compile(r"([-?:])(?:[ \t]+|$)")
_KEY = re.compile(rf"""({_QUOTED}|[^\s"'\[{{#|>](?:(?!\s#).)*?)[ \t]*:(?:[ \t]+|$)""")
_ANCHORS_AND_TAGS = re.compile(r"(?:[&!]\S*[ \t]*)*")
_DOCUMENT_MARK = re.compile(r"(?:---|\.\.\.)(?:\s|$)|%")
_COMMENT = re.compile(r"(?:^|[ \t]+)#.*")
_BARE_IN_BRACKETS = r"""[^\s"'#,:\[\]{}](?:[^\n#,:\[\]{}]|(?<!\s)#|:(?=[^\s,\[\]{}]))*"""
_IN_BRACKETS = re.compile(rf"(?P<comment>#[^\n]*)|{_QUOTED}|{_BARE_IN_BRACKETS}|.", re.DOTALL)


@dataclass
class YamlEntry:
    """A key or a list item with its own value. What is indented under it is in later entries."""

    place: Place
    lines: list[str]  # without comments
    above: list[str] = field(default_factory=list)  # lines of comment, those from inside brackets too, and blank ones
    beside: str = ""  # the comment that ends its line, with the space before it
    is_block: bool = False  # its value is text after | or >, which takes in each line that is indented as far

    @property
    def indent(self) -> int:
        return indent_of(self.lines[0])


@dataclass
class _Parent:
    column: int
    name: str
    is_item: bool
    items: int = 0


def scan(text: str) -> tuple[list[YamlEntry], list[str]]:
    """Return the entries, and the comment lines after the last."""
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    lines = lines if lines[-1] else lines[:-1]
    entries: list[YamlEntry] = []
    parents, above, number = [_Parent(-1, "", False)], [], 0
    while number < len(lines):
        if not lines[number].strip() or lines[number].lstrip().startswith("#"):
            above.append(lines[number])
            number += 1
        else:
            entries.append(entry := _read_entry(lines[number:], parents))
            entry.above, above = above + entry.above, []
            number += len(entry.lines)
    return entries, above


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _read_entry(lines: list[str], parents: list[_Parent]) -> YamlEntry:
    """Read the entry that opens `lines`. `parents` are the entries that are still open, and it joins them."""
    first = lines[0]
    if _DOCUMENT_MARK.match(first):
        code, comment = _without_comment(first, 0)
        return YamlEntry((code,), [code], beside=comment)
    start = _read_names(first, parents)
    if properties := _ANCHORS_AND_TAGS.match(first, start):
        start = properties.end()
    entry = YamlEntry(tuple(parent.name for parent in parents[1:]), [])
    if first.startswith(('"', "'", "[", "{"), start):
        _read_enclosed(entry, "\n".join(lines), start)
        return entry
    code, entry.beside = _without_comment(first, start)
    entry.lines, entry.is_block = [code], first.startswith(("|", ">"), start)
    if entry.is_block:
        entry.lines += _block_text(lines[1:], code[start:], parents[-1].column)
    elif code[start:]:
        entry.lines += _bare_text(lines[1:], parents[-1].column)
        if len(entry.lines) > 1:
            entry.lines[-1], entry.beside = _without_comment(entry.lines[-1], 0)
    return entry


def _read_names(line: str, parents: list[_Parent]) -> int:
    """Open the list items and the key that begin a line. Return the column at which its value starts."""
    column = indent_of(line)
    while mark := _MARK.match(line, column):
        # A list may be indented no further than its key.
        while parents[-1].column > column or (parents[-1].column == column and parents[-1].is_item):
            parents.pop()
        parents[-1].items += 1
        rest = _without_comment(line, mark.end())[0][mark.end() :]
        # A word is known by its text, since a list of them may be sorted or added to.
        is_word = rest and not (_KEY.match(rest) or _MARK.match(rest))
        parents.append(_Parent(column, f"- {_unquoted(rest)}" if is_word else f"#{parents[-1].items}", True))
        column = mark.end()
    if key := _KEY.match(line, column):
        while parents[-1].column >= column:
            parents.pop()
        parents.append(_Parent(column, _unquoted(key[1]), False))
        return key.end()
    return column


def _read_enclosed(entry: YamlEntry, text: str, start: int) -> None:
    """Read a value in quotes or brackets, which may span lines."""
    code, depth, end = text[:start], 0, start
    for token in _IN_BRACKETS.finditer(text, start):
        end = token.end()
        if token["comment"]:
            entry.above.append(" " * indent_of(text) + token[0])
            code = code.rstrip(" \t")
        else:
            code += token[0]
            depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(token[0], 0)
        if not depth:
            break
    rest, entry.beside = _without_comment(text[end:].partition("\n")[0], 0)
    entry.lines = (code + rest).split("\n")


def _block_text(lines: list[str], header: str, parent_column: int) -> list[str]:
    if stated := re.search(r"\d", header):
        indent = parent_column + int(stated[0])
    else:
        indent = max(next((indent_of(line) for line in lines if line.strip()), 0), parent_column + 1)
    end = next((number for number, line in enumerate(lines) if line.strip() and indent_of(line) < indent), len(lines))
    while end and "+" not in header and not lines[end - 1].strip():
        end -= 1
    return lines[:end]


def _bare_text(lines: list[str], parent_column: int) -> list[str]:
    """Return the further lines of a value that has no quotes."""
    end = 0
    for number, line in enumerate(lines, 1):
        if line.strip():
            if indent_of(line) <= parent_column or line.lstrip().startswith("#"):
                break
            end = number
    return lines[:end]


def _without_comment(line: str, start: int) -> tuple[str, str]:
    """Return the line up to a comment at or after `start`, and that comment."""
    found = _COMMENT.search(line, len(line[:start].rstrip()))
    return (line[: found.start()], found[0]) if found else (line, "")


def _unquoted(word: str) -> str:
    return word.strip().strip("\"'")
