"""A whole conversation as a file, written one call at a time."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterable

from hermes_codex.base.files import Json
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.text import iso_time, printable
from hermes_codex.bridge.history.shown_text import fenced_lines, unfinished_answer, without_escapes
from hermes_codex.core.events import PIECES
from hermes_codex.core.task import Task
from hermes_codex.store.index import row_of
from hermes_codex.web.dashboard.shapes import write_row
from hermes_codex.web.task_routes import write_detail

# An escape, a span of code and a link in angle brackets stay as they are.
_TAG_OR_LITERAL = re.compile(r"\\.|(`+)(?!`).{1,1000}?(?<!`)\1(?!`)|`+|<https?://[^\s<>]{1,2000}>|<")


def as_json(opening: Json, tasks: Iterable[Task]) -> Generator[bytes, None, None]:
    yield encode({"title": opening["title"], "context_id": opening["context_id"]})[:-1] + b',"calls":[\n'
    for number, task in enumerate(tasks):
        steps = (event for event in task.timeline() if event.kind not in PIECES)
        events = [vars(event) | {"role": event.role, "at": iso_time(event.at)} for event in steps]
        more: Json = {"events": events, "diff": task.diff, "replies": list(task.replies.values())}
        more["unfinished_answer"] = unfinished_answer(task)
        yield (b",\n" if number else b"") + encode(write_detail(task) | more)
    yield b"\n]}\n"


def as_markdown(opening: Json, tasks: Iterable[Task]) -> Generator[bytes, None, None]:
    yield f"# {_plain(opening['title'])}\n\n".encode("utf-8", "replace")
    for task in tasks:
        yield "".join(f"{block}\n\n" for block in _blocks(task)).encode("utf-8", "replace")


def _blocks(task: Task) -> list[str]:
    who = write_row(row_of(task))
    blocks = [
        f"## {_plain(who['from'] or 'You')} → {who['to']}, {iso_time(task.created)}",
        f"Call {_plain(task.id)}: {task.state.value}" + (f" ({_plain(task.reason)})" if task.reason else ""),
        "### Prompt",
        _fenced(task.prompt),
    ]
    commands = {event.item: event for event in task.events if event.kind == "command"}.values()
    transcript = "\n".join(
        f"$ {event.text}\n{event.output}".rstrip() + (f"\n[exit code {event.exit_code}]" if event.exit_code else "")
        for event in commands
    )
    messages = [
        event.text for event in task.events if event.kind in ("message", "remark") and event.text != task.answer
    ]
    sections = {
        "Corrections": "\n\n".join(_fenced(one.text) for one in task.corrections),
        "Replies": "\n\n".join(map(_fenced, task.replies.values())),
        "Commands": transcript and _fenced(transcript),
        "Messages": "\n\n---\n\n".join(map(_contained, messages)),
        "Answer": _contained(task.answer),
        "Unfinished answer": _contained(unfinished_answer(task)),
        "Outcome": task.status and _fenced(task.status),
        "Notes": task.footnote() and _fenced(task.footnote()),
        "Diff": task.diff and _fenced(task.diff, "diff"),
    }
    return blocks + [f"### {heading}\n\n{body}" for heading, body in sections.items() if body]


def _contained(markdown: str) -> str:
    """Return an agent's Markdown with its HTML as text, and no open block of code, which would swallow what follows."""
    lines = fenced_lines(_clean(markdown).rstrip())
    return "\n".join(
        line if within else _TAG_OR_LITERAL.sub(lambda found: "\\<" if found[0] == "<" else found[0], line)
        for line, within in lines
    )


def _clean(text: str) -> str:
    return printable(without_escapes(text))


def _fenced(text: str, language: str = "text") -> str:
    text = _clean(text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#|~]", r"\\\g<0>", _clean(" ".join(text.split())))
