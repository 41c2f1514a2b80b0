"""Matches a file against a rule that denies reading. Where agents or systems differ, it errs towards a match."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

_PIECE = re.compile(r"\*\*/|\*+|\[[^\]/]+\]|\{[^{}]*\}|.", re.DOTALL)


def is_within(path: Path, place: Path) -> bool:
    """Return True if `path` is `place` or inside it, whatever their case: macOS opens ".env" as ".ENV" too."""
    return os.path.join(path, "").casefold().startswith(os.path.join(place, "").casefold())


def fits(path: Path, pattern: Path) -> bool:
    """Return True if `path` matches a glob, in any case. A `*` crosses folders, and `[...]` is any character."""
    return bool(re.fullmatch(_regex(pattern.as_posix()), path.as_posix(), re.IGNORECASE | re.DOTALL))


def is_denied(path: Path, denials: Iterable[Path]) -> bool:
    """Return True if one of these paths or globs names `path`, or a folder above it."""
    return any(fits(path, denial) or fits(path, denial / "**") for denial in denials)


def _regex(glob: str) -> str:
    return "".join(map(_regex_of_piece, _PIECE.findall(glob)))


def _regex_of_piece(piece: str) -> str:
    if piece[0] in "*?":
        return {"**/": "(.*/)?", "?": "."}.get(piece, ".*")
    if len(piece) == 1:
        return re.escape(piece)
    choices = ["."] if piece[0] == "[" else map(_regex, piece[1:-1].split(","))
    return f"({'|'.join([*choices, re.escape(piece)])})"  # the brackets may be part of a folder's name
