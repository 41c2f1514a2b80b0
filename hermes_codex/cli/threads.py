"""The `threads` and `deliver` commands. Neither needs a running bridge."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
import threading

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.files import Json
from hermes_codex.base.text import one_line
from hermes_codex.cli import terminal
from hermes_codex.cli.flag_types import number
from hermes_codex.cli.foreground import stopped_by_signals
from hermes_codex.clients.codex import delivery
from hermes_codex.clients.codex.app_server import app_server
from hermes_codex.clients.codex.program import find_codex
from hermes_codex.clients.codex.threads import Result, Verdict, list_threads, unknown

EXIT_CODES = {Verdict.RECEIVED: 0, Verdict.NOT_DELIVERED: 3, Verdict.UNKNOWN: 4}
_EXITS = """exit codes:
  0  the thread received this very message; its reply, if it came in time, is on standard output
  2  bad arguments or input; nothing was sent
  3  it certainly did not, so it is safe to send again
  4  unknown; look at the thread before you send again"""


def threads(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("--limit", metavar="N", type=number(int, 1, 10_000), default=20, help="default %(default)s")
    parser.add_argument("--json", action="store_true")
    terminal.examples(parser, "", "--limit 100 --json", more="`deliver` reaches a thread that is open.")
    args = _parse(parser, arguments)
    with app_server(find_codex(args.codex, terminal.state_of(args), os.environ)) as server:
        found = list_threads(server, args.limit)
    if args.json:
        terminal.print_json(found)
    elif found:
        terminal.print_table([("THREAD", "OPEN", "UPDATED", "WORKSPACE", "TITLE"), *map(_cells, found)])
    else:
        terminal.say(f"Codex has no threads in {server.home}.")
    return 0


def deliver(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    add = parser.add_argument
    add("thread", metavar="THREAD_UUID", help="as `threads` lists it; the message is read from standard input")
    add("--from", dest="sender", metavar="LABEL", default="the command line", help="who the thread is told is writing")
    add("--timeout", metavar="N", type=number(float, 0.1, 86_400), default=60, help="seconds; default %(default)s")
    terminal.examples(parser, "01a2accc-63bf-7120-b75c-851fc3714ed1 --from ci < failure.txt", more=_EXITS)
    args = _parse(parser, arguments)
    if sys.stdin is None or sys.stdin.isatty():
        raise InvalidParams("Pipe the message in on standard input.")
    letter = delivery.Letter(args.thread, terminal.read_stdin(), args.sender, args.timeout)
    state, stop = terminal.state_of(args), threading.Event()
    with stopped_by_signals(stop, "SIGHUP"):  # an interrupted delivery must not leave its message in the queue
        try:
            result = delivery.deliver(letter, state, os.environ, args.codex, stop, _warn)
        except Exception as error:  # any other exit code would say that nothing was sent
            result = unknown(f"The delivery broke off ({error!r}).")
        _print(result)
    return EXIT_CODES[result.verdict]


def _parse(parser: argparse.ArgumentParser, arguments: list[str]) -> argparse.Namespace:
    parser.add_argument("--codex", metavar="PATH", default="", help="Codex's program; default: the bridge's")
    return parser.parse_args(arguments)


def _cells(thread: Json) -> tuple[str, ...]:
    updated, is_open = terminal.local_time(thread["updated_at"]), "yes" if thread["open"] else "no"
    return thread["id"], is_open, updated, thread["workspace"], one_line(thread["title"], 50)


def _warn(text: str) -> None:
    with contextlib.suppress(OSError):
        terminal.remark(text, "yellow")


def _print(result: Result) -> None:
    """Print the delivery's result. Ignore a closed pipe, to preserve the exit code."""
    try:
        terminal.remark(result.account, "green" if result.verdict is Verdict.RECEIVED else "red")
        if result.reply:
            terminal.say(result.reply.removesuffix("\n"))
    except OSError:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
