"""Reads how a step's lone command ended, and tells a verdict of its own from a reason why it could not run."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass

from hermes_codex.base.redact import redact
from hermes_codex.base.text import duration, one_line
from hermes_codex.base.words import spaced
from hermes_codex.bridge.copying.workplaces import may_commit
from hermes_codex.bridge.history.shown_text import without_escapes
from hermes_codex.bridge.running.steps.base import Scene
from hermes_codex.bridge.running.watcher import Reading
from hermes_codex.core.asking import NEVER
from hermes_codex.core.confinement import Leeway, Need
from hermes_codex.core.sentences import say
from hermes_codex.core.waiting import Failure
from hermes_codex.executors import lone_command
from hermes_codex.executors.base import STARTED
from hermes_codex.executors.refusals import LOG_WENT
from hermes_codex.runs.attempt import NOT_FOUND_CODES, Exit

OUTPUT_KEPT = 8_000  # characters
_SEARCHED = 2**16  # bytes
# What a launcher says in place of those codes. The name that it misses must be a word of the command.
_LAUNCHER_LACKS = re.compile(
    r"(?m)(?:python[\d.]*(?:\.exe)?: No module named |Failed to spawn: `|Missing script: \"|No rule to make target '|"
    r"no such command: `|Command not found: |The term ')([\w:./-]+)"
)
_NOT_STARTED = re.compile(
    r"(?m)^make.*\] Error 12[67]$|^\S*sh: (-c: line \d+: syntax error|\d+: Syntax error)|^zsh:\d+: parse error"
)
# A test that got a wrong result, whatever else the sandbox may have refused.
_WRONG_RESULT = re.compile(r"(?m)AssertionError|^E +assert |assertion .*failed|^ +expected: ")
# Codex's sandbox mounts an empty folder at each of these, so that a command cannot make them.
_STAND_INS = re.compile(r"remove '?(?:\./)?\.(agents|aws|codex)/?'?: Device or resource busy")
_STOPS = {"timeout": "command_timeout", "output": "command_output_limit", "cancel": "command_canceled"}


@dataclass(frozen=True)
class Ran:
    """How a lone command ended."""

    exit_code: int | None
    output: str  # its end
    obstacle: str = ""  # why the exit code says nothing of the project
    was_lost: bool = False  # to something outside it, so that it may be run again


def ending_of(scene: Scene, reading: Reading | None, failure: Failure | None) -> Ran:
    """Return how the command of a step ended. Without a `reading`, `failure` says why it never began."""
    if not reading:
        is_canceled = failure and failure.reason == "cancel"
        return Ran(None, "", say("command_canceled") if is_canceled or not failure else one_line(failure.text, 600))
    attempt, ending, errors = reading.attempt, reading.exit or Exit("lost"), ""
    with contextlib.suppress(FileNotFoundError), attempt.errors.open(encoding="utf-8", errors="replace") as file:
        errors = file.read(_SEARCHED)
    printed, command = attempt.printed(_SEARCHED), attempt.spec.command
    _, has_started, own_errors = errors.partition(STARTED)
    output = f"{printed}{own_errors.lstrip() if has_started else errors}{ending.error}"
    output = redact(without_escapes(output).replace("\r\n", "\n"))[-OUTPUT_KEPT:]
    if ending.stopped in _STOPS:
        return Ran(None, output, say(_STOPS[ending.stopped], limit=duration(attempt.spec.timeout)))
    if ending.stopped and ending.stopped != "launch":
        return Ran(None, output, say("command_lost"), was_lost=True)
    code = 1 if ending.code is None else ending.code
    if not has_started and re.search(LOG_WENT, errors):
        return Ran(ending.code, output, say("log_went"))
    blocked = lone_command.refusal(attempt.errors.parent, command, code, printed, errors)
    if blocked and (blocked.need is Need.SANDBOX or not _WRONG_RESULT.search(printed)):
        return Ran(ending.code, output, _about(blocked.need, scene, command))
    if code and _STAND_INS.search(output) and not _WRONG_RESULT.search(printed):
        return Ran(code, output, say("stand_ins_busy"))
    lacks = (name in command.split() for name in _LAUNCHER_LACKS.findall(output))
    is_missing = code in NOT_FOUND_CODES or (code and (any(lacks) or _NOT_STARTED.search(output)))
    return Ran(code, output, say("program_missing") if is_missing else "")


def _about(need: Need, scene: Scene, command: str) -> str:
    task, policy = scene.task, scene.workplaces.settings.policy
    leeway = Leeway(task.options, None, policy, NEVER, may_commit(policy, task.owner), can_ask=False)
    return spaced(
        say("command_no_sandbox" if need is Need.SANDBOX else "command_blocked"), leeway.remedy(need, command)
    )
