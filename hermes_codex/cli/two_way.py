"""The `steer`, `approve` and `deny` commands, with which a person speaks to a running task."""

from __future__ import annotations

import argparse
import functools

from hermes_codex.base.errors import Conflict
from hermes_codex.base.files import Json
from hermes_codex.base.words import with_parts
from hermes_codex.cli import terminal
from hermes_codex.cli.passphrase import read_passphrase
from hermes_codex.clients.bridge.client import BridgeClient, NeedsPassphrase
from hermes_codex.core.message import PERSON
from hermes_codex.core.sentences import say


def steer(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    _add_task(parser)
    parser.add_argument("text", nargs="+", help="the correction; - reads it from standard input")
    terminal.examples(parser, '3f2a "Leave the public API as it is"')
    args = parser.parse_intermixed_args(arguments)
    bridge, task = _open(args)
    text = terminal.read_stdin() if args.text == ["-"] else " ".join(args.text)
    steered = bridge.submit(f"/steer {text}", options={"sender": PERSON}, task_id=task["id"])
    terminal.say("\n".join(steered["metadata"].get("notices", [])[:1]))
    terminal.remark(f"`watch {steered['id'][:8]}` follows the task.")
    return 0


def approve(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    _add_task(parser)
    terminal.examples(parser, "3f2a", "3f2a --request 9c41d07e")
    return _decide(parser, arguments, "approve")


def deny(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    _add_task(parser)
    parser.add_argument("reason", nargs="*", help="for the agent, which then goes on")
    terminal.examples(parser, '3f2a "Use the mirror instead"')
    return _decide(parser, arguments, "deny")


def _add_task(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="ID", help="the task's id, or at least its first four characters")


def _decide(parser: argparse.ArgumentParser, arguments: list[str], decision: str) -> int:
    parser.add_argument("--request", default="", metavar="ID", help="the request that you read; no other is decided")
    args = parser.parse_intermixed_args(arguments)
    bridge, task = _open(args)
    body = {"decision": decision, "request": args.request, "reason": " ".join(getattr(args, "reason", ()))}
    post = functools.partial(bridge.post, "tasks", task["id"], "decision", **with_parts({"by": say("by_command_line")}))
    try:
        done = post(**body)
    except NeedsPassphrase:
        if not (asked := task["request"]) or args.request not in ("", asked["id"]):
            raise Conflict(
                "The task has only just made that request. Read it with `show`, and approve again."
            ) from None
        terminal.remark("\n".join(f"| {line}" for line in asked["subject"].split("\n")), "")
        done = post(**body | {"request": asked["id"], "passphrase": read_passphrase("Passphrase, to approve that: ")})
    terminal.say(done["message"])
    return 0


def _open(args: argparse.Namespace) -> tuple[BridgeClient, Json]:
    terminal.refuse_in_a_run("steer or decide for one", "Say what you need instead.")
    bridge = terminal.connect(args)
    return bridge, bridge.get("tasks", args.task)
