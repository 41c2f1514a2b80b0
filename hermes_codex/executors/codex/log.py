"""Reads the tool calls that Codex logs to standard error.

A command that the sandbox stops at once leaves no event and no record, and in code mode the script may swallow its
output. This log is the only place that names it.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.text import parse_time

LOG_VARIABLE = "RUST_LOG"
LOG_FILTER = "error,codex_otel.log_only[{tool_result_seq}]=info"  # its usual errors, and one entry for each call
_LONGEST_ENTRY = 2**20
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_OPENING = re.compile(r'\S+ +INFO .{0,2000}?codex_otel\.log_only: event\.name="codex\.tool_result" ')
_CLOSING = re.compile(r" event\.timestamp=\S+ conversation\.id=(\S+) app\.version=")
_TIMING = re.compile(r"(\S+) .*? tool_name=(\S+) .*?call_id=(\S+) duration_ms=(\d+)")
_GOES_ON = re.compile(r" output=Chunk ID: \w+\nWall time: .*\nProcess running with session ID")
_FIELDS = re.compile(
    r" tool_name=(\S+) .*?call_id=(\S+) .*?"
    r" arguments=(\{[^\n]*?\}|\*\*\* Begin.*?End Patch\s*?) output=(.*) mcp_server= ",
    re.DOTALL,
)


@dataclass(frozen=True)
class LoggedCall:
    """One finished call of one of Codex's own tools, by its agent or by a subagent."""

    thread: str
    id: str
    tool: str
    arguments: str
    output: str  # only its beginning


@dataclass(frozen=True)
class TimedCall:
    """When one call ran."""

    id: str
    tool: str
    start: float
    end: float
    goes_on: bool  # it left its command running


def logged_calls(errors: Path) -> Iterator[LoggedCall]:
    """Yield the calls in a file of standard error, oldest first."""
    for entry, thread in _entries(errors):
        if thread and (found := _FIELDS.search(entry)):
            yield LoggedCall(thread, found[2], found[1], found[3], found[4])


def timed_calls(errors: Path) -> Iterator[TimedCall]:
    """Yield when each call of any tool ran, those of MCP servers and subagents included."""
    for entry, thread in _entries(errors):
        if thread and (found := _TIMING.match(entry)):
            with contextlib.suppress(ValueError):
                ended = parse_time(found[1])
                goes_on = found[2] == "exec_command" and bool(_GOES_ON.search(entry))
                yield TimedCall(found[3], found[2], ended - (int(found[4]) + 1) / 1000, ended, goes_on)


def other_lines(errors: Path) -> Iterator[str]:
    """Yield what Codex printed there besides that log, in which a command's output could pass for Codex's words."""
    return (entry for entry, thread in _entries(errors) if not thread)


def _entries(errors: Path) -> Iterator[tuple[str, str]]:
    """Yield each entry of the log with its thread's id, and each other line with none."""
    entry = ""
    with contextlib.suppress(FileNotFoundError), errors.open(encoding="utf-8", errors="replace", newline="\n") as file:
        for coloured in iter(lambda: file.readline(_LONGEST_ENTRY), ""):
            line = _COLOUR.sub("", coloured)
            if not (entry or _OPENING.match(line)):
                yield line, ""
            elif closing := _CLOSING.search(line):
                yield entry + line, closing[1]
                entry = ""
            elif len(entry) < _LONGEST_ENTRY:
                entry += line
