"""The files that deserve a look, and the places that could not be seen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from hermes_codex.changes.disk import Version, parents, shown
from hermes_codex.core.sentences import say
from hermes_codex.text import one_line, printable

Gaps = dict[str, str]  # a file or folder, and one of the phrases below

PAST_LIMIT = say("gap_past_limit")
UNREADABLE = say("gap_unreadable")
NESTED = say("gap_nested")
UNMEASURED = say("gap_unmeasured")
ONLY_LISTED = say("gap_only_listed")
TOO_MANY = say("gap_too_many")
IGNORED = say("gap_ignored")
OUTSIDE = say("gap_outside")
GIT_OWN = say("gap_git_own")
UNCOMPARED = say("gap_uncompared")
_NAMED = 3


@dataclass
class Survey:
    paths: set[str] = field(default_factory=set)
    gaps: Gaps = field(default_factory=dict)
    indexed: dict[str, Version] = field(default_factory=dict)  # what git's index holds for some of the paths


def gap_over(path: str, gaps: Mapping[str, str]) -> str:
    """Why `path` could not be seen, or "" if it could."""
    return next((gaps[place] for place in (*parents(path), path) if place in gaps), "") if gaps else ""


def repositories_among(gaps: Mapping[str, str]) -> list[str]:
    """The places that a survey left out because they are repositories of their own."""
    return sorted(path for path, reason in gaps.items() if reason == NESTED)


def describe_gaps(gaps: Mapping[str, str]) -> list[str]:
    """A short phrase for each kind of gap, with its first few names."""
    places: dict[str, list[str]] = {}
    for path, reason in sorted(gaps.items()):
        if not path or gap_over(path.rpartition("/")[0], gaps) != reason:  # a folder speaks for what is in it
            places.setdefault(reason, []).append(path)
    phrases = []
    for reason, paths in places.items():
        names = ", ".join(printable(one_line(shown(path or "."), 80)) for path in paths[:_NAMED])
        more = f" and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else ""
        phrases.append(f"{reason} ({names}{more})")
    return phrases
