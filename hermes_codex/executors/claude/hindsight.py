"""Reads a Claude Code turn's output again, for the sandbox that it had and for what was refused."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.base.files import Json, read_json
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.loose import objects_at, text_at
from hermes_codex.base.text import one_line
from hermes_codex.core import records
from hermes_codex.core.confinement import Blocked, InForce, Need
from hermes_codex.core.options import FULL_ACCESS
from hermes_codex.executors import own_home
from hermes_codex.executors.base import Report
from hermes_codex.executors.claude.sandbox import EDITORS, WEB_TOOLS
from hermes_codex.executors.refusals import Surroundings, need_in
from hermes_codex.runs.output import OutputReader
from hermes_codex.runs.run_files import WAS_ASKED, AttemptFiles

_FILE = "expected.json"
_TARGETS = ("command", "file_path", "notebook_path", "path", "url", "query")
_HOST_REFUSED = re.compile(r"<sandbox_violations>\n(?:.*\n)*?deny network-outbound")
_READ_REFUSED = re.compile(r"Read deny rule|Permission to read|denied by your permission settings")
_EDIT_REFUSED = re.compile(r"outside the working directories|denied by your permission settings|has been denied")


@dataclass(frozen=True)
class Expected:
    """What an attempt was set up with. It is a file of the attempt's, so that a restarted bridge has it too."""

    in_force: InForce
    permission_mode: str
    workspace: str
    unreadable: tuple[str, ...] = ()
    network: str = ""  # the option
    own_home: str = ""
    real_home: str = ""

    def surroundings(self) -> Surroundings:
        around = Surroundings(self.in_force, self.workspace, self.unreadable, hidden_looks_missing=True)
        return replace(around, own_home=self.own_home, real_home=self.real_home)

    def as_file(self, attempt: Path) -> dict[Path, bytes]:
        return {attempt / _FILE: encode(records.dump(self))}


def target_of(use: Json, key: str) -> str:
    """Return what a tool was used on."""
    return next(filter(None, (text_at(use, key, name) for name in _TARGETS)), "")


def text_of(result: Json) -> str:
    return text_at(result, "content") or "\n".join(text_at(part, "text") for part in objects_at(result, "content"))


def exit_code_in(output: str) -> int | None:
    """Return the exit code with which Claude Code opens a failed command's output, if it does."""
    return int(stated[1]) if (stated := re.match(r"Exit code (\d+)", output)) else None


def complete(report: Report, attempt: Path) -> None:
    """Add the sandbox and the refusals to a turn's report."""
    try:
        expected = records.load(Expected, read_json(attempt / _FILE))
    except (OSError, ValueError):  # it had no sandbox
        report.hindsight.blocked = [Blocked(what, Need.PERMISSION) for what in report.denied]
        return
    if expected.own_home:
        report.notes += own_home.notes_on(Path(expected.own_home).parent, (attempt / _FILE).stat().st_mtime)
    uses, blocked = dict[str, Json](), dict[str, Blocked | None]()
    for line in _lines(attempt):
        if text_at(line, "subtype") == "init":
            report.hindsight.in_force = _in_force(line, expected)
        for block in objects_at(line, "message", "content"):
            if text_at(block, "type") == "tool_use":
                uses[text_at(block, "id")] = block
            elif use := uses.pop(text_at(block, "tool_use_id"), None):
                blocked[text_at(use, "id")] = _refusal(use, block, expected)
        for denial in objects_at(line, "permission_denials"):
            item = text_at(denial, "tool_use_id")
            blocked[item] = None if denial.get(WAS_ASKED) else blocked.get(item) or _denial(denial, expected)
    report.hindsight.blocked = list(dict.fromkeys(filter(None, blocked.values())))


def _lines(attempt: Path) -> Iterator[Json]:
    with contextlib.closing(OutputReader(AttemptFiles(str(attempt)).output)) as reader:
        while (found := reader.read()) or reader.has_more:
            yield from (line for line, _ in found)


def _in_force(init: Json, expected: Expected) -> InForce | None:
    """Return the sandbox as far as the run confirms it. It says only whether one is on, and its permission mode."""
    if init.get("sandbox_enabled") is False:
        return InForce(FULL_ACCESS, network=True)
    is_as_asked = init.get("sandbox_enabled") and init.get("permissionMode") == expected.permission_mode
    return expected.in_force if is_as_asked else None


def _refusal(use: Json, result: Json, expected: Expected) -> Blocked | None:
    tool, target, output = text_at(use, "name"), target_of(use, "input"), text_of(result)
    has_failed = bool(result.get("is_error"))
    if tool == "Bash":
        return _of_command(target, output, expected, has_failed=has_failed)
    if has_failed and tool in EDITORS and _EDIT_REFUSED.search(output):
        return Blocked(one_line(f"{tool} {target}", 500), Need.GIT if ".git" in Path(target).parts else Need.WRITE)
    is_read = tool in ("Read", "Glob", "Grep") and _READ_REFUSED.search(output)
    return Blocked(one_line(f"{tool} {target}", 500), Need.READ) if has_failed and is_read else None


def _of_command(command: str, output: str, expected: Expected, *, has_failed: bool) -> Blocked | None:
    what, code = one_line(command, 500), exit_code_in(output)
    never_ran = has_failed and code is None
    if never_ran and _READ_REFUSED.search(output):
        return Blocked(what, Need.READ)
    if never_ran and re.search("Edit deny rule|outside the allowed working directories", output):
        return Blocked(what, Need.GIT if ".git/" in command else Need.WRITE)
    if _HOST_REFUSED.search(output):
        return Blocked(what, Need.RULE if expected.network == "on" else Need.NETWORK)
    need = need_in(command, output, code or 0, expected.surroundings())
    return Blocked(what, need) if need else None


def _denial(denial: Json, expected: Expected) -> Blocked:
    tool, target = text_at(denial, "tool_name"), target_of(denial, "tool_input")
    need = Need.NETWORK if tool in WEB_TOOLS and expected.network != "on" else Need.PERMISSION
    is_outside = tool in EDITORS and not Path(expected.workspace, target).is_relative_to(expected.workspace)
    return Blocked(one_line(f"{tool} {target}", 500), Need.WRITE if is_outside else need)
