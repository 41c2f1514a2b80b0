"""Undoes what a phone's keyboard or a chat's formatting does to a verb or an option line."""

from __future__ import annotations

import re

_BLANKS = " \t\r\n\ufeff\u200b\u200e\u200f\u2060\u00a0\u3000"
_WRAPPED = re.compile(r"(```\w*\s|[`*_\"'“‘「]+)(.*?)[`*_\"'”’」]+([.!。！]*)", re.DOTALL)
_SLASH = re.compile(r"(?:[-•]\s+)?(?:[/／∕⁄] ?|\\)([a-zA-Zａ-ｚＡ-Ｚ]+)")
_NARROW = {code + 0xFEE0: code for code in range(ord("A"), ord("z") + 1)}  # from the full-width letters
_LONGEST_WRAPPED = 2_000


def as_meant(text: str) -> str:
    """Return a text that opens with a slash word without its quotes or its odd slash. Any other is only stripped."""
    bare = inner = text.strip(_BLANKS)
    if len(bare) < _LONGEST_WRAPPED and (wrapped := _WRAPPED.fullmatch(bare)):
        inner = wrapped[2].strip(_BLANKS) + wrapped[3]
    return f"/{slash[1].translate(_NARROW)}{inner[slash.end() :]}" if (slash := _SLASH.match(inner)) else bare
