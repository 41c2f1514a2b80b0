"""The `mcp` command, which serves `ask_codex`. Clients drop a slow server, so the tools load on their first use."""

from __future__ import annotations

import argparse
import os

from hermes_codex.mcp.codex_catalog import codex_catalog
from hermes_codex.mcp.stdio import serve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hermes_codex.base.files import Json
    from hermes_codex.mcp.catalog import Call


def mcp(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    add = parser.add_argument
    add("--allow-threads", action="store_true", help="let ask_codex write to open threads, outside the bridge's limits")
    add("--codex", metavar="PATH", default="", help="Codex's program, for --allow-threads; default: the bridge's")
    add("--client", metavar="NAME", default="", help="whose answers get_messages returns; default: the client's name")
    parser.epilog = f"examples:\n  claude mcp add codex_bridge -- {parser.prog}\n  {parser.prog} --allow-threads"
    args = parser.parse_args(arguments)

    def run(tool: str, call: Call) -> Json:
        from hermes_codex.mcp.ask_codex import AskCodex

        return AskCodex(os.environ, args.state_dir, args.codex, args.client).run(tool, call)

    serve(codex_catalog(run, allow_threads=args.allow_threads))
    return 0
