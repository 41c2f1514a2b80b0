"""Runs Claude Code and reads its output. Its commands run in its own sandbox, and rules bind its other tools."""

from __future__ import annotations

import contextlib
import glob
import sys
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hermes_codex.access.credentials import home_in
from hermes_codex.access.origin import ORIGIN_VARIABLE, Origin
from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.errors import InvalidParams, ProgramMissing, SetupError
from hermes_codex.base.files import Json, matching
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.loose import number_at, objects_at, text_at
from hermes_codex.base.state_dir import STATE_VARIABLE
from hermes_codex.base.text import clip, one_line
from hermes_codex.core.asking import NEVER, Decision
from hermes_codex.core.confinement import Blocked
from hermes_codex.core.events import MAX_DETAIL, Event
from hermes_codex.core.options import FULL_ACCESS, PACKAGES, Options
from hermes_codex.core.receipt import Command
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import MAX_ANSWER
from hermes_codex.core.waiting import THREAD_GONE, Failure
from hermes_codex.executors.base import Executor, Grants, Invocation, Report, Traces, Turn, Whereabouts
from hermes_codex.executors.claude import hindsight, leftovers, rules
from hermes_codex.executors.claude.command import BELOW_LOW, command_invocation, invocation
from hermes_codex.executors.claude.hindsight import exit_code_in, target_of, text_of
from hermes_codex.executors.claude.sandbox import (
    EDITORS,
    Confinement,
    confinement_for,
    grants_for,
    refusal_of,
    rules_alone,
    switches_for,
    wants_sandbox,
)
from hermes_codex.executors.claude.survey import Survey, Surveyor
from hermes_codex.executors.failures import Sign, failure_of
from hermes_codex.runs.run_files import WAS_ASKED

WHEREABOUTS = Whereabouts("@anthropic-ai/claude-code", ("@anthropic-ai/claude-code/bin/claude.exe",))
_SHELLS = ("Bash", "PowerShell")
_TRANSCRIPT_TAIL = 2**22  # room for the longest prompt
# The first that fits wins. The code is the assistant's error, then the result's api_error and terminal_reason.
_SIGNS = (
    Sign(THREAD_GONE, "No conversation found"),  # only before it has begun
    Sign("agent_refused", "root/sudo", advice=say("not_as_root")),
    Sign("sandbox_failed", "sandbox required but unavailable", advice=say("mend_that")),
    Sign("context_full", code=".*prompt_too_long.*"),
    Sign("no_credit", code="billing_error.*"),
    Sign("not_logged_in", code="authentication_failed.*"),
    Sign("model_unavailable", code="model_not_found.*"),
    Sign("rate_limited", code=".*usage_limit_reached.*", is_usage_limit=True),
    Sign("rate_limited", r"hit your [\w -]*limit|usage limit", is_usage_limit=True),
    Sign("rate_limited", code="rate_limit.*", passes_at_reset=True),
    Sign("provider_error", code="(server_error|overloaded).*"),
    Sign("context_full", "prompt is too long"),
    Sign("no_credit", "credit balance is too low"),
    Sign("model_unavailable", "issue with the selected model"),
    Sign("not_logged_in", r"\b401\b|/login|api key"),
    Sign("rate_limited", r"\b429\b|rate.limit"),
    Sign("provider_error", r"API Error: 5\d\d|overloaded|unable to connect|connection (error|refused)"),
    Sign("agent_too_old", "unknown option", advice=say("upgrade_claude")),
)


class Claude(Executor):
    """Runs a turn with `claude -p`."""

    takes_supplies, compaction_prompt = True, "/compact"

    def __init__(self, settings: Settings) -> None:
        self._settings, self._surveyor = settings, Surveyor()

    def check(self, options: Options) -> None:
        if options.network == PACKAGES:
            raise InvalidParams(say("claude_no_packages"))
        with contextlib.suppress(ProgramMissing):  # the task waits for that to pass, or says so itself
            is_allowed = "claude" in self._settings.unconfined
            if refusal := refusal_of(options, self._glance(options), may_be_unconfined=is_allowed):
                raise InvalidParams(refusal)

    def confines(self, options: Options) -> bool:
        if options.sandbox == FULL_ACCESS or "claude" not in self._settings.unconfined:
            return options.sandbox != FULL_ACCESS
        with contextlib.suppress(SetupError):
            return not self._glance(options).obstacle
        return False

    def invocation(self, turn: Turn) -> Invocation:
        session_id = turn.session_id or str(uuid.uuid4())
        servers = {"hermes": self._hermes_server()} if turn.allow_callback else {}
        return invocation(turn, session_id, self._confinement(turn, session_id), servers)

    def command_invocation(self, turn: Turn, command: str) -> Invocation:
        turn = replace(turn, approvals=NEVER)
        assert turn.shown
        (pipes := turn.shown / ".pipes").mkdir(exist_ok=True)
        return command_invocation(turn, self._confinement(turn, str(uuid.uuid4()), pipes), command, pipes)

    def grants(self, turn: Turn) -> Grants:
        return grants_for(turn, self._survey(turn)) if wants_sandbox(turn.options) else super().grants(turn)

    def efforts(self, turn: Turn) -> Sequence[str]:
        return (*BELOW_LOW, "low", "medium", "high", "xhigh", "max")

    def may_read(self, turn: Turn, path: Path) -> bool:
        settings_file = rules.claude_home(turn.environ) / "settings.json"
        return rules.may_read(path, Path(turn.options.workspace), settings_file, home_in(turn.environ))

    def has_stored(self, session_id: str, transcript_from: int, words: str) -> bool:
        home = rules.claude_home(self._settings.environ)
        for path in matching(home, f"projects/*/{glob.escape(session_id)}.jsonl"):
            with path.open("rb") as transcript:
                transcript.seek(max(path.stat().st_size - _TRANSCRIPT_TAIL, 0))
                return words.encode() in transcript.read()
        return False

    def read(self, line: Json, report: Report) -> list[Event]:
        kind, subtype = text_at(line, "type"), text_at(line, "subtype")
        report.is_offline = subtype == "api_retry" and not line.get("error_status")
        if kind == "system" and subtype == "init":
            is_first, report.began, report.session_id = not report.session_id, True, text_at(line, "session_id")
            report.hindsight.model = text_at(line, "model")
            return [Event("session", say("claude_session", id=report.session_id))] if is_first else []
        if kind == "system" and subtype == "permission_denied":
            return [Event("warning", clip(text_at(line, "message"), MAX_DETAIL))]
        if kind == "assistant":
            report.began = True
            if not line.get("parent_tool_use_id"):  # a subagent has a context of its own
                report.hindsight.error_code = text_at(line, "error")
                report.context_tokens = _input_tokens(line.get("message")) or report.context_tokens
        if kind == "rate_limit_event":
            is_used_up = text_at(line, "rate_limit_info", "status") == "rejected"
            report.hindsight.resets_at = number_at(line, "rate_limit_info", "resetsAt") if is_used_up else 0
        if kind == "result":
            _read_result(line, report)
        events = (_read_block(block, kind, report) for block in objects_at(line, "message", "content"))
        return [event for event in events if event]

    def diagnose(self, report: Report, stderr: str) -> Failure | None:
        cause = report.error or ("" if report.began else stderr.strip())
        if not cause:
            return None
        seen, log_in = report.hindsight, say("log_in_claude")
        signs = _SIGNS[1:] if report.began else _SIGNS
        return failure_of(signs, cause, seen.error_code, agent="Claude Code", log_in=log_in, resets_at=seen.resets_at)

    def look_back(self, report: Report, traces: Traces) -> None:
        hindsight.complete(report, traces.errors.parent)

    def tidy(self, attempt: Path) -> None:
        leftovers.remove(attempt)

    def is_about(self, decision: Decision, blocked: Blocked) -> bool:
        return decision.kind == "command" and one_line(decision.subject, 500) == blocked.what

    def _confinement(self, turn: Turn, session_id: str, *scratch: Path) -> Confinement:
        """Return what holds a turn in. Raises SetupError if that is less than it must be."""
        if not wants_sandbox(turn.options):
            return Confinement()
        survey = self._survey(turn)
        if refusal := refusal_of(turn.options, survey, may_be_unconfined=turn.may_be_unconfined):
            raise SetupError(refusal)
        return rules_alone(turn, session_id) if survey.obstacle else confinement_for(turn, survey, session_id, scratch)

    def _survey(self, turn: Turn) -> Survey:
        assert turn.program
        return self._surveyor.survey(turn.program, turn.environ, *switches_for(turn.options), turn.patience)

    def _glance(self, options: Options) -> Survey:
        """Return the survey, for a caller who is waiting."""
        from hermes_codex.executors import launcher, turns  # they load each agent's module

        if not wants_sandbox(options):
            return Survey()
        environ = self._settings.environ
        program = launcher.find_program("claude", self._settings.programs.get("claude", ""), environ)
        return self._surveyor.survey(program, environ, *switches_for(options), turns.GLANCE)

    def _hermes_server(self) -> Json:
        variables = {STATE_VARIABLE: str(self._settings.state.root), ORIGIN_VARIABLE: Origin.RUN_WITH_CALLBACK.value}
        server = {"command": sys.executable, "args": [str(CODE_ROOT / "hermes_mcp_server.py")], "env": variables}
        return server | {"alwaysLoad": True}  # or the model would have to search for the tool first


def executor(settings: Settings) -> Claude:
    return Claude(settings)


def _input_tokens(holder: object) -> int:
    kinds = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return sum(number_at(holder, "usage", kind) for kind in kinds)


def _read_result(line: Json, report: Report) -> None:
    # Claude Code prints a result when it is interrupted too. That is no ending of its own: the keeper knows why.
    report.ended = not text_at(line, "terminal_reason").startswith("aborted")
    # A failure can carry the subtype "success", so only `is_error` counts.
    report.succeeded = report.ended and line.get("is_error") is False
    if report.succeeded:
        report.answer = clip(text_at(line, "result"), MAX_ANSWER)
    elif report.ended:
        errors = line.get("errors")
        listed = "; ".join(map(str, errors)) if isinstance(errors, list) else ""
        report.error = text_at(line, "result") or listed or text_at(line, "subtype")
        report.hindsight.error_code += f" {text_at(line, 'api_error')} {text_at(line, 'terminal_reason')}"
    tokens = {
        "input": _input_tokens(line),
        "cached_input": number_at(line, "usage", "cache_read_input_tokens"),
        "output": number_at(line, "usage", "output_tokens"),
    }
    report.tokens = tokens if any(tokens.values()) else {}
    for denial in objects_at(line, "permission_denials"):
        report.commands.pop(text_at(denial, "tool_use_id"), None)  # it never ran
        target = target_of(denial, "tool_input")
        report.patched.discard(target)
        if not denial.get(WAS_ASKED):  # or the request's own line tells it
            report.denied.append(one_line(f"{text_at(denial, 'tool_name')} {target}", 500))


def _read_block(block: Json, speaker: str, report: Report) -> Event | None:
    kind = text_at(block, "type")
    if kind == "text" and speaker == "assistant":
        return Event("message", clip(text_at(block, "text"), MAX_ANSWER))
    if kind == "thinking":
        return Event("reasoning", clip(text_at(block, "thinking"), MAX_DETAIL))
    if kind == "tool_use":
        item, tool = text_at(block, "id"), text_at(block, "name")
        report.open_calls[item] = tool
        if tool in _SHELLS:
            command = text_at(block, "input", "command")
            report.commands[item] = Command(one_line(command, 500))
            return Event("command", clip(command, MAX_DETAIL), item=item, status="running")
        if tool in EDITORS:
            report.patched.add(target_of(block, "input"))
        text = f"{tool} {encode(block.get('input')).decode()}"
        return Event("tool", clip(text, MAX_DETAIL), item=item, status="running")
    return _read_tool_result(block, report) if kind == "tool_result" else None


def _read_tool_result(block: Json, report: Report) -> Event:
    item, status = text_at(block, "tool_use_id"), "failed" if block.get("is_error") else "completed"
    tool = report.open_calls.pop(item, "")
    text = text_of(block)
    output = clip(text, MAX_DETAIL)
    if item not in report.commands:
        return Event("tool", tool, item=item, status=status, output=output)
    code = 0 if status == "completed" else exit_code_in(text)
    report.commands[item] = Command(report.commands[item].command, code)
    return Event("command", report.commands[item].command, item=item, status=status, output=output, exit_code=code)
