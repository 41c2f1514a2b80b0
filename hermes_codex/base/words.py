"""Text that knows which of its parts are the bridge's own sentences. A keeper loads this, so it imports little.

`Words` is a string, in English, so every edge can print it. `+` and the functions here keep its notes. Any other
string operation gives plain text, which counts as somebody else's words and is never worded again.
"""

from __future__ import annotations

import itertools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

WORDED = "worded"  # the key under which a JSON object has the parts of its texts


class Note(str):
    """One of the bridge's sentences: its English, its code, and the fields that were filled in."""

    code: str
    fields: dict[str, str]

    @classmethod
    def of(cls, text: str, code: str, fields: dict[str, str]) -> Note:
        note = cls(text)
        note.code, note.fields = code, fields
        return note


class Words(str):
    """A text made of notes and verbatim parts. Make one with `say`, `+` or `join`."""

    parts: tuple[str, ...]

    def __add__(self, other: str) -> str:
        return join("", [self, other])

    def __radd__(self, other: str) -> str:
        return join("", [other, self])

    def __str__(self) -> str:
        return self  # so that `str(error)` keeps the notes of an error's message


def parts_of(text: str) -> tuple[str, ...]:
    return text.parts if isinstance(text, Words) else (text,)


def join(separator: str, texts: Iterable[str]) -> str:
    """Join those of the texts that are not empty, and keep their notes."""
    pieces = [piece for text in texts if text for piece in (separator, *parts_of(text))][1:]
    if not any(isinstance(piece, Note) for piece in pieces):
        return "".join(pieces)
    runs = itertools.groupby(filter(None, pieces), lambda piece: isinstance(piece, Note))
    words = Words("".join(pieces))
    words.parts = tuple(part for are_notes, run in runs for part in (run if are_notes else ["".join(run)]))
    return words


def spaced(*texts: str) -> str:
    return join(" ", texts)


def stacked(*texts: str) -> str:
    return join("\n", texts)


def has_note(text: str, code: str) -> bool:
    """Return True if the bridge said the sentence with this code in `text`, even inside a field."""
    notes = (part for part in parts_of(text) if isinstance(part, Note))
    return any(note.code == code or any(has_note(one, code) for one in note.fields.values()) for note in notes)


def with_notes_of(source: str, text: str) -> str:
    """Return `text`, which was made from `source`, with the notes that it still opens with."""
    if not isinstance(source, Words):
        return text
    kept, end = [], 0
    for part in source.parts:
        if not text.startswith(part, end):
            break
        kept.append(part)
        end += len(part)
    return join("", [*kept, text[end:]])


def edited(text: str, change: Callable[[str], str]) -> str:
    """Return `change(text)`. A note that it alters turns verbatim, so no field keeps what was taken out."""
    if not isinstance(text, Words):
        return change(text)
    parts = (part if (changed := change(part)) == part else changed for part in text.parts)
    return with_notes_of(join("", parts), change("".join(text.parts)))


def with_parts(value: dict[str, Any]) -> dict[str, Any]:
    """Return a JSON object with the parts of all its texts that have notes, in a tree of the same shape beside them."""
    return value | {WORDED: tree} if (tree := _tree_of(value)) else value


def from_parts(value: Any) -> Any:
    """Return what `with_parts` was given. Parts that are damaged, or do not spell their text, are passed over."""
    if not (isinstance(value, dict) and WORDED in value):
        return value
    plain = {name: inner for name, inner in value.items() if name != WORDED}
    try:
        return _restored(plain, value[WORDED])
    except (TypeError, KeyError, AttributeError, RecursionError):
        return plain


def _tree_of(value: object) -> Any:
    if isinstance(value, Words):
        return [
            with_parts({"code": part.code, "text": part, "fields": part.fields}) if isinstance(part, Note) else part
            for part in value.parts
        ]
    if isinstance(value, (dict, list, tuple)):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {str(key): tree for key, one in items if type(one) is not str and (tree := _tree_of(one))}
    return None


def _restored(value: Any, tree: Any) -> Any:
    if isinstance(tree, list):
        words = join("", (one if isinstance(one, str) else _note_in(from_parts(one)) for one in tree))
        return words if words == value else value
    if isinstance(value, list):
        return [_restored(one, tree[str(place)]) if str(place) in tree else one for place, one in enumerate(value)]
    return {key: _restored(one, tree[key]) if key in tree else one for key, one in value.items()}


def _note_in(part: Any) -> Note:
    return Note.of(part["text"], str(part["code"]), {name: str(one) for name, one in part["fields"].items()})
