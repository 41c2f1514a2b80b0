"""Reads turns from a Codex transcript, for what `exec --json` leaves out."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

from hermes_codex.base.files import Json, parse_line
from hermes_codex.base.loose import number_at, object_at, objects_at, text_at
from hermes_codex.base.text import parse_time
from hermes_codex.core.confinement import Blocked, InForce
from hermes_codex.core.options import FULL_ACCESS, WORKSPACE_WRITE
from hermes_codex.core.remarks import Remark
from hermes_codex.executors.codex.actions import action_in, script_in
from hermes_codex.executors.codex.home import token_figures
from hermes_codex.executors.codex.refusals import blocked_in
from hermes_codex.executors.codex.reset import reset_time
from hermes_codex.executors.refusals import Surroundings

_WANTED = re.compile(
    rb'"(session_meta|turn_context|token_usage_record|token_count|task_\w+|item_completed|\w+_call(_output)?)"'
)
_KILLED = -1  # the exit code that Codex records for a command that it stopped
Correcting = Callable[[Surroundings], Surroundings]  # from what a transcript says to what a turn really had


@dataclass(frozen=True)
class RecordedCommand:
    """A command that has a record of its own."""

    words: tuple[str, ...]
    exit_code: int | None
    ran: tuple[float, float] = (0.0, 0.0)  # from when to when, though it may have written before Codex noted its start


@dataclass
class RecordedTurn:
    """What a transcript shows of one turn."""

    started: float
    corrected: Correcting
    is_complete: bool = False
    has_items: bool = False  # a thread that an old Codex began records none
    model: str = ""
    around: Surroundings | None = None
    barred: list[str] = field(default_factory=list)
    tokens: dict[str, int] = field(default_factory=dict)
    commands: dict[str, RecordedCommand] = field(default_factory=dict)  # by call
    blocked: list[Blocked] = field(default_factory=list)
    patched: set[str] = field(default_factory=set)
    remarks: list[Remark] = field(default_factory=list)
    last_message: str | None = None  # of those that are no remarks
    subagents: dict[str, str] = field(default_factory=dict)  # names, by thread
    spawned: set[str] = field(default_factory=set)  # those of them that it started
    stopped: set[str] = field(default_factory=set)  # those that it stopped on purpose, and left at that
    limits: Json = field(default_factory=dict)
    error_code: str = ""
    http_status: int = 0
    resets_at: float = 0.0
    open_calls: dict[str, tuple[str, float]] = field(default_factory=dict)  # with no output: the tool, and since when
    last_call: tuple[str, float] | None = None  # the same for the last that got one, which an interruption also gives
    last_call_ended: float = 0.0
    cut_off: str = ""  # the command of a script that did not end, of which Codex may keep no record

    def take(self, kind: str, payload: Json, moment: float) -> None:
        if kind == "turn_context":
            around = _surroundings(payload)
            self.around = self.corrected(around) if around else None
            self.model, self.barred = text_at(payload, "model"), _barred(payload)
        elif kind == "token_usage_record":
            self.tokens = token_figures(payload.get("turn_token_usage"))
        elif kind == "token_count":
            self.limits = object_at(payload, "rate_limits")
        elif kind == "item_completed":
            ran = number_at(payload, "started_at_ms") / 1000, number_at(payload, "completed_at_ms") / 1000
            self._take_item(object_at(payload, "item"), ran)
        elif kind in ("function_call", "custom_tool_call"):
            self.open_calls[text_at(payload, "call_id")] = text_at(payload, "name"), moment
            self.cut_off = _only_command_in(text_at(payload, "input"))
        elif kind.endswith("_call_output"):
            self.last_call = self.open_calls.pop(text_at(payload, "call_id"), None) or self.last_call
            self.last_call_ended = moment
            if not text_at(payload, "output").startswith("aborted by user"):
                self.cut_off = ""
        elif kind == "task_complete":
            code = object_at(payload, "error").get("codex_error_info")
            self.is_complete = True
            self.error_code = next(iter(code), "") if isinstance(code, dict) else str(code or "")
            self.http_status = number_at(code, self.error_code, "http_status_code")
            ended = number_at(payload, "completed_at") or self.started
            self.resets_at = reset_time(text_at(payload, "error", "message"), self.limits, ended)

    def note_output(self, command: str, output: str, exit_code: int | None) -> None:
        """Keep the refusal that a command's or a patch's output shows, if it shows one."""
        if self.around and (refusal := blocked_in(action_in(command), output, exit_code, self.around)):
            self.blocked.append(refusal)

    def _take_item(self, item: Json, ran: tuple[float, float]) -> None:
        kind, self.has_items = text_at(item, "type"), True
        if kind == "CommandExecution" and item.get("status") != "declined":
            words, code = tuple(map(str, item.get("command") or ())), item.get("exit_code")
            self.commands[text_at(item, "id")] = RecordedCommand(words, None if code == _KILLED else code, ran)
            self.note_output(script_in(words), text_at(item, "aggregated_output"), code)
        elif kind == "FileChange" and item.get("status") == "completed":
            self.patched.update(object_at(item, "changes"))
        elif kind == "AgentMessage":
            text = "".join(text_at(part, "text") for part in objects_at(item, "content"))
            if item.get("delivery") == "async":
                self.remarks.append(Remark.of(text_at(item, "id"), text, is_question=bool(item.get("questions"))))
            else:
                self.last_message = text
        elif kind == "SubAgentActivity":
            thread = text_at(item, "agent_thread_id")
            self.subagents[thread] = text_at(item, "agent_path").rpartition("/")[2]
            self.stopped = self.stopped | {thread} if item.get("kind") == "interrupted" else self.stopped - {thread}
            if item.get("kind") == "started":
                self.spawned.add(thread)
        elif kind == "CollabAgentToolCall":
            self.subagents = dict.fromkeys(map(str, item.get("receiver_thread_ids") or ()), "") | self.subagents


def read_turns(lines: Iterable[bytes], since: float, corrected: Correcting) -> Iterator[RecordedTurn]:
    """Yield the turns in these lines of a transcript that began at `since` or later."""
    turn: RecordedTurn | None = None
    inherited = 0  # a forked subagent's transcript opens with its parent's history
    for line in lines:
        record = parse_line(line) if _WANTED.search(line, 0, 200) else None
        payload = object_at(record, "payload")
        kind = text_at(payload, "type") or text_at(record, "type")
        if kind == "session_meta":
            inherited = inherited or number_at(payload, "subagent_history_start_ordinal")
        elif number_at(record, "ordinal") < inherited:
            continue
        elif kind == "task_started":
            if turn:  # an interrupted turn has no end of its own
                yield turn
            turn = RecordedTurn(started, corrected) if (started := _time_of(record)) >= since else None
        elif turn:
            turn.take(kind, payload, _time_of(record))
    if turn:
        yield turn


def _time_of(record: Json | None) -> float:
    with contextlib.suppress(ValueError):
        return parse_time(text_at(record, "timestamp"))
    return 0.0


def _surroundings(context: Json) -> Surroundings | None:
    entries = objects_at(context, "permission_profile", "file_system", "entries")
    denials = (object_at(entry, "path") for entry in entries if entry.get("access") in ("deny", "none"))
    denied = [text_at(one, "path") or text_at(one, "pattern") for one in denials]
    in_force = _in_force(context)
    return Surroundings(in_force, text_at(context, "cwd"), tuple(filter(None, denied))) if in_force else None


def _barred(context: Json) -> list[str]:
    """Return the places in the workspace that its sandbox keeps read-only. Codex adds the top `.git` unasked."""
    in_force, workspace = _in_force(context), PurePath(text_at(context, "cwd"))
    entries = objects_at(context, "permission_profile", "file_system", "entries")
    if not (entries and in_force and in_force.sandbox == WORKSPACE_WRITE):
        return []
    named = [(PurePath(path), one.get("access")) for one in entries if (path := text_at(one, "path", "path"))]
    inside = [(path, access) for path, access in named if workspace in path.parents]
    places = [workspace / ".git", *(path for path, access in inside if access == "read")]
    writable = [path for path, access in inside if access == "write"]
    return [str(place) for place in places if not any(path.is_relative_to(place) for path in writable)]


def _in_force(context: Json) -> InForce | None:
    policy, workspace = object_at(context, "sandbox_policy"), text_at(context, "cwd")
    sandbox, roots = text_at(policy, "type"), policy.get("writable_roots") or []
    has_network = sandbox == FULL_ACCESS or policy.get("network_access") in (True, "enabled")
    if sandbox == "external-sandbox" or "/" in roots:
        return InForce(FULL_ACCESS, has_network)
    extra = tuple(str(root) for root in roots if not PurePath(str(root)).is_relative_to(workspace))
    return InForce(sandbox, has_network, extra) if sandbox else None


def _only_command_in(script: str) -> str:
    """Return the command that a script runs, if it runs exactly one and spells that out."""
    found = re.findall(r"""exec_command\(\s*\{\s*"?cmd"?\s*:\s*("(?:[^"\\]|\\.)*")\s*[,}]""", script)
    is_only = len(found) == script.count("exec_command") == 1
    return text_at(parse_line(f'{{"cmd": {found[0]}}}'.encode()), "cmd") if is_only else ""
