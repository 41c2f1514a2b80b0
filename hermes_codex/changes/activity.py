"""When an agent could have been writing, and what it said that it would touch."""

from __future__ import annotations

import bisect
import functools
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hermes_codex.worktree.paths import name_of

Stretch = tuple[float, float]  # from when to when, in seconds since 1970
_CLOCK_LAG = 0.02  # files are stamped by a clock that ticks more slowly than the agent's
_BRIEF_SECONDS = 3.0  # in a longer command, a person may well save even a file that it names
_WORD = re.compile(r"[\w.@+~/-]+")


class Deed(NamedTuple):
    """One command or edit of the agent's."""

    start: float
    end: float
    command: str  # empty for an edit, or the use of another tool


class Stretches:
    """A set of moments."""

    def __init__(self, stretches: Iterable[Stretch]) -> None:
        self._merged: list[Stretch] = []
        for start, end in sorted(stretches):
            if self._merged and start - _CLOCK_LAG <= self._merged[-1][1]:
                self._merged[-1] = self._merged[-1][0], max(end, self._merged[-1][1])
            else:
                self._merged.append((start - _CLOCK_LAG, end))

    def meets(self, start: float, end: float) -> bool:
        before = bisect.bisect_right(self._merged, (end, math.inf))
        return before > 0 and self._merged[before - 1][1] >= start

    def seconds_outside(self, start: float, end: float) -> float:
        return end - start - sum(max(min(end, last) - max(start, first), 0) for first, last in self._merged)


@dataclass(frozen=True)
class RunActivity:
    """What is known of a run's commands and edits."""

    busy: Sequence[Stretch] = ()  # one of them was running
    unsure: Sequence[Stretch] = ()  # a process that one of them left behind may have been
    approved: Sequence[Stretch] = ()  # a command that a person had approved was running
    patched: Collection[str] = ()  # the absolute paths of the files that it edited with its own tool
    commands: Sequence[str] = ()
    barred: Collection[str] = ()  # the absolute paths of folders in which its sandbox let it write nothing
    failures: Sequence[str] = ()  # what its commands printed when they failed
    deeds: Sequence[Deed] = ()  # those that its own output showed, which may lack a subagent's
    is_alone: bool = False  # nobody else works in the folder, so all that changed is the run's

    @functools.cached_property
    def active(self) -> Stretches:
        return Stretches([(-math.inf, math.inf)] if self.is_alone else [*self.busy, *self.unsure])

    @functools.cached_property
    def _brief(self) -> Stretches:
        return Stretches((start, end) for start, end in self.busy if end - start <= _BRIEF_SECONDS)

    @functools.cached_property
    def let_out(self) -> Stretches:
        return Stretches(self.approved)

    def says(self, text: str) -> bool:
        """Return True if a command has this text."""
        return any(text in command for command in self.commands)

    def names(self, path: str) -> bool:
        """Return True if a command has the name of this file or folder, in whatever folder."""
        return any(name_of(path) in word.split("/") for word in _spellings(self.commands, path))

    def explains(self, paths: Sequence[str], when: Stretch, *, is_patched: bool) -> bool:
        """Return True if a brief command at that time names one of `paths`, or an edit then may be their patch."""
        if not self._brief.meets(*when):
            return False
        then = [one.command for one in self.deeds if one.start - _CLOCK_LAG <= when[1] and when[0] <= one.end]
        is_named = any(_leads_to(word, path) for path in paths for word in _spellings(then or self.commands, path))
        return is_named or (is_patched and (not then or "" in then))


def _spellings(commands: Iterable[str], path: str) -> Iterator[str]:
    """Yield the words of the commands that have the last part of `path`. A name of several words is given whole."""
    name = name_of(path)
    for command in (one for one in commands if name in one):
        words = _WORD.findall(command.replace("\\", "/")) if _WORD.fullmatch(name) else [name]
        yield from (word for word in words if name in word)


def _leads_to(word: str, path: str) -> bool:
    """Return True if `word` may be `path`, as seen from some folder."""
    word, path = "/" + "/".join(part for part in word.split("/") if part.strip(".")), f"/{path}"
    return path.endswith(word) or word.endswith(path)
