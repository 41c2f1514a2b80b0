"""The `doctor` command, which checks an installation and says how to mend it."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from hermes_codex.base.invocation import as_typed
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.text import count, printable
from hermes_codex.cli import terminal
from hermes_codex.cli.bridge_flags import add_bridge_flags
from hermes_codex.clients.bridge.background import Launch, saved_launch
from hermes_codex.setup.doctor.checkup import Checkup
from hermes_codex.setup.doctor.findings import FAIL, OK, TODO, WARN, Finding, guarded
from hermes_codex.setup.plan import Plan, SavedFlagsParser

_LABELS = {OK: ("ok   ", "green"), WARN: ("WARN ", "yellow"), FAIL: ("FAIL ", "red"), TODO: ("todo ", "cyan")}


def doctor(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("--live", action="store_true", help="also send one real message each way")
    parser.add_argument("--json", action="store_true")
    terminal.examples(parser, "", "--live", "--json", more="exit codes: 0 no check failed, 1 some did")
    args = parser.parse_args(arguments)
    findings = examine(terminal.state_of(args), live=args.live)
    if not args.json:
        return int(report(findings) > 0)
    found = list(findings)
    is_well = all(finding.status != FAIL for finding in found)
    terminal.print_json({"ok": is_well, "checks": list(map(asdict, found))})
    return int(not is_well)


def plan_for(state: StateDir, launch: Launch | None) -> Plan:
    parser = SavedFlagsParser(str(state.launch_file), add_help=False)
    add_bridge_flags(parser)
    return Plan(state, launch or Launch((), os.path.expanduser("~")), parser)


def examine(state: StateDir, *, live: bool = False) -> Iterator[Finding]:
    def findings() -> Iterator[Finding]:
        yield from Checkup(plan_for(state, saved_launch(state)), os.environ, live=live).findings()

    return guarded("Saved flags", findings())


def report(findings: Iterable[Finding]) -> int:
    """Print each finding as it comes, and return the number of failures."""
    statuses = []
    for finding in findings:
        statuses.append(finding.status)
        print(terminal.paint(*_LABELS[finding.status]), printable(as_typed(f"{finding.check}: {finding.detail}")))
        if finding.fix:
            terminal.say(f"      Fix: {as_typed(finding.fix)}")
    terminal.say(f"{count(statuses.count(FAIL), 'failure')}, {count(statuses.count(WARN), 'warning')}.")
    return statuses.count(FAIL)
