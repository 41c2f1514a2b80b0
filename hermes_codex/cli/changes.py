"""The `copies` and `get` commands, and one command for each verb on a conversation's changes."""

from __future__ import annotations

import argparse
import sys
import uuid
from dataclasses import asdict

from hermes_codex.base.errors import BridgeError, InvalidParams
from hermes_codex.base.files import Json
from hermes_codex.base.text import count, iso_time
from hermes_codex.bridge.copying.custody import address_of, copies_in
from hermes_codex.cli import terminal
from hermes_codex.cli.send import follow_task, print_reply
from hermes_codex.copies.results import Listed
from hermes_codex.core.message import PERSON
from hermes_codex.core.verbs import CHANGE_VERBS, read_verb

_NAMED = 3


def act(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    verb = CHANGE_VERBS[parser.prog.split()[-1]]
    if verb.placeholder:
        is_optional, word = verb.placeholder.startswith("["), verb.placeholder.strip("[]")
        parser.add_argument("words", nargs="*" if is_optional else "+", metavar=word)
    for switch, meaning in verb.switches:
        parser.add_argument(f"--{switch}", action="append_const", const=f"--{switch}", dest="switches", help=meaning)
    parser.add_argument("--context", required=True, metavar="NAME", help="the conversation; `tasks` shows each one's")
    parser.add_argument("--owner", default="", metavar="NAME", help="for a guest's conversation, as `copies` shows it")
    terminal.examples(parser, f"--context shop {verb.placeholder}")
    args = parser.parse_intermixed_args(arguments)
    terminal.refuse_in_a_run(f"use `{verb.name}`", "Leave that to whoever sent it.")
    bridge = terminal.connect(args)
    argument = " ".join([*(vars(args).get("switches") or ()), *vars(args).get("words", ())])
    body = {"context": args.context, "owner": args.owner, "argument": argument, "message_id": uuid.uuid4().hex}
    done = bridge.change(verb.name, body)
    if verb.is_task:
        return follow_task(bridge, done["task"])
    if not verb.shows_patch:
        terminal.say(done["message"])
        return 0
    terminal.remark(done["message"])
    if sys.stdout.isatty():
        terminal.say(done["patch"].removesuffix("\n"))
    else:  # as it is, for `git apply`
        sys.stdout.write(done["patch"])
    return 0


def get(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("path", metavar="PATH", help="relative to the conversation's workspace")
    parser.add_argument("--context", required=True, metavar="NAME", help="the conversation; `tasks` shows each one's")
    terminal.examples(parser, "--context shop chart.png > chart.png")
    args = parser.parse_args(arguments)
    terminal.refuse_in_a_run("use `get`", "Leave that to whoever sent it.")
    if read_verb(text := f"/get {args.path}") is None:
        raise InvalidParams("A path cannot hold a line break.")
    print_reply(terminal.connect(args).submit(text, args.context, {"sender": PERSON}))
    return 0


def copies(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("--json", action="store_true")
    terminal.examples(parser, "", more="Only the verdicts need a running bridge. `keep` and `discard` act on a copy.")
    args = parser.parse_args(arguments)
    listing = copies_in(terminal.state_of(args)).upkeep.listing()
    verdicts = _verdicts(args)
    rows = [_row(one) | {"check": verdicts.get(address_of(one.key))} for one in listing if one.folder]
    if args.json:
        terminal.print_json(rows)
        return 0
    if rows:
        terminal.print_table([("CONTEXT", "SIZE", "LAST USED", "NOT KEPT", "CHECK", "FOLDER"), *map(_cells, rows)])
    saved = _megabytes(sum(one.saved_size for one in listing))
    terminal.remark(f"{'' if rows else 'No private copies. '}What undo and restore need takes {saved}.")
    return 0


def _verdicts(args: argparse.Namespace) -> dict[tuple[str, str], Json | None]:
    """Return the verdict on each copy with unkept work, by owner and context. Only a running bridge can tell."""
    try:
        return {(one["owner"], one["context"]): one["check"] for one in terminal.connect(args).get("copies")["copies"]}
    except BridgeError:
        return {}


def _row(copy: Listed) -> Json:
    owner, context = address_of(copy.key)
    places = {"folder": str(copy.folder), "checkout": str(copy.checkout or ""), "used_at": iso_time(copy.used)}
    facts = {name: value for name, value in asdict(copy).items() if name in ("size", "unkept", "ignored", "held")}
    return {"context": context, "owner": owner} | places | facts


def _cells(row: Json) -> tuple[str, ...]:
    unkept, ignored = row["unkept"], row["ignored"]
    named = f"{count(len(unkept), 'file')}: {', '.join(unkept[:_NAMED])}{', ...' if len(unkept) > _NAMED else ''}"
    what = (
        named
        if unkept
        else row["held"] or (f"only build output: {', '.join(ignored[:_NAMED])}" if ignored else "nothing")
    )
    verdict = (
        "" if not row["check"] else "stale" if row["check"]["stale"] else row["check"]["verdict"].replace("_", " ")
    )
    context = f"{row['context']} (--owner {row['owner']})" if row["owner"] else row["context"]
    return context, _megabytes(row["size"]), terminal.local_time(row["used_at"]), what, verdict, row["folder"]


def _megabytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MB"
