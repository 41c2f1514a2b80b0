"""`codex exec --json`."""

from __future__ import annotations

import base64
import re

from hermes_codex.core.events import MAX_DETAIL, Event
from hermes_codex.core.receipt import Command
from hermes_codex.core.task import MAX_ANSWER
from hermes_codex.executors.base import THREAD_BUSY, THREAD_GONE, Failure, Invocation, Report, SessionFacts, Turn
from hermes_codex.executors.codex_home import CodexHome, token_figures
from hermes_codex.files import Json, parse_line
from hermes_codex.jsonrpc import encode
from hermes_codex.loose import objects_at, text_at
from hermes_codex.origin import Origin
from hermes_codex.text import clip, one_line

# Valid whether or not the user's config has the entry. Single quotes, because cmd.exe may be on the way.
_WITHOUT_HERMES = "mcp_servers.hermes={command='true',enabled=false}"
_UPGRADE = "Upgrade Codex (npm install -g @openai/codex), then send the task again."
# What Codex says, our reason, and the fix. The first match wins.
_BEFORE_START = (
    ("no rollout found", THREAD_GONE, ""),
    (
        "already has an active writer",
        THREAD_BUSY,
        "Another program, such as the Codex app, has this thread open. Nothing was run. "
        "Close the thread there and send the task again, or use a new context.",
    ),
    ("is archived", "thread_archived", "Nothing was run. Restore it with `codex unarchive`, or use a new context."),
    ("unexpected argument|unrecognized subcommand", "codex_too_old", f"This Codex is too old for that. {_UPGRADE}"),
    (r"config\.toml|loading config", "bad_config", "Nothing was run. Correct Codex's config.toml and send again."),
)
_ANY_TIME = (
    (
        r"\b401\b|unauthorized|not logged in|(log|sign) ?in again",
        "not_logged_in",
        "Codex is not logged in, or its key was refused. Run `codex login` on this machine, then send the task again.",
    ),
    (
        r"\b429\b|rate.limit|usage limit|quota",
        "rate_limited",
        "The model's rate or usage limit was reached. Wait, then ask Codex on the same context to go on.",
    ),
    ("newer version of codex", "codex_too_old", _UPGRADE),
    ("input exceeds the maximum", "prompt_too_long", "Put the long part in a file and name that file instead."),
    ("context window", "context_full", "This thread is full. Go on in a new context, or rotate the workstream."),
    (r"high demand|status:? 5\d\d", "provider_error", "Wait, then ask Codex on the same context to go on."),
)


class Codex:
    takes_images = True
    compaction_prompt = ""

    def __init__(self, home: CodexHome) -> None:
        self._home = home

    def invocation(self, turn: Turn) -> Invocation:
        options = turn.options
        # Given on every turn, and before `resume`: Codex does not keep them with the thread.
        arguments = ["exec", "--json", "--skip-git-repo-check", "-s", options.sandbox, "-C", options.workspace]
        arguments += ["-c", "approval_policy='never'"]  # nobody is there to ask
        arguments += ["-m", options.model] if options.model else []
        arguments += [] if turn.allow_callback else ["-c", _WITHOUT_HERMES]
        label = Origin.RUN_WITH_CALLBACK if turn.allow_callback else Origin.RUN
        arguments += ["resume", turn.session_id] if turn.session_id else ["--thread-source", label.value]
        images = {
            turn.folder / f"image-{number}.{image.media_type.rpartition('/')[2]}": base64.b64decode(image.base64)
            for number, image in enumerate(turn.images, 1)
        }
        # With "=", or the final "-" would be taken for one more image.
        return Invocation([*arguments, *(f"--image={path}" for path in images), "-"], images)

    def read(self, line: Json, report: Report) -> list[Event]:
        kind = text_at(line, "type")
        report.began = True
        if kind == "thread.started":
            report.session_id = text_at(line, "thread_id")
            return [Event("session", f"Codex thread {report.session_id}")]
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

    def diagnose(self, report: Report, stderr: str) -> Failure | None:
        # Good runs fill stderr with warnings too, so only a line that opens with "Error" counts.
        fatal = re.search(r"^(Error|error:).*(\n(?!\n|\d{4}-|WARNING).*){0,5}", stderr, re.MULTILINE)
        cause = report.error if report.ended or not fatal else fatal[0]
        if not cause:
            return None
        said = f"Codex failed: {clip(cause.strip(), 2_000)}"
        for pattern, reason, fix in _ANY_TIME if report.began else (*_BEFORE_START, *_ANY_TIME):
            if re.search(pattern, cause, re.IGNORECASE):
                return Failure(reason, f"{said}\n{fix}")
        return Failure("agent_error", said) if report.ended or fatal else None

    def session_facts(self, session_id: str) -> SessionFacts:
        return self._home.facts(session_id)


def _plain(message: str) -> str:
    """The sentence inside a provider's JSON error, when Codex passes on the raw body."""
    body = parse_line(message.encode())
    return text_at(body, "error", "message") or text_at(body, "detail") or message


def _read_item(item: Json, completed: bool, report: Report) -> list[Event]:
    kind, name = text_at(item, "type"), text_at(item, "id")
    status = "running" if not completed else "failed" if item.get("status") in ("failed", "declined") else "completed"
    if kind == "command_execution":
        command, code = text_at(item, "command"), item.get("exit_code")
        code = code if isinstance(code, int) else None
        report.commands[name] = Command(one_line(command, 500), code)
        output = clip(text_at(item, "aggregated_output"), MAX_DETAIL)
        return [Event("command", clip(command, MAX_DETAIL), item=name, status=status, output=output, exit_code=code)]
    if kind == "mcp_tool_call":
        return [_read_tool_call(item, status, report)]
    if kind == "todo_list":
        steps = (f"- [{'x' if s.get('completed') else ' '}] {text_at(s, 'text')}" for s in objects_at(item, "items"))
        return [Event("plan", clip("\n".join(steps), MAX_DETAIL), item=name)]
    if not completed:
        return []
    if kind == "agent_message":
        report.answer = clip(text_at(item, "text"), MAX_ANSWER)
        return [Event("message", report.answer)] if report.answer else []
    if kind == "file_change":
        changes = objects_at(item, "changes")
        report.patched.update(text_at(change, "path") for change in changes)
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
