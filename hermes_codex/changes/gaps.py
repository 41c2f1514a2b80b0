"""The places that a look at a folder did not see, and the phrases that say why."""

from __future__ import annotations

from collections.abc import Mapping

from hermes_codex.base.text import one_line, printable
from hermes_codex.base.words import join
from hermes_codex.core.sentences import say
from hermes_codex.worktree.paths import parents, shown

Gaps = dict[str, str]  # a file or folder, and one of the reasons below

# These two are left out on purpose, so no receipt mentions them.
LEFT_OUT, REBUILDABLE = "left_out", "rebuildable"
PAST_LIMIT, UNREADABLE, OUTSIDE = "gap_past_limit", "gap_unreadable", "gap_outside"
ONLY_LISTED, UNCOMPARED, PATCHED_OUTPUT = "gap_only_listed", "gap_uncompared", "gap_rebuildable"
_NAMED = 3


def gap_over(path: str, gaps: Mapping[str, str]) -> str:
    """Return why the file `path` could not be seen, or "" if it could."""
    if gaps.get(path) == LEFT_OUT:
        return LEFT_OUT
    return next((gaps[folder] for folder in parents(path) if folder in gaps), "") if gaps else ""


def describe_gaps(gaps: Mapping[str, str]) -> str:
    """Return a short phrase for each kind of gap, with its first few names."""
    places: dict[str, list[str]] = {}
    for path, reason in sorted(gaps.items()):
        if reason not in (LEFT_OUT, REBUILDABLE) and not (path and gap_over(path, gaps) == reason):
            places.setdefault(reason, []).append(path)
    phrases = []
    for reason, paths in places.items():
        names = ", ".join(printable(one_line(shown(path or "."), 80)) for path in paths[:_NAMED])
        more = say("and_more", number=f"{len(paths) - _NAMED:,}") if len(paths) > _NAMED else ""
        phrases.append(say(reason) + f" ({names}" + more + ")")
    return join("; ", phrases)
