"""`claude -p --output-format stream-json`. Claude Code has permission rules where Codex has a sandbox."""

from __future__ import annotations

import re

from hermes_codex.core.events import MAX_DETAIL, Event
from hermes_codex.core.receipt import Command
from hermes_codex.core.task import MAX_ANSWER
from hermes_codex.executors.base import THREAD_GONE, Failure, Invocation, Report, SessionFacts, Turn
from hermes_codex.files import Json
from hermes_codex.jsonrpc import encode
from hermes_codex.loose import number_at, objects_at, text_at
from hermes_codex.text import clip, one_line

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
_FIXES = (
    ("root/sudo", "agent_refused", "Nothing was run. Use /sandbox workspace-write, or run the bridge as another user."),
    ("prompt is too long", "context_full", "This session is full. Go on in a new context, or rotate the workstream."),
    (r"\b401\b|/login|api key", "not_logged_in", "Run `claude` on this machine and log in, then send the task again."),
    (r"\b429\b|rate.limit|usage limit", "rate_limited", "Wait, then ask on the same context to go on."),
    ("unknown option", "agent_too_old", "Run `claude update`, then send the task again."),
)


class Claude:
    takes_images = False
    compaction_prompt = "/compact"

    def __init__(self, hermes_server: Json) -> None:
        self._hermes_server = hermes_server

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
        arguments += ["--setting-sources", "user", "--add-dir", "."]
        arguments += ["--mcp-config", str(servers_file), "--strict-mcp-config"]
        arguments += ["--model", options.model] if options.model else []
        arguments += ["--resume", turn.session_id] if turn.session_id else []
        settings = {"permissions": rules, "env": dict.fromkeys(_SWITCHES, "1")}
        files = {settings_file: encode(settings), servers_file: encode({"mcpServers": servers})}
        return Invocation(arguments, files)

    def read(self, line: Json, report: Report) -> list[Event]:
        kind, subtype = text_at(line, "type"), text_at(line, "subtype")
        if kind == "system" and subtype == "init":
            report.began, report.session_id = True, text_at(line, "session_id")
            return [Event("session", f"Claude Code session {report.session_id}")]
        if kind == "system" and subtype == "permission_denied":
            return [Event("warning", clip(text_at(line, "message"), MAX_DETAIL))]
        if kind == "assistant":
            report.began = True
            if not line.get("parent_tool_use_id"):  # a subagent has a context of its own
                report.context_tokens = _input_tokens(line.get("message")) or report.context_tokens
        if kind == "result":
            _read_result(line, report)
        events = (_read_block(block, kind, report) for block in objects_at(line, "message", "content"))
        return [event for event in events if event]

    def diagnose(self, report: Report, stderr: str) -> Failure | None:
        cause = report.error or ("" if report.began else stderr.strip())
        if not cause:
            return None
        said = f"Claude Code failed: {clip(cause, 2_000)}"
        if not report.began and "No conversation found" in cause:
            return Failure(THREAD_GONE, said)
        known = (Failure(reason, f"{said}\n{fix}") for sign, reason, fix in _FIXES if re.search(sign, cause, re.I))
        return next(known, Failure("agent_error", said))

    def session_facts(self, session_id: str) -> SessionFacts:
        return SessionFacts()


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
