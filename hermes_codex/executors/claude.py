"""`claude -p --output-format stream-json`. Claude Code has permission rules where Codex has a sandbox."""

from __future__ import annotations

import glob
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from hermes_codex.code_root import CODE_ROOT
from hermes_codex.core.asking import ASK
from hermes_codex.core.confinement import Blocked, Need
from hermes_codex.core.events import MAX_DETAIL, Event
from hermes_codex.core.options import READ_ONLY, Options
from hermes_codex.core.receipt import Command
from hermes_codex.core.sentences import say
from hermes_codex.core.task import MAX_ANSWER
from hermes_codex.errors import InvalidParams
from hermes_codex.executors import claude_rules
from hermes_codex.executors.base import THREAD_GONE, Executor, Failure, Invocation, Report, Traces, Turn, Whereabouts
from hermes_codex.executors.failures import Sign, failure_of
from hermes_codex.files import Json, matching
from hermes_codex.jsonrpc import encode
from hermes_codex.loose import number_at, objects_at, text_at
from hermes_codex.origin import ORIGIN_VARIABLE, Origin
from hermes_codex.runs.run_files import WAS_ASKED
from hermes_codex.settings import Settings
from hermes_codex.state_dir import STATE_VARIABLE
from hermes_codex.text import clip, one_line

WHEREABOUTS = Whereabouts("@anthropic-ai/claude-code", ("@anthropic-ai/claude-code/bin/claude.exe",))
PERMISSION_MODES = {"read-only": "dontAsk", "workspace-write": "acceptEdits", "danger-full-access": "bypassPermissions"}
_SHELLS = ("Bash", "PowerShell")
_EDITORS = ("Edit", "Write", "NotebookEdit")
_READERS = ("Read", "Glob", "Grep")
# Work in the background would make the first result a promise, not the answer. Other sessions have other limits.
_BEYOND_THE_TURN = ("Workflow", "Monitor", "ScheduleWakeup", "CronCreate", "SendMessage", "ListAgents")
# These make a git branch unasked, or leave the machine, and do the work where the receipt does not look.
_BEYOND_THE_WORKSPACE = ("EnterWorktree", "Agent(isolation:worktree)", "Agent(isolation:remote)")
_TARGETS = ("command", "file_path", "notebook_path", "path", "url", "query")
_SWITCHES = ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD")
_TWO_WAY = (
    *("--input-format", "stream-json", "--permission-prompt-tool", "stdio"),
    *("--replay-user-messages", "--include-partial-messages"),
)
_TRANSCRIPT_TAIL = 2**22  # room for the longest prompt
_BELOW_LOW = ("none", "minimal")
# The first that fits wins. The code is the assistant's error, then the result's api_error and terminal_reason.
_SIGNS = (
    Sign(THREAD_GONE, "No conversation found"),  # only before it has begun
    Sign(
        "agent_refused",
        "root/sudo",
        advice="Nothing was run. Use /sandbox workspace-write, or run the bridge as another user.",
    ),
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
    Sign("agent_too_old", "unknown option", advice="Run `claude update`, then send the task again."),
)


class Claude(Executor):
    """Runs a turn with `claude -p`."""

    compaction_prompt = "/compact"

    def __init__(self, hermes_server: Json, home: Path | None = None) -> None:
        self._hermes_server, self._home = hermes_server, home

    def check(self, options: Options) -> None:
        if options.network == "off" and options.sandbox != READ_ONLY:  # which has no tool that could use it
            raise InvalidParams(
                "Claude Code has no sandbox, so it cannot keep /network off. Nothing was run. "
                "Use /sandbox read-only or /agent codex, or lift the limit with /network default."
            )

    def invocation(self, turn: Turn) -> Invocation:
        options = turn.options
        allowed = ["mcp__hermes__call_hermes"] if turn.allow_callback else []
        rules = {"allow": allowed, "deny": _BEYOND_THE_TURN + _BEYOND_THE_WORKSPACE}
        # Without `alwaysLoad` the model would have to search for the tool first.
        servers = {"hermes": self._hermes_server | {"alwaysLoad": True}} if turn.allow_callback else {}
        settings_file, servers_file = turn.folder / "settings.json", turn.folder / "mcp.json"
        arguments = ["-p", "--output-format", "stream-json", "--verbose"]
        arguments += ["--permission-mode", PERMISSION_MODES[options.sandbox], "--settings", str(settings_file)]
        # A tool that is not there cannot be allowed by one of the user's rules or hooks.
        arguments += ["--tools", *_READERS] if options.sandbox == "read-only" else []
        # A workspace's own settings could bring hooks and rules that undo the mode. --add-dir keeps its CLAUDE.md.
        arguments += ["--setting-sources", "user", "--add-dir", ".", *([str(turn.shown)] if turn.shown else [])]
        arguments += ["--mcp-config", str(servers_file), "--strict-mcp-config"]
        arguments += ["--model", options.model] if options.model else []
        arguments += ["--effort", "low" if options.effort in _BELOW_LOW else options.effort] if options.effort else []
        arguments += ["--resume", turn.session_id] if turn.session_id else []
        settings = {"permissions": rules, "env": dict.fromkeys(_SWITCHES, "1")}
        files = {settings_file: encode(settings), servers_file: encode({"mcpServers": servers})}
        notes = [f"Claude Code has no effort {options.effort}, so it ran at low."] * (options.effort in _BELOW_LOW)
        if options.network == "on":
            notes.append("/network on does nothing for Claude Code: its own permission rules decide what it may reach.")
        if turn.approvals != ASK:
            return Invocation(arguments, files, tuple(notes))
        channel = {"name": "claude", "folder": options.workspace}
        return Invocation([*arguments, *_TWO_WAY], files, tuple(notes), channel=channel)

    def efforts(self, turn: Turn) -> Sequence[str]:
        return (*_BELOW_LOW, "low", "medium", "high", "xhigh", "max")

    def may_read(self, turn: Turn, path: Path) -> bool:
        workspace, home = Path(turn.options.workspace), _user_home(turn.environ)
        return not self._home or claude_rules.may_read(path, workspace, self._home / "settings.json", home)

    def has_stored(self, session_id: str, transcript_from: int, words: str) -> bool:
        for path in matching(self._home, f"projects/*/{glob.escape(session_id)}.jsonl") if self._home else ():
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
            return [Event("session", f"Claude Code session {report.session_id}")] * is_first
        if kind == "system" and subtype == "permission_denied":
            return [Event("warning", clip(text_at(line, "message"), MAX_DETAIL))]
        if kind == "assistant":
            report.began = True
            if not line.get("parent_tool_use_id"):  # a subagent has a context of its own
                report.hindsight.error_code = text_at(line, "error")
                report.context_tokens = _input_tokens(line.get("message")) or report.context_tokens
        if kind == "rate_limit_event":
            is_used_up = text_at(line, "rate_limit_info", "status") == "rejected"
            report.hindsight.resets_at = number_at(line, "rate_limit_info", "resetsAt") * is_used_up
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
        report.hindsight.blocked = [Blocked(what, Need.PERMISSION) for what in report.denied]


def executor(settings: Settings) -> Claude:
    variables = {STATE_VARIABLE: str(settings.state.root), ORIGIN_VARIABLE: Origin.RUN_WITH_CALLBACK.value}
    server = {"command": sys.executable, "args": [str(CODE_ROOT / "hermes_mcp_server.py")], "env": variables}
    return Claude(server, Path(settings.environ.get("CLAUDE_CONFIG_DIR") or _user_home(settings.environ) / ".claude"))


def _user_home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("USERPROFILE") or environ.get("HOME") or Path.home())


def _input_tokens(holder: object) -> int:
    kinds = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return sum(number_at(holder, "usage", kind) for kind in kinds)


def _target(use: Json, key: str) -> str:
    """What a tool was used on."""
    return next(filter(None, (text_at(use, key, name) for name in _TARGETS)), "")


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
        target = _target(denial, "tool_input")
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
        if tool in _EDITORS:
            report.patched.add(_target(block, "input"))
        text = f"{tool} {encode(block.get('input')).decode()}"
        return Event("tool", clip(text, MAX_DETAIL), item=item, status="running")
    return _read_tool_result(block, report) if kind == "tool_result" else None


def _read_tool_result(block: Json, report: Report) -> Event:
    item, status = text_at(block, "tool_use_id"), "failed" if block.get("is_error") else "completed"
    tool = report.open_calls.pop(item, "")
    text = text_at(block, "content") or "\n".join(text_at(part, "text") for part in objects_at(block, "content"))
    output = clip(text, MAX_DETAIL)
    if item not in report.commands:
        return Event("tool", tool, item=item, status=status, output=output)
    stated = re.match(r"Exit code (\d+)", text)
    code = 0 if status == "completed" else int(stated[1]) if stated else None
    report.commands[item] = Command(report.commands[item].command, code)
    return Event("command", report.commands[item].command, item=item, status=status, output=output, exit_code=code)
