"""`start`, `stop`, `status` and `ui`."""

from __future__ import annotations

import argparse
import os
import shlex
from dataclasses import replace

from hermes_codex.cli import terminal
from hermes_codex.cli.bridge_flags import add_bridge_flags
from hermes_codex.clients.bridge import background
from hermes_codex.clients.bridge.background import Launch
from hermes_codex.clients.bridge.client import BridgeClient, NotRunning
from hermes_codex.errors import Conflict
from hermes_codex.files import Json
from hermes_codex.invocation import typed_command
from hermes_codex.redact import redact
from hermes_codex.text import count, duration


def start(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    add_bridge_flags(parser)
    more = "With no flags it uses those of the last `start` or `install`. Flags that are given replace them all."
    terminal.examples(parser, "", "--workspace ~/code --max-concurrent 2", more=more)
    args = parser.parse_args(arguments)
    bridge = terminal.connect(args)
    state = bridge.state
    state_flag = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    state_flag.add_argument("--state-dir")
    flags = tuple(state_flag.parse_known_args(arguments)[1])

    saved = background.saved_launch(state)
    launch = saved if saved and not flags else replace(saved or Launch((), ""), arguments=flags, cwd=os.getcwd())
    if running := state.running_bridge():
        if flags and launch != saved:
            raise Conflict(f"A bridge is already running at {running['url']}. Run `stop` first to change its flags.")
        terminal.say(f"The bridge is already running at {running['url']}.")
        return 0
    background.start_bridge(state, launch, os.environ)
    if launch != saved:
        background.save_launch(state, launch)
    elif launch.arguments and not flags:
        terminal.remark(f"With the saved flags: {redact(shlex.join(launch.arguments).replace('token ', 'token='))}")
    _print_status(bridge.get("status"))
    return 0


def stop(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    terminal.examples(parser, "", more="Running tasks go on, and the next start collects their answers.")
    bridge = terminal.connect(parser.parse_args(arguments))
    before = _status(bridge)
    bridge.state.create()
    bridge.state.stopped_file.touch()  # first, or a waiting MCP server would start the bridge again
    background.stop_bridge(bridge.state)
    if before is None:
        terminal.say("No bridge was running.")
    elif before["running"] or before["queued"]:
        left = f"{count(before['running'], 'task')} running and {before['queued']} queued"
        terminal.say(f"Stopped, with {left}. Runs go on; the next start collects them and starts the rest.")
    else:
        terminal.say("Stopped.")
    return 0


def status(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("--json", action="store_true")
    terminal.examples(parser, "", "--json", more="exit codes: 0 running, 1 not running")
    args = parser.parse_args(arguments)
    bridge = terminal.connect(args)
    found = _status(bridge)
    if args.json:
        terminal.print_json({"up": bool(found)} | (found or {"state_dir": str(bridge.state.root)}))
    elif found:
        _print_status(found)
    else:
        terminal.say(f"No bridge is running on {bridge.state.root}. Start one with `{typed_command()} start`.")
    return 0 if found else 1


def ui(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("--print", action="store_true", help="print the link, which works once and for a minute")
    terminal.examples(parser, "", "--print")
    args = parser.parse_args(arguments)
    bridge = terminal.connect(args)
    page = f"{bridge.address()['url']}/ui"
    link = f"{page}#ticket={bridge.post('ui', 'ticket')['ticket']}"
    if not args.print:
        import webbrowser  # slow to load

        if webbrowser.open(link):
            terminal.say(f"Opened {page}")
            return 0
        terminal.remark("No browser could be opened. This link works once, for a minute:")
    print(link)
    return 0


def _status(bridge: BridgeClient) -> Json | None:
    try:
        return bridge.get("status")
    except NotRunning:
        return None


def _print_status(found: Json) -> None:
    terminal.say(f"The bridge is running at {found['url']}", "green")
    facts = {
        "Version": f"{found['version']}, process {found['pid']}, up for {duration(found['uptime_seconds'])}",
        "Workspace": found["workspace"],
        "Also allowed": ", ".join(found["allowed_workspaces"][1:]),
        "Sandbox": found["sandbox"],
        "Tasks": f"{found['running']} running (of {found['max_concurrent']}), {found['queued']} queued",
        "State": found["state_dir"],
        "Damaged": ", ".join(found["damaged_files"]),
    }
    for name, value in facts.items():
        if value:
            terminal.say(f"  {name:<13}{value}")
    for warning in found["warnings"]:
        terminal.remark(warning, "yellow")
