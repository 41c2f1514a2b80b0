"""What a run did, as measured, and the few lines that tell the caller."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from hermes_codex.base.text import count, duration, one_line
from hermes_codex.core.asking import Decision
from hermes_codex.core.changes import Changes, FileChange, fair_share
from hermes_codex.core.checks import COULD_NOT_RUN, Check
from hermes_codex.core.confinement import Blocked, InForce
from hermes_codex.core.sentences import say

MAX_COMMANDS = 200
FILES_SHOWN, COMMANDS_SHOWN = 10, 3


@dataclass(frozen=True)
class Command:
    """One shell command of a run, and its exit code."""

    command: str
    exit_code: int | None = None  # None if it never finished


@dataclass(frozen=True)
class Receipt:
    """What the bridge measured of one run."""

    changes: Changes
    commands: tuple[Command, ...] = ()  # the last MAX_COMMANDS
    command_count: int = 0
    tokens: dict[str, int] = field(default_factory=dict)  # this turn's input, cached_input and output
    queued_seconds: float = 0.0
    run_seconds: float = 0.0
    denied: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()  # what else to know of the changes, such as whose they are
    in_force: InForce | None = None  # None if it could not be read back
    added: tuple[str, ...] = ()  # what the agent's own settings granted beyond the task's options
    blocked: tuple[Blocked, ...] = ()
    next_steps: str = ""  # what can be done with the changes
    model: str = ""  # as the agent named it
    decisions: tuple[Decision, ...] = ()  # on the agent's requests
    check: Check | None = None
    is_unchecked: bool = False  # it changed files, and has no verdict
    carried: tuple[str, ...] = ()  # the warnings of the work that it was built on
    conflicts: tuple[str, ...] = ()  # the files in which it left markers

    @property
    def total_tokens(self) -> int:
        return self.tokens.get("input", 0) + self.tokens.get("output", 0)

    @property
    def flaw(self) -> str:
        """Return what spoils the run besides its verdict: "conflicts", "blocked", "carried", or ""."""
        flaws = {"conflicts": self.conflicts, "blocked": self.blocked or self.denied, "carried": self.carried}
        return next((name for name, found in flaws.items() if found), "")

    def summary(self) -> str:
        cost = f"Queued {duration(self.queued_seconds)}, ran {duration(self.run_seconds)}"
        if self.tokens:
            cost += f"; tokens: {self.tokens.get('input', 0):,} in, {self.tokens.get('output', 0):,} out"
        middle = [*file_lines(self.changes), *self.caveats, *self._command_lines(), *self.added_lines()]
        opening = [*self.verdict_lines(), *self.blocked_lines(), *(one.line() for one in self.decisions)]
        return "\n".join([*opening, *middle, cost + ".", *filter(None, [self.next_steps])])

    def verdict_lines(self, *, with_output: bool = True) -> list[str]:
        """Return what opens the receipt: the check's verdict, or that there is none, and what else spoils it."""
        verdict = [self.check.headline()] if self.check else [say("not_checked")] if self.is_unchecked else []
        verdict += self.check.last_lines() if self.check and with_output else []
        conflicts = [say("conflicts_left", paths=", ".join(map(_quoted, self.conflicts)))] if self.conflicts else []
        return [*verdict, *conflicts, *self.carried]

    def blocked_lines(self) -> list[str]:
        """Return one line for each thing that was lacking, with what would supply it."""
        if not self.blocked:  # as release 1.0 stored them
            return [f"Permission denied: {one_line(what)}" for what in self.denied[:COMMANDS_SHOWN]]
        by_need = {one.need: [other for other in self.blocked if other.need is one.need] for one in self.blocked}
        return [alike[0].line(more=len(alike) - 1) for alike in by_need.values()]

    def added_lines(self) -> list[str]:
        return [f"The agent's own settings also allowed {' and '.join(self.added)}."] if self.added else []

    def _command_lines(self) -> list[str]:
        if not self.command_count:
            return []
        run = f"{count(self.command_count, 'command')} run"
        if self.check and self.check.verdict != COULD_NOT_RUN:  # what failed on the way says nothing of the outcome
            return [f"{run}."]
        trouble = [command for command in self.commands if command.exit_code != 0]
        last, has_all = f"the last {len(self.commands)}", self.command_count == len(self.commands)
        if not trouble:
            return [f"{run}, exit code 0." if has_all else f"{run}, {last} with exit code 0."]
        failed = f"{len(trouble):,}"
        lines = [f"{run}, {failed} without success:" if has_all else f"{run}; {failed} of {last} failed:"]
        for command in trouble[-COMMANDS_SHOWN:]:
            ending = "unfinished" if command.exit_code is None else f"exit {command.exit_code}"
            lines.append(f"- {ending}: {one_line(command.command, 100)}")
        return lines


def file_lines(changes: Changes) -> list[str]:
    """Say how many files changed, and the first few."""
    if changes.method == "none":
        return [f"File changes were not measured: {changes.unchecked}."]
    unchecked = [f"Not measured: {changes.unchecked}."] if changes.unchecked else []
    if not changes.total:
        scope = " among those measured" if unchecked else ""
        return [f"No files changed{scope}.", *unchecked]
    shown = [f"- {_describe(change)}" for change in fair_share(changes.files, FILES_SHOWN)]
    more = [f"- and {changes.total - len(shown):,} more"] if changes.total > len(shown) else []
    return [f"{count(changes.total, 'file')} changed:", *shown, *more, *unchecked]


def _describe(change: FileChange) -> str:
    path = f"{_quoted(change.old_path)} -> {_quoted(change.path)}" if change.old_path else _quoted(change.path)
    if change.ignored:
        return f"{change.kind} {path} (ignored by git)"
    if change.binary:
        return f"{change.kind} {path} (binary)"
    return f"{change.kind} {path}" + ("" if change.added is None else f" (+{change.added} -{change.removed})")


def _quoted(path: str) -> str:
    """Return a path, in quotes if a character in it could pass for another line of the receipt."""
    return path if path.isprintable() else json.dumps(path, ensure_ascii=False)
