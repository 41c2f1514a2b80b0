"""Turns text into what the dashboard shows of it. The rules for Markdown follow those of the page's markdown.js."""

from __future__ import annotations

import re
from collections.abc import Iterator

from hermes_codex.base.words import edited
from hermes_codex.core.task import Task

# A terminal's codes, even if cut short: colours and moves, titles and links, and the two-character kind.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]?|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)")
_FENCE = re.compile(r" *(?:`{3,}(?=[^`]*$)|~{3,})")
_LINE_MARKERS = re.compile(r"^(?: *(?:#{1,6} +|> ?|(?:[-*+]|\d{1,9}[.)]) +(?:\[[ xX]\] )?)){1,8}")
# Every repeat is bounded, so that a megabyte of stray asterisks costs no more than prose.
_INLINE = re.compile(
    r"(?P<path>[A-Za-z]:(?:\\[^\s\\]{0,100}){0,20}\\[`*[\]|~<>#])"  # in a Windows path, a backslash is no escape
    r"|\\(?P<escaped>[`*[\]|~<>#])"
    r"|(?P<ticks>`{1,3})(?P<code>[^`].{0,1000}?)(?P=ticks)(?!`)"
    r"|!?\[`?(?P<label>[^[\]]{1,300}?)`?\]\(https?://(?:[^\s()]|\([^\s()]{0,200}\)){1,2000}\)"
    r"|(?<![\w\]])!?\[`?(?P<file>[^[\]]{1,300}?)`?\]\((?=[^()]{0,500}[./\\])(?:<[^<>]{1,500}>|[^\s()]{1,500})\)"
    r"|(?P<address>https?://[!#-&(-;=?-_a-z~]{0,2000}[\w/=#-])"
    r"|\*{3}(?P<both>[^\s*][^*]{0,500})(?<!\s)\*{3}"
    r"|\*\*(?P<strong>[^\s*].{0,500}?)(?<!\s)\*\*"
    r"|(?<![\w*])\*(?P<em>[^\s*][^*]{0,300})(?<!\s)\*(?!\w)"
    r"|(?<!\w)_(?P<underscored>[^\s_][^_]{0,300})(?<!\s)_(?!\w)"
    r"|~~(?P<struck>[^\s~][^~]{0,300})~~",
    re.ASCII,
)
_NESTING = ("both", "strong", "em", "underscored", "struck")


def without_escapes(text: str) -> str:
    """Return `text` without the codes that colour or steer a terminal."""
    return edited(text, lambda part: _ESCAPE.sub("", part))


def unfinished_answer(task: Task) -> str:
    """Return what the agent had written of its answer when its task ended without one."""
    return "".join(event.text for event in task.events if event.kind == "draft") if task.is_final else ""


def without_markup(markdown: str) -> str:
    """Return the words that are left to read once `markdown` is rendered."""
    lines = fenced_lines(without_escapes(markdown))
    return "\n".join(line if within else _inline(_LINE_MARKERS.sub("", line)) for line, within in lines)


def fenced_lines(markdown: str) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether it is in a block of code. A block that is left open gets its closing line."""
    fence = ""
    for line in markdown.split("\n"):
        was_within, bare = bool(fence), line.strip()
        if not fence:
            fence = opening[0] if (opening := _FENCE.match(line)) else ""
        elif bare.startswith(fence.strip()) and not bare.strip(bare[0]):
            fence = ""
        yield line, was_within or bool(fence)
    if fence:
        yield fence, True


def _inline(line: str) -> str:
    return _INLINE.sub(_content, line)


def _content(found: re.Match[str]) -> str:
    content = found[found.lastgroup or 0]
    return _inline(content) if found.lastgroup in _NESTING else content
