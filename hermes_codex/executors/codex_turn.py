"""Reads one turn from Codex's transcript, for what `exec --json` leaves out: the sandbox, refusals and error codes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import PurePath

from hermes_codex.core.confinement import InForce
from hermes_codex.core.options import FULL_ACCESS
from hermes_codex.executors.base import Hindsight
from hermes_codex.executors.codex_home import token_figures
from hermes_codex.executors.codex_refusals import Surroundings, blocked_in
from hermes_codex.files import Json, parse_line
from hermes_codex.loose import number_at, object_at, objects_at, text_at

OUTPUT_SEARCHED = 20_000  # characters at each end of what a command printed
_SHELL_TOOLS = ("exec_command", "write_stdin", "shell", "shell_command", "apply_patch", "exec")
_WANTED = re.compile(
    rb'"(turn_context|token_usage_record|token_count|task_(started|complete)|(function|custom_tool)_call\w*)"'
)


def read_turn(lines: Iterable[bytes]) -> Hindsight:
    """What these lines of a transcript show, up to the end of their first turn."""
    turn, starts = _Turn(), 0
    for line in lines:
        record = parse_line(line) if _WANTED.search(line, 0, 200) else None
        payload = object_at(record, "payload")
        kind = text_at(payload, "type") or text_at(record, "type")
        turn.take(kind, payload)
        starts += kind == "task_started"
        if kind == "task_complete" or starts > 1:  # an interrupted turn has no end of its own
            break
    return turn.seen


class _Turn:
    def __init__(self) -> None:
        self.seen = Hindsight()
        self._around: Surroundings | None = None
        self._commands: dict[str, str] = {}  # by call, and by the session of one that is still running

    def take(self, kind: str, payload: Json) -> None:
        seen = self.seen
        if kind == "turn_context":
            entries = objects_at(payload, "permission_profile", "file_system", "entries")
            denials = (object_at(entry, "path") for entry in entries if entry.get("access") in ("deny", "none"))
            denied = [text_at(one, "path") or text_at(one, "pattern") for one in denials]
            seen.model = text_at(payload, "model")
            seen.in_force = _in_force(payload)
            if seen.in_force:
                self._around = Surroundings(seen.in_force, text_at(payload, "cwd"), [*filter(None, denied)])
        elif kind == "token_usage_record":
            seen.tokens = token_figures(payload.get("turn_token_usage"))
        elif kind == "token_count":
            windows = (object_at(payload, "rate_limits", name) for name in ("primary", "secondary"))
            full = [number_at(one, "resets_at") for one in windows if float(one.get("used_percent") or 0) >= 100]
            seen.resets_at = max(full, default=0)
        elif kind == "task_complete":
            code = object_at(payload, "error").get("codex_error_info")
            seen.error_code = next(iter(code), "") if isinstance(code, dict) else str(code or "")
            seen.http_status = number_at(code, seen.error_code, "http_status_code")
        elif kind.endswith("_call") and payload.get("name") in _SHELL_TOOLS and not _is_mcp(payload):
            self._commands[text_at(payload, "call_id")] = self._command_in(payload)
        elif kind.endswith("_call_output") and (command := self._commands.pop(text_at(payload, "call_id"), "")):
            self._take_output(command, payload)

    def _command_in(self, call: Json) -> str:
        arguments = parse_line(text_at(call, "arguments").encode()) or {}
        given = arguments.get("cmd") or arguments.get("command") or arguments.get("input") or text_at(call, "input")
        command = str(given[-1] if isinstance(given, list) else given)  # the last word follows `bash -lc`
        if patched := re.findall(r"^\*\*\* (?:Add|Update|Delete) File: (.*)", command, re.MULTILINE):
            return f"an edit of {', '.join(patched)}"
        return command or self._commands.get(str(arguments.get("session_id")), "")

    def _take_output(self, command: str, result: Json) -> None:
        whole = text_at(result, "output") or "\n".join(text_at(part, "text") for part in objects_at(result, "output"))
        heading, has_heading, printed = whole.partition("Output:\n")
        if session := re.search(r"session ID (\d+)", heading):
            self._commands[session[1]] = command
        code = re.search(r"(?:exited with code|Exit code:) (-?\d+)", heading)
        output = printed if has_heading else whole
        if len(output) > 2 * OUTPUT_SEARCHED:
            output = f"{output[:OUTPUT_SEARCHED]}\n{output[-OUTPUT_SEARCHED:]}"
        blocked = self._around and blocked_in(command, output, int(code[1]) if code else None, self._around)
        if blocked and blocked not in self.seen.blocked:
            self.seen.blocked.append(blocked)


def _is_mcp(call: Json) -> bool:
    return text_at(call, "namespace").startswith("mcp")


def _in_force(context: Json) -> InForce | None:
    policy, workspace = object_at(context, "sandbox_policy"), text_at(context, "cwd")
    sandbox, roots = text_at(policy, "type"), policy.get("writable_roots") or []
    has_network = sandbox == FULL_ACCESS or policy.get("network_access") in (True, "enabled")
    if sandbox == "external-sandbox" or "/" in roots:
        return InForce(FULL_ACCESS, has_network)
    extra = tuple(str(root) for root in roots if not PurePath(str(root)).is_relative_to(workspace))
    return InForce(sandbox, has_network, extra) if sandbox else None
