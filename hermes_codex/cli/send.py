"""The `send` and `watch` commands. Progress goes to stderr, the answer to stdout, the outcome to the exit code."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from hermes_codex.a2a.standard import handouts_in
from hermes_codex.base.errors import InvalidParams, Unavailable
from hermes_codex.base.files import Json
from hermes_codex.base.text import one_line
from hermes_codex.cli import terminal
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.core.asking import QUESTION
from hermes_codex.core.checks import PASSING
from hermes_codex.core.events import PIECES
from hermes_codex.core.message import PERSON
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.options import OPTION_NAMES
from hermes_codex.core.verbs import Waits, read_verb

EXIT_NOT_PASSED = 5
EXIT_CODES = {"completed": 0, "input_required": 0, "failed": 1, "canceled": 3, "rejected": 4}
_TOLD = ("file_change", "plan", "warning", "message", "reasoning", "correction", "decision")
_LISTS = {
    "attach": "a screenshot or a file for this task alone; repeatable",
    "after": "a context whose work this task waits for and starts from; repeatable",
}
_EXITS = "exit codes: 0 completed, 1 failed, 2 could not ask, 3 canceled, 4 rejected, 5 its check did not pass"


def send(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("text", nargs="*", help="the task; with none, or -, it is read from standard input")
    parser.add_argument("--context", default="", metavar="NAME", help="the conversation to start or continue")
    for name, option in OPTIONS.items():
        shape: Json = (
            {"choices": option.choices} if option.choices and not option.is_open else {"metavar": option.placeholder}
        )
        shape |= (
            {"action": "append", "default": [], "help": _LISTS[name]} if option.is_list else {"help": option.meaning}
        )
        parser.add_argument(f"--{name}", **shape)
    parser.add_argument("--from-thread", metavar="ID", help="start from a copy of one of your own Codex threads")
    parser.add_argument("--no-wait", action="store_true", help="print the task's id and return")
    terminal.examples(
        parser,
        '--context shop --workspace ~/code/shop "Fix the failing test"',
        "--sandbox read-only < review-request.md > review.md",
        more=_EXITS,
    )
    args = parser.parse_intermixed_args(arguments)
    bridge = terminal.connect(args)
    terminal.refuse_in_a_run("send it another", "Do the work here, or say what is left.")
    bridge.address()  # before anyone types a long task
    is_typed = not args.text and sys.stdin.isatty()
    if is_typed and not (args.after or args.check):
        raise InvalidParams("Give the task as an argument, or pipe it in.")
    text = terminal.read_stdin() if args.text in ([], ["-"]) and not is_typed else " ".join(args.text)
    workspace = args.workspace and str(Path(args.workspace).expanduser().absolute())
    options = {name: getattr(args, name) for name in OPTION_NAMES} | {"workspace": workspace, "sender": PERSON}
    options |= {"sentFrom": os.getcwd(), "after": args.after}
    options |= {"fromThread": args.from_thread, "uploads": [_upload(bridge, name) for name in args.attach]}
    task = bridge.submit(text, args.context, {name: value for name, value in options.items() if value})
    if task["metadata"].get("ephemeral"):
        print_reply(task)
        return 0
    terminal.remark(f"Task {task['id']}, context {task['contextId']}")
    if "finished_at" in task and (not args.no_wait or task["status"]["state"] == "TASK_STATE_REJECTED"):
        return _conclude(bridge.get("tasks", task["id"]) | {"notices": task["metadata"].get("notices", [])})
    if args.no_wait:
        print(task["id"])
        return 0
    verb = call.verb if (call := read_verb(text)) and not call.verb.is_task else None
    if (verb and verb.waits is Waits.NEVER) or task.get("queued"):
        standing = task["metadata"].get("standing") or task["status"]["message"]["parts"][0]["text"]
        terminal.remark("\n".join([standing, *(task["metadata"].get("notices", []) if verb else [])]))
    return 0 if verb and verb.only_looks else follow_task(bridge, task["id"], task["metadata"].get("waiting"))


def print_reply(task: Json) -> None:
    """Print the reply to a verb. If it holds a file, standard output gets only that: as it is, unless on a terminal."""
    files = handouts_in(task)
    (terminal.remark if files else terminal.say)(task["artifacts"][0]["parts"][0]["text"])
    for file in files:
        if sys.stdout.isatty():
            terminal.say(file.data.decode(errors="replace"))
        else:
            sys.stdout.buffer.write(file.data)
            sys.stdout.buffer.flush()


def _upload(bridge: BridgeClient, name: str) -> str:
    try:
        return bridge.upload(Path(name).expanduser())
    except OSError as error:
        raise InvalidParams(f"{name} cannot be attached: {error.strerror}. Nothing was run.") from None


def watch(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("task", nargs="?", metavar="ID", help="an id or its beginning; default: the newest task")
    terminal.examples(parser, "", "3f2a > answer.md", more=_EXITS)
    args = parser.parse_args(arguments)
    bridge = terminal.connect(args)
    newest = [] if args.task else bridge.get("tasks", limit=1)["tasks"]
    if not args.task and not newest:
        raise InvalidParams("There is no task yet. Send one with `hermes-codex-bridge send`.")
    return follow_task(bridge, bridge.get("tasks", args.task or newest[0]["id"])["id"])


def follow_task(bridge: BridgeClient, task_id: str, told: Json | None = None) -> int:
    """Show a task's progress and its result. `told` is the hold that has been shown already, if any."""
    go_on = f"The task is unharmed. `watch {task_id[:8]}` follows it again, and `cancel {task_id[:8]}` stops it."
    progress = _Progress(bridge, task_id, told)
    try:
        return _conclude(bridge.follow(task_id, progress.event, stop_at=progress.page))
    except KeyboardInterrupt:
        terminal.remark(go_on, "yellow")
        raise
    except Unavailable as error:
        raise Unavailable(f"{error}\n{go_on}") from None


class _Progress:
    """Prints a task's events as they come."""

    def __init__(self, bridge: BridgeClient, task_id: str, hold_shown: Json | None) -> None:
        self._bridge, self._task_id, self._hold_shown = bridge, task_id, hold_shown
        self._is_mid_line = False
        self._has_drafted = False  # the message to come has been shown as it was written
        self._request_shown = ""

    def event(self, event: Json) -> None:
        kind, status, text = event["kind"], event.get("status"), one_line(event["text"], 200)
        if kind in PIECES:
            print(terminal.paint(event["text"], "dim", sys.stderr), end="", file=sys.stderr, flush=True)
            self._is_mid_line, self._has_drafted = not event["text"].endswith("\n"), kind == "draft"
            return
        if self._is_mid_line:
            print(file=sys.stderr)
        is_shown, self._is_mid_line, self._has_drafted = self._has_drafted and kind == "message", False, False
        if kind in ("command", "tool") and status == "running":
            terminal.remark(f"{'$' if kind == 'command' else '>'} {text}", "cyan")
        elif status == "failed":
            terminal.remark(f"  exit {event['exit_code']}" if "exit_code" in event else f"  failed: {text}", "red")
        elif kind == "remark":
            context = self._bridge.get("tasks", self._task_id)["context_id"]
            how = f'It goes on. To reply, from another terminal: `send --context "{context}" TEXT`.'
            terminal.remark("\n".join([*(f"| {line}" for line in event["text"].splitlines()), how]), "yellow")
        elif kind in _TOLD and not is_shown:
            terminal.remark(f"{kind.replace('_', ' ')}: {text}")

    def page(self, page: Json) -> bool:
        """Show a hold or an open request, once. Returns False, to keep following."""
        if page["state"] == "queued" and page.get("waiting") not in (None, self._hold_shown):
            task = self._bridge.get("tasks", self._task_id)
            terminal.remark(task.get("standing") or task["status"], "yellow")
            self._hold_shown = page["waiting"]
        if (request := page.get("request")) and request["id"] != self._request_shown:
            self._request_shown, named = request["id"], f"{self._task_id[:8]} --request {request['id']}"
            grant = f"`approve {named}`"
            if request["kind"] == QUESTION:
                grant = f'`send --context "{self._bridge.get("tasks", self._task_id)["context_id"]}" ANSWER`'
            terminal.remark(f"{request['text']}\nFrom another terminal, {grant}, or `deny {named}`.", "yellow")
        return False


def _conclude(task: Json) -> int:
    if task["answer"]:
        terminal.say(task["answer"].removesuffix("\n"))
    for remark in task["remarks"]:
        terminal.remark(remark["words"], "yellow")
    if task["status"]:
        terminal.remark(task["status"], "red")
    for line in [*task["notices"], *([task["receipt"]["summary"]] if task["receipt"] else [])]:
        terminal.remark(line)
    check = task["receipt"] and task["receipt"]["check"]
    return EXIT_CODES[task["state"]] or (EXIT_NOT_PASSED if check and check["verdict"] not in PASSING else 0)
