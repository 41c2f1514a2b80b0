"""The `tasks`, `show` and `cancel` commands."""

from __future__ import annotations

import argparse
import sys

from hermes_codex.base.errors import NotFound
from hermes_codex.base.files import Json
from hermes_codex.base.text import one_line
from hermes_codex.cli import terminal
from hermes_codex.cli.flag_types import number
from hermes_codex.core.call_events import ANSWERED
from hermes_codex.core.options import AGENTS, OPTION_NAMES

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def tasks(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("--state", help="working, queued, running, completed, failed, canceled or rejected")
    parser.add_argument("--direction", choices=("outbound", "inbound"), help="outbound is Hermes to Codex")
    parser.add_argument("--context", metavar="NAME")
    parser.add_argument("--limit", type=number(int, 1, 5_000), default=20, metavar="N", help="default %(default)s")
    parser.add_argument("--json", action="store_true")
    terminal.examples(parser, "--state failed", "--context shop --json")
    args = parser.parse_args(arguments)
    filters = {"state": args.state, "direction": args.direction, "context": args.context, "limit": args.limit}
    bridge = terminal.connect(args)
    rows = bridge.get("tasks", **filters)["tasks"][: args.limit]
    if args.json:
        terminal.print_json(rows)
    elif rows:
        waits = bridge.get("status").get("waiting", ()) if any(row["state"] == "WORKING" for row in rows) else ()
        paused = {task_id for wait in waits if wait.get("paused") for task_id in wait["tasks"]}
        heading = ("ID", "STATE", "TO", "CREATED", "CONTEXT", "TASK")
        terminal.print_table([heading, *(_cells(row, is_paused=row["id"] in paused) for row in rows)])
    else:
        terminal.remark("No tasks.")
    return 0


def show(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("task", metavar="ID", help="an id, or at least its first four characters")
    parser.add_argument("--diff", action="store_true", help="print only the unified diff")
    parser.add_argument("--json", action="store_true")
    terminal.examples(parser, "3f2a", "3f2a --diff > change.patch")
    args = parser.parse_args(arguments)
    task = terminal.connect(args).get("tasks", args.task, diff=1 if args.diff else None)
    if args.json:
        terminal.print_json(task)
    elif args.diff:
        _print_diff(task)
    else:
        _print_task(task)
    return 0


def cancel(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("task", metavar="ID", help="an id, or at least its first four characters")
    terminal.examples(parser, "3f2a", more="exit codes: 0 canceled, 1 it had already ended otherwise, 2 could not ask")
    args = parser.parse_args(arguments)
    bridge = terminal.connect(args)
    task_id = bridge.get("tasks", args.task)["id"]
    bridge.rpc("CancelTask", {"id": task_id})
    task = bridge.follow(task_id, lambda event: None)
    if task["state"] != "canceled":
        terminal.remark(f"Task {task_id} had already ended as {task['state']}.", "yellow")
        return 1
    terminal.say("\n".join([task["status"], *([task["receipt"]["summary"]] if task["receipt"] else [])]))
    return 0


def _cells(row: Json, *, is_paused: bool) -> tuple[str, ...]:
    state = "queued" if row["queued"] else row["state"].lower().replace("working", "running")
    state = {"queued": "held", "running": "paused"}.get(state, state) if is_paused else state
    state = ANSWERED if row["reason"] == ANSWERED else state
    prefix, dash, rest = row["id"].partition("-")
    short_id = prefix if len(prefix) == 8 else prefix + dash + rest[:8]  # past "inb-" or "task-"
    created, context = terminal.local_time(row["created_at"]), one_line(row["contextId"], 24)
    return short_id, state, _callee(row), created, context, one_line(row["summary"], 50)


def _callee(task: Json) -> str:
    return "Hermes" if task["source"] == "hermes_mcp" else AGENTS.get(task["agent"], "Codex")


def _print_task(task: Json) -> None:
    facts = {
        "Task": task["id"],
        "State": task["state"] + (f" ({task['reason']})" if task["reason"] not in ("", task["state"]) else ""),
        "To": _callee(task),
        **{name.title(): task[name] for name in (*OPTION_NAMES, "profile") if name != "agent" and name in task},
        "Attached": ", ".join(task.get("attachments", ())),
        "Context": task["context_id"],
        "Thread": task["session_id"],
        "Open it with": task.get("open_command", ""),
        **{
            name.title(): terminal.local_time(task[f"{name}_at"])
            for name in ("created", "finished")
            if task[f"{name}_at"]
        },
    }
    terminal.print_table([(name, value) for name, value in facts.items() if value])
    sections = {
        "Prompt": task["prompt"],
        "On the way": "\n".join(one["words"] for one in task["remarks"]),
        "Answer": task["answer"],
        "Status": task["status"],
        "Notes": "\n".join(task["notices"]),
        "Receipt": task["receipt"] and task["receipt"]["summary"],
    }
    for heading, text in sections.items():
        if text:
            terminal.say(f"\n{heading}", "dim")
            terminal.say(text.rstrip("\n"))


def _print_diff(task: Json) -> None:
    if task["diff"] is None:
        raise NotFound(f"Task {task['id']} has no diff. One is kept for each finished run on git repositories.")
    if not sys.stdout.isatty():
        sys.stdout.write(task["diff"])  # byte for byte, or it would not apply
        return
    for line in task["diff"].removesuffix("\n").split("\n"):
        terminal.say(line.removesuffix("\r"), _DIFF_COLOURS.get(line[:1], ""))
