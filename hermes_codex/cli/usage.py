"""The `usage` command, which shows the tokens used and the plan's quota."""

from __future__ import annotations

import argparse

from hermes_codex.base.files import Json
from hermes_codex.base.text import count, one_line
from hermes_codex.bridge.usage.wording import conversation_name, model_name, quota_lines
from hermes_codex.cli import terminal
from hermes_codex.cli.flag_types import number

_FIGURES = {"tasks": "TASKS", "tokens": "TOKENS", "input": "INPUT", "cached_input": "OF IT CACHED", "output": "OUTPUT"}


def usage(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("--days", type=number(int, 1, 3_660), metavar="N", help="how far back; default 30")
    parser.add_argument("--json", action="store_true")
    terminal.examples(parser, "", "--days 1", "--json", more="A task counts on the day on which it ended.")
    args = parser.parse_args(arguments)
    report = terminal.connect(args).get("usage", days=args.days)
    if args.json:
        terminal.print_json(report)
        return 0
    terminal.say("\n".join([*quota_lines(report["quota"]), ""]))
    period = count(report["days"], "day")
    if not report["total"]["tasks"]:
        terminal.say(f"No tokens in the last {period}.")
        return 0
    _print_rows("DAY", [*((row["day"], row) for row in report["by_day"]), (period, report["total"])])
    terminal.say()
    _print_rows("MODEL", [(model_name(row), row) for row in report["by_model"]])
    terminal.say()
    _print_rows("CONVERSATION", [(conversation_name(row), row) for row in report["by_conversation"]])
    if more := report["conversations"] - len(report["by_conversation"]):
        terminal.say(f"and {more:,} more")
    return 0


def _print_rows(heading: str, rows: list[tuple[str, Json]]) -> None:
    names = [name for name in _FIGURES if rows and name in rows[0][1]]
    cells = ((one_line(label, 40), *(f"{row[name]:,}" for name in names)) for label, row in rows)
    terminal.print_table([(heading, *(_FIGURES[name] for name in names)), *cells])
