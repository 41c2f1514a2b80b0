"""The `install` and `uninstall` commands."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from pathlib import Path

from hermes_codex.base.invocation import as_typed
from hermes_codex.base.text import count
from hermes_codex.base.version import PROGRAM
from hermes_codex.cli import terminal
from hermes_codex.cli.bridge_flags import choose_workspace
from hermes_codex.cli.doctor import examine, plan_for, report
from hermes_codex.cli.flag_types import number
from hermes_codex.clients.bridge.background import saved_launch
from hermes_codex.setup import uninstaller
from hermes_codex.setup.changes import SetupChanges
from hermes_codex.setup.doctor.check_sandbox import ELEVATED_CHECK, PASSPHRASE_CHECK
from hermes_codex.setup.doctor.findings import FAIL, TODO, Finding
from hermes_codex.setup.installer import Installer
from hermes_codex.setup.planning import InstallChoices
from hermes_codex.setup.purge import purge
from hermes_codex.setup.record import record_file
from hermes_codex.setup.steps import Steps

_EXITS = "exit codes: 0 done, 1 a part failed, 2 refused before any change"


def install(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    add = parser.add_argument
    add("--workspace", metavar="DIR", default="", help="where Codex works; default: as before, or the current folder")
    add("--port", type=number(int, 1, 65535), default=0, help="the bridge's; default: as before, or 9998")
    add("--profile", metavar="NAME", action="append", default=[], help="a Hermes profile; default: the active one")
    add("--python", metavar="PATH", default="", help="runs the bridge and its servers; default: as before, or this one")
    add("--codex", metavar="PATH", default="", help="Codex's program; default: found on PATH")
    add("--hermes-cli", metavar="PATH", default="", help="Hermes's program; default: found on PATH")
    add("--claude", metavar="PATH", nargs="?", const="", help="also give Claude Code the tool ask_codex")
    add("--autostart", action=argparse.BooleanOptionalAction, help="start at log-on; default: as before, or yes")
    add("--plugin", action=argparse.BooleanOptionalAction, help="tells a chat of its task; default: as before, or yes")
    add("--no-start", action="store_true", help="do not start the bridge now")
    add("--dry-run", action="store_true", help="print each change, and make none")
    terminal.examples(
        parser,
        "--dry-run",
        "--workspace ~/code",
        "--profile web-dev --claude",
        more=f"To undo it: `uninstall`, or install.sh --uninstall.\n{_EXITS}",
    )
    args = parser.parse_args(arguments)
    changes, steps = _begin(args)
    state = changes.state
    choices = InstallChoices(**{field.name: getattr(args, field.name) for field in fields(InstallChoices)})

    def choose(named: str) -> Path:
        return choose_workspace(named, os.environ, state, terminal.say)

    installer = Installer(changes, plan_for(state, saved_launch(state)), choices, os.environ, choose)
    installer.run(steps)
    if not args.dry_run:
        terminal.say("\nChecking the result", "cyan")
        report(_noting_what_is_left(examine(state), changes))
    ahead = f"`{PROGRAM} doctor --live` tries both directions, and `{PROGRAM} ui` opens the dashboard."
    code = _conclude(changes, steps, f"Installed, with {count(changes.count, 'change')}. {as_typed(ahead)}")
    if not (code or args.dry_run):
        if installer.command_advice:
            terminal.say(f"To have the command {PROGRAM}, {installer.command_advice}")
        if changes.left:
            terminal.say("Left to do:", "yellow")
        for place, step in enumerate(changes.left, 1):
            terminal.say(f"  {place}. {as_typed(step)}")
    return code


def _noting_what_is_left(findings: Iterable[Finding], changes: SetupChanges) -> Iterator[Finding]:
    """Yield the findings, and add the fix for each failure to the steps that are left for the user.

    A failure that already waits for such a step is shown as "todo" instead. The fix for a sandbox that leaves a run
    free to read the token becomes a step too.
    """
    awaited = {check for checks in changes.left.values() for check in checks}
    for finding in findings:
        if finding.status == FAIL and (finding.check in awaited or finding.fix in changes.left):
            yield replace(finding, status=TODO, fix="")
        else:
            if finding.status == FAIL or (finding.fix and finding.check in (ELEVATED_CHECK, PASSPHRASE_CHECK)):
                changes.leave(f"{finding.check}: {finding.fix}")
            yield finding


def uninstall(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("--purge", action="store_true", help="also delete the history, the tokens and the backups")
    parser.add_argument("--python", help=argparse.SUPPRESS)  # install.sh has used it, and passes it on
    parser.add_argument("--hermes-cli", metavar="PATH", default="", help="Hermes's program, if it has moved")
    parser.add_argument("--dry-run", action="store_true", help="print each change, and make none")
    terminal.examples(parser, "--dry-run", "", "--purge", more=_EXITS)
    args = parser.parse_args(arguments)
    changes, steps = _begin(args)
    state, was_installed = changes.state, record_file(changes.state).exists()
    if was_installed:
        uninstaller.uninstall(changes, steps, plan_for(state, None), args.hermes_cli, os.environ)
    if args.purge and not steps.failed:
        with steps.step("The history"):
            purge(changes)
    if not was_installed and not changes.count:
        return _conclude(changes, steps, f"Nothing is installed in {state.root}. Is another --state-dir meant?")
    kept = "" if args.purge else f" The history and the backups are in {state.root}; --purge deletes them."
    return _conclude(changes, steps, f"Uninstalled.{kept}")


def _begin(args: argparse.Namespace) -> tuple[SetupChanges, Steps]:
    changes = SetupChanges(terminal.state_of(args), terminal.say, dry_run=args.dry_run)
    return changes, Steps(changes, terminal.say)


def _conclude(changes: SetupChanges, steps: Steps, success: str) -> int:
    if steps.failed:
        terminal.say(f"\nNot finished: {'; '.join(steps.failed)}. Mend that, and run this again.", "red")
    elif changes.dry_run:
        terminal.say(f"\nA dry run: {count(changes.count, 'change')} to make, and none was made.")
    else:
        terminal.say(f"\n{success}", "green")
    return int(bool(steps.failed))
