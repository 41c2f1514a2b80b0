"""The commands that control a background bridge: `start`, `stop`, `status`, `retry` and `ui`."""

from __future__ import annotations

import argparse
import os
import shlex
import time
from dataclasses import replace
from pathlib import Path

from hermes_codex.access.passphrase import SET_IT
from hermes_codex.base.errors import Conflict
from hermes_codex.base.files import Json
from hermes_codex.base.invocation import as_typed, typed_command
from hermes_codex.base.redact import redact
from hermes_codex.base.system import programs
from hermes_codex.base.text import count, duration, one_line
from hermes_codex.cli import terminal
from hermes_codex.cli.bridge_flags import add_bridge_flags
from hermes_codex.clients.bridge import background
from hermes_codex.clients.bridge.background import Launch
from hermes_codex.clients.bridge.client import BridgeClient, NotRunning
from hermes_codex.core.asking import MODE_MEANINGS, NEVER
from hermes_codex.core.options import AGENTS

_COMING_BACK = 1.5
_PATH_FLAGS = ("--workspace", "--allow-workspace", "--token-file", "--sign-key")
_PROGRAM_FLAGS = tuple(f"--{agent}" for agent in AGENTS)  # a path, or a name on PATH


def start(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    add_bridge_flags(parser)
    parser.add_argument("--reset", action="store_true", help="forget the saved flags, and use only those given")
    parser.allow_abbrev = False  # flags are saved, and matched later, as they are spelled
    more = "It uses the flags of the last `start` or `install`. One that is given changes that setting, from now on."
    terminal.examples(parser, "", "--codex-timeout 7200", "--reset --workspace ~/code", more=more)
    args = parser.parse_args(arguments)
    bridge = terminal.connect(args)
    state = bridge.state
    flags, saved = _flags_to_save(arguments), background.saved_launch(state)
    if saved and not args.reset:
        launch = saved.with_flags(flags)
    else:
        launch = replace(saved or Launch((), ""), arguments=tuple(flags), cwd=os.getcwd())
    if running := background.start_and_save(state, launch, os.environ):
        if (flags or args.reset) and launch != background.saved_launch(state):  # a rival `start` may have saved its own
            raise Conflict(f"A bridge is already running at {running['url']}. Run `stop` first to change its flags.")
        terminal.say(f"The bridge is already running at {running['url']}.")
        return 0
    if launch.arguments != tuple(flags):
        terminal.remark(f"With the saved flags: {redact(shlex.join(launch.arguments).replace('token ', 'token='))}")
    _print_status(bridge.get("status"))
    return 0


def stop(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    terminal.examples(parser, "", more="Running tasks go on, and the next start collects their answers.")
    bridge = terminal.connect(parser.parse_args(arguments))
    if not bridge.state.root.exists():  # a bridge whose directory was removed makes it again within a second
        time.sleep(_COMING_BACK)
    before = _status(bridge)
    bridge.state.create()
    bridge.state.stopped_file.touch()  # first, or a waiting MCP server would start the bridge again
    background.stop_bridge(bridge.state)
    if before is None:
        terminal.say("No bridge was running.")
    elif lost := before.get("runs_without_files"):
        terminal.say(f"Stopped, and so were the agents of {count(lost, 'task')}, whose files had been removed.")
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


def retry(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    terminal.examples(parser, "", more="Use it once a limit has lifted early, or after logging in or adding credit.")
    parser.add_argument("--context", default="", metavar="NAME", help="also run the tasks that a failure holds there")
    args = parser.parse_args(arguments)
    reply = terminal.connect(args).post("retry", context=args.context)
    waiting, held = reply["tasks"], ", ".join(reply.get("held", ()))  # an older bridge names none
    terminal.say(f"Trying now, for {count(len(waiting), 'waiting task')}." if waiting else "No task was waiting.")
    if held:
        terminal.say(f"A failure still holds tasks on: {held}")
        terminal.say(f"To run one anyway, use `{typed_command()} retry --context NAME`.")
    return 0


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


def _flags_to_save(arguments: list[str]) -> list[str]:
    """Return the flags with full paths, since the bridge starts in the saved folder, which may not be this one."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--state-dir")
    parser.add_argument("--reset", action="store_true")
    for flag in (*_PATH_FLAGS, *_PROGRAM_FLAGS):
        parser.add_argument(flag, dest=flag, action="append", default=[])
    named, flags = parser.parse_known_args(arguments)
    for flag in (*_PATH_FLAGS, *_PROGRAM_FLAGS):
        for value in getattr(named, flag):
            is_path = os.path.dirname(value) if flag in _PROGRAM_FLAGS else value
            path = Path(os.path.abspath(os.path.expanduser(value)))
            path = programs.lasting(path, os.environ) if flag in _PROGRAM_FLAGS else path
            flags += [flag, str(path) if is_path else value]
    return flags


def _status(bridge: BridgeClient) -> Json | None:
    try:
        return bridge.get("status")
    except NotRunning:
        return None


def _network(found: Json) -> str:
    reach = found.get("sandbox_network", "")
    allowed = "on" if found.get("allow_network") else "packages" if found.get("allow_packages") else ""
    facts = (
        "a loopback for each command" if reach == "loopback" else reach,
        allowed and f"/network {allowed} is allowed",
        (domains := ", ".join(found.get("allowed_domains", ()))) and f"packages may also come from {domains}",
    )
    return "; ".join(filter(None, facts))


def _print_status(found: Json) -> None:
    terminal.say(f"The bridge is running at {found['url']}", "green")
    facts = {
        "Version": f"{found['version']}, process {found['pid']}, up for {duration(found['uptime_seconds'])}",
        "Workspace": found["workspace"],
        "Also allowed": ", ".join(found["allowed_workspaces"][1:]),
        "Sandbox": found["sandbox"],
        "Network": _network(found),
        "Codex adds": " and ".join(found.get("sandbox_added", ())),
        "Approvals": f"{(mode := found.get('approvals', NEVER))}: {MODE_MEANINGS[mode]}",
        "Tasks": f"{found['running']} running (of {found['max_concurrent']}), {found['queued']} queued",
        "Copies": f"{found.get('max_isolated', 0)} more may run in private copies"
        + (", the default" if found.get("isolate") else ""),
        "State": found["state_dir"],
        "Damaged": ", ".join(found["damaged_files"]),
    }
    for name, value in facts.items():
        if value:
            terminal.say(f"  {name:<13}{value}")
    for one in found.get("asking", ()):
        terminal.say(f"  {'Asking':<13}{one['status']}. `{typed_command()} show {one['task'][:8]}` has it.", "yellow")
    for wait in found.get("waiting", ()):
        which = wait["tasks"][0][:8] if len(wait["tasks"]) == 1 else count(len(wait["tasks"]), "task")
        terminal.say(f"  {'Waiting':<13}{which}: {one_line(wait['status'], 700)}", "yellow")
    if any("until" in wait for wait in found.get("waiting", ())):
        terminal.say(f"  {'':<13}`{typed_command()} retry` tries now.")
    problem = found["agents"][found["agent"]]["problem"]
    lack = found.get("passphrase_lacking") and as_typed(f"{found['passphrase_lacking']} {SET_IT}")
    sandbox = [*found.get("sandbox_gaps", ()), *found.get("sandbox_notes", ())]
    for warning in filter(None, [problem, *sandbox, lack, *found["warnings"], *found.get("approval_warnings", ())]):
        terminal.remark(warning, "yellow")
