"""The `logs` command, which prints or follows the bridge's log."""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path

from hermes_codex.base.errors import NotFound
from hermes_codex.cli import terminal
from hermes_codex.cli.flag_types import number


def logs(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("-f", "--follow", action="store_true", help="go on printing new lines")
    parser.add_argument("-n", "--lines", type=number(int, 0), default=50, metavar="N", help="default %(default)s")
    terminal.examples(parser, "-n 200", "-f")
    args = parser.parse_args(arguments)
    path = terminal.state_of(args).log_file
    if not path.exists() and not args.follow:
        raise NotFound(f"There is no log at {path}. No bridge has run on that state directory yet.")
    lines, offset = _lines_from(path, 0)
    lines = lines[max(len(lines) - args.lines, 0) :]
    while True:
        for line in lines:
            terminal.say(line)
        if not args.follow:
            return 0
        time.sleep(0.2)
        lines, offset = _lines_from(path, offset)


def _lines_from(path: Path, offset: int) -> tuple[list[str], int]:
    """Return the whole lines from `offset`, and the next offset. On Windows, a file kept open cannot rotate."""
    try:
        with path.open("rb") as file:
            offset = file.seek(offset if file.seek(0, os.SEEK_END) >= offset else 0)
            whole_lines = b"".join(file.read().rpartition(b"\n")[:2])
    except FileNotFoundError:
        return [], 0
    return whole_lines.decode("utf-8", "replace").splitlines(), offset + len(whole_lines)
