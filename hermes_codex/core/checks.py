"""The bridge's own verdict on a task's files, and the words for it."""

from __future__ import annotations

from dataclasses import dataclass

from hermes_codex.base.text import count, one_line
from hermes_codex.base.words import spaced
from hermes_codex.core.sentences import say

PASSED, FAILED, COULD_NOT_RUN, EDITED = "passed", "failed", "could_not_run", "passed_with_edited_tests"
PASSING = (PASSED, EDITED)
_LINES_SHOWN, _LINE_WIDTH, _FILES_NAMED, _COMMAND_WIDTH = 12, 200, 5, 60


@dataclass(frozen=True)
class Check:
    """One verdict of the check command, with what it saw."""

    command: str
    verdict: str
    exit_code: int | None = None  # None if the command did not end by itself
    output: str = ""  # its end
    repairs: int = 0  # the turns that the agent was given to make it pass
    cause: str = ""  # why it could not run
    edited: tuple[str, ...] = ()  # the files without whose changes it does not pass
    files: tuple[str, ...] = ()  # the fingerprints of the folder for which it holds
    workspace: str = ""
    in_copy: bool = False
    limits: str = ""  # its sandbox and network, under others of which it might come out otherwise
    is_earlier: bool = False  # it was not run again, since these exact files had this verdict
    is_stale: bool = False  # never stored: the files differ by now

    @property
    def has_passed(self) -> bool:
        return self.verdict in PASSING

    def headline(self) -> str:
        """Return the verdict in one line that a phone can show."""
        command, repairs = one_line(self.command, _COMMAND_WIDTH), count(self.repairs, "repair")
        if self.is_stale:
            return say("check_stale", command=command, verdict=self.verdict.replace("_", " "))
        code = "check_passed_unconfirmed" if self.verdict == EDITED and self.cause else f"check_{self.verdict}"
        line = say(code, command=command, status=self.exit_code, paths=self.edited_named())
        more = [self.cause, say("check_repairs", repairs=repairs) if self.repairs else ""]
        return spaced(line, *more, say("check_earlier") if self.is_earlier else "")

    def last_lines(self) -> list[str]:
        """Return the end of the output of a check that did not pass, marked so that it cannot pass for our words."""
        return [] if self.has_passed or self.is_stale else quoted(self.output)

    def edited_named(self) -> str:
        named, more = ", ".join(one_line(path, 80) for path in self.edited[:_FILES_NAMED]), self.edited[_FILES_NAMED:]
        return named + say("and_more", number=f"{len(more):,}") if more else named


def quoted(output: str) -> list[str]:
    """Return the last lines of a command's output, each behind a mark."""
    lines = [line for line in output.splitlines() if line.strip()][-_LINES_SHOWN:]
    return [f"| {one_line(line, _LINE_WIDTH)}" for line in lines]
