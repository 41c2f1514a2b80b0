"""What the commands that talk to a bridge share: finding it, and printing other people's text safely."""

from __future__ import annotations

import argparse
import json
import os
import sys
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import TextIO

from hermes_codex.access.origin import ORIGIN_VARIABLE
from hermes_codex.base.errors import Conflict, InvalidParams
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.text import parse_time, printable
from hermes_codex.clients.bridge.client import BridgeClient

_COLOURS = {"dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
STATE_COLOURS = {"completed": "green", "failed": "red", "rejected": "red", "running": "cyan", "queued": "yellow"}


def state_of(args: argparse.Namespace) -> StateDir:
    return StateDir.locate(os.environ, args.state_dir)


def connect(args: argparse.Namespace) -> BridgeClient:
    return BridgeClient(state_of(args))


def refuse_in_a_run(act: str, instead: str) -> None:
    """Raise Conflict if this command was given by an agent that the bridge started."""
    if os.environ.get(ORIGIN_VARIABLE):
        raise Conflict(f"A task that the bridge started may not {act}. {instead}")


def examples(parser: argparse.ArgumentParser, *tails: str, more: str = "") -> None:
    lines = [f"  {parser.prog} {tail}".rstrip() for tail in tails]
    parser.epilog = "\n".join(["examples:", *lines, *(["", more] if more else [])])


def paint(text: str, colour: str, stream: TextIO | None = None) -> str:
    """Return `text` made safe for a terminal, and coloured if `stream` is one."""
    # The classic Windows console would print the codes themselves.
    understands = os.name != "nt" or "WT_SESSION" in os.environ or "TERM" in os.environ
    wanted = (stream or sys.stdout).isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    safe = printable(text)
    return f"\x1b[{_COLOURS[colour]}m{safe}\x1b[0m" if colour and wanted and understands else safe


def say(text: str = "", colour: str = "") -> None:
    print(paint(text, colour))


def remark(text: str, colour: str = "dim") -> None:
    print(paint(text, colour, sys.stderr), file=sys.stderr)


def print_json(value: object) -> None:
    """Print `value` as ASCII JSON, which every console and shell passes on unharmed."""
    print(json.dumps(value, indent=2).replace("\x7f", "\\u007f"))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows in columns, with the first as the heading. A cell that names a state gets its colour."""
    cells = [[printable(" ".join(cell.split())) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        padded = (
            paint(cell, STATE_COLOURS.get(cell, "") if number else "dim") + " " * (width - _width(cell))
            for cell, width in zip(row, widths, strict=True)
        )
        print("  ".join(padded).rstrip())


def local_time(stamp: str) -> str:
    return f"{datetime.fromtimestamp(parse_time(stamp)):%Y-%m-%d %H:%M:%S}"


def read_stdin() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidParams(f"Standard input is not UTF-8 (byte {error.start}). Convert it and try again.") from None


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
