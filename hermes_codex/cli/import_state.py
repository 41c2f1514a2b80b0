"""The `import` command, which brings over the original's history."""

from __future__ import annotations

import argparse
from pathlib import Path

from hermes_codex.cli import terminal
from hermes_codex.store.original import import_original
from hermes_codex.store.ownership import mark_format, owning
from hermes_codex.store.shelf import storing


def import_state(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("source", metavar="DIR", help="the original's state directory, which is only read")
    parser.epilog = f"example:\n  {parser.prog} ~/work/tools/.codex-a2a"
    args = parser.parse_args(arguments)
    state = terminal.state_of(args)
    with owning(state), storing(state):
        imported = import_original(state, Path(args.source).expanduser().resolve())
        mark_format(state)
    terminal.say(str(imported))
    return 1 if imported.problems else 0
