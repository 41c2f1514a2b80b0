"""Reads the lines that `codex exec --json` prints."""

from __future__ import annotations

from hermes_codex.base.files import Json, parse_line
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.loose import objects_at, text_at
from hermes_codex.base.text import clip, one_line
from hermes_codex.core.events import MAX_DETAIL, Event
from hermes_codex.core.receipt import Command
from hermes_codex.core.sentences import say
from hermes_codex.core.task import MAX_ANSWER
from hermes_codex.executors.base import Report
from hermes_codex.executors.codex.home import token_figures


def read(line: Json, report: Report) -> list[Event]:
    """Note one line in `report`, and return what it adds to the timeline."""
    kind = text_at(line, "type")
    report.began, report.is_offline = True, kind == "error" and "waiting for network" in text_at(line, "message")
    if kind == "thread.started":
        report.session_id = text_at(line, "thread_id")
        return [Event("session", say("codex_thread", id=report.session_id))]
    if kind == "error":  # not the end: Codex says this each time it reconnects
        report.error = _plain(text_at(line, "message"))
        return [Event("warning", clip(report.error, MAX_DETAIL))]
    if kind in ("turn.completed", "turn.failed"):
        report.ended, report.succeeded = True, kind == "turn.completed"
        report.tokens = token_figures(line.get("usage"))
        report.error = _plain(text_at(line, "error", "message")) or report.error
    elif kind.startswith("item.") and isinstance(item := line.get("item"), dict):
        return _read_item(item, kind == "item.completed", report)
    return []


def _plain(message: str) -> str:
    """Return the sentence inside a provider's JSON error, when Codex passes on the raw body."""
    body = parse_line(message.encode())
    return text_at(body, "error", "message") or text_at(body, "detail") or message


def _read_item(item: Json, completed: bool, report: Report) -> list[Event]:
    kind, name = text_at(item, "type"), text_at(item, "id")
    status = "running" if not completed else "failed" if item.get("status") in ("failed", "declined") else "completed"
    if kind == "command_execution":
        command, code = text_at(item, "command"), item.get("exit_code")
        code = code if isinstance(code, int) else None
        report.commands[name] = Command(one_line(command, 500), code)
        if item.get("status") == "declined":  # it never ran
            del report.commands[name]
        output = clip(text_at(item, "aggregated_output"), MAX_DETAIL)
        return [Event("command", clip(command, MAX_DETAIL), item=name, status=status, output=output, exit_code=code)]
    if kind == "mcp_tool_call":
        return [_read_tool_call(item, status, report)]
    if kind == "todo_list":
        steps = (f"- [{'x' if s.get('completed') else ' '}] {text_at(s, 'text')}" for s in objects_at(item, "items"))
        return [Event("plan", clip("\n".join(steps), MAX_DETAIL), item=name)]
    if not completed:
        return []
    report.has_subagents |= kind == "collab_tool_call"
    if kind == "agent_message":
        report.answer = clip(text_at(item, "text"), MAX_ANSWER)
        return [Event("message", report.answer)] if report.answer else []
    if kind == "file_change":
        changes = objects_at(item, "changes")
        report.patched.update(text_at(change, "path") for change in changes if status == "completed")
        listing = "\n".join(f"{text_at(change, 'kind')} {text_at(change, 'path')}" for change in changes)
        return [Event("file_change", clip(listing, MAX_DETAIL), item=name, status=status)]
    if kind in ("reasoning", "error"):
        text = text_at(item, "text") or text_at(item, "message")
        return [Event("reasoning" if kind == "reasoning" else "warning", clip(text, MAX_DETAIL))]
    return [Event("tool", clip(f"{kind} {text_at(item, 'query')}".strip(), MAX_DETAIL), item=name, status=status)]


def _read_tool_call(item: Json, status: str, report: Report) -> Event:
    name, tool = text_at(item, "id"), f"{text_at(item, 'server')}.{text_at(item, 'tool')}"
    if status == "running":
        report.open_calls[name] = tool
    else:
        report.open_calls.pop(name, None)
    result = "\n".join(text_at(block, "text") for block in objects_at(item, "result", "content"))
    text = clip(f"{tool} {encode(item.get('arguments')).decode()}", MAX_DETAIL)
    output = clip(text_at(item, "error", "message") or result, MAX_DETAIL)
    return Event("tool", text, item=name, status=status, output=output)
