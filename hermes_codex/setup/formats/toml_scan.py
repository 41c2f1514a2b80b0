"""Finds where each table and value lies in TOML text. It does not validate: Codex is the judge of that."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

Key = tuple[str, ...]

_IN_ARRAY = "\0"  # a step of a path that no key has
_GAP = re.compile(r"(?:[\s\ufeff]|#[^\n]*)*")
_GAP_OR_COMMA = re.compile(r"(?:[\s,]|#[^\n]*)*")
_ONE_LINE_STRING = r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
_STRING = re.compile(
    r'"""(?:[^"\\]|\\.|"{1,2}(?!"))*"{3,5}|' + r"'''(?:[^']|'{1,2}(?!'))*'{3,5}|" + _ONE_LINE_STRING, re.DOTALL
)
_NAME = re.compile(rf"[ \t]*([\w-]+|{_ONE_LINE_STRING})[ \t]*(\.?)")
_ATOM = re.compile(r"[\w.:+-]+(?: \d[\w.:+-]*)?")  # a date may have a space before its time
_ESCAPE = re.compile(r"\\(?:(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|\s+|(.))")
_ESCAPED = {"b": "\b", "t": "\t", "n": "\n", "f": "\f", "r": "\r", "e": "\x1b"}


@dataclass(frozen=True)
class Pair:
    path: Key
    start: int
    value_start: int
    end: int
    value: object  # text, a float, a list, a dict, or the spelling of anything else
    inline: bool


@dataclass(frozen=True)
class Table:
    path: Key
    start: int
    end: int  # of its header, or of its opening brace
    inline: bool = False
    pairs: list[Pair] = field(default_factory=list)


def scan(text: str) -> list[Table]:
    """Return the root table and every other one, in order. Raises ValueError, which names the line."""
    return _Scanner(text).document()


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._tables = [Table((), 0, 0)]

    def document(self) -> list[Table]:
        section = self._tables[0]
        while self._skip(_GAP):
            if self._text[self._at] == "[":
                start, is_array = self._at, self._take(r"\[\[?") == "[["
                path = self._key() + ((_IN_ARRAY,) if is_array else ())
                self._take(r"\]\]?")
                section = Table(path, start, self._at)
                self._tables.append(section)
            else:
                self._pair(section)
        return self._tables

    def _pair(self, table: Table) -> None:
        start, path = self._at, table.path + self._key()
        self._take(r"=[ \t]*")
        value_start, value = self._at, self._value(path)
        table.pairs.append(Pair(path, start, value_start, self._at, value, table.inline))

    def _key(self) -> Key:
        name, dot = self._match(_NAME).groups()
        return (_unquote(name), *(self._key() if dot else ()))

    def _value(self, path: Key) -> object:
        opening = self._text[self._at : self._at + 1]
        if opening == "[":
            self._at += 1
            items = []
            while self._goes_on("]"):
                items.append(self._value((*path, _IN_ARRAY)))
            return items
        if opening == "{":
            self._at += 1
            self._tables.append(table := Table(path, self._at - 1, self._at, inline=True))
            while self._goes_on("}"):
                self._pair(table)
            return {pair.path[len(path) :]: pair.value for pair in table.pairs}
        if opening in ("'", '"'):
            return _unquote(self._match(_STRING)[0])
        atom = self._match(_ATOM)[0]
        try:
            return float(atom)
        except ValueError:
            return atom

    def _goes_on(self, closing: str) -> bool:
        closed = self._skip(_GAP_OR_COMMA) and self._text[self._at] == closing
        self._at += closed
        return not closed

    def _skip(self, gap: re.Pattern[str]) -> bool:
        self._match(gap)
        return self._at < len(self._text)

    def _take(self, pattern: str) -> str:
        return self._match(re.compile(pattern))[0]

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if not (found := pattern.match(self._text, self._at)):
            line = self._text.count("\n", 0, self._at) + 1
            raise ValueError(f"line {line} is not TOML")
        self._at = found.end()
        return found


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    body = re.sub(r"\A\r?\n", "", token[3:-3]) if token.startswith(token[0] * 3) else token[1:-1]
    return body if token[0] == "'" else _ESCAPE.sub(_unescape, body)


def _unescape(found: re.Match[str]) -> str:
    code, letter = found.groups(default="")
    return chr(int(code[1:], 16)) if code else _ESCAPED.get(letter, letter)
