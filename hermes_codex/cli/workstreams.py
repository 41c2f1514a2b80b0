"""The `workstreams` command, which lists, rotates and closes named conversations."""

from __future__ import annotations

import argparse

from hermes_codex.base.files import Json
from hermes_codex.cli import terminal


def workstreams(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("action", nargs="?", default="list", choices=("list", "rotate", "close"))
    parser.add_argument("name", nargs="?", help="the workstream to rotate or close")
    parser.add_argument("--json", action="store_true")
    more = "After either, the next message starts a new thread. Only rotate hands it a digest of the last exchanges."
    terminal.examples(parser, "", "rotate shop", "close shop", more=more)
    args = parser.parse_intermixed_args(arguments)
    bridge = terminal.connect(args)
    if args.action != "list" and not args.name:
        parser.error(f"name the workstream to {args.action}")
    is_listing = args.action == "list"
    reply = bridge.get("workstreams") if is_listing else bridge.post("workstreams", args.name, args.action)
    if args.json:
        terminal.print_json(reply["workstreams"] if is_listing else reply)
    elif args.action == "rotate":
        terminal.say(f"It goes on as {reply['context_id']}.")
    elif args.action == "close":
        terminal.say(f"Closed {reply['context_id']}.")
    elif rows := reply["workstreams"]:
        heading = ("NAME", "GENERATION", "STATUS", "MESSAGES", "TOKENS", "LAST USED", "NOTE")
        terminal.print_table([heading, *map(_cells, rows)])
    else:
        terminal.remark("No workstreams. A context id that does not start with ctx- makes one.")
    return 0


def _cells(row: Json) -> tuple[str, ...]:
    figures = (str(row["message_count"]), f"{row['estimated_tokens']:,}", terminal.local_time(row["last_used_at"]))
    note = ", ".join(row["warnings"].values()) or row["rotate_reason"]
    return row["name"], f"#{row['generation']:02d}", row["status"], *figures, note
