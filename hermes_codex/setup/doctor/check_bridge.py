"""The checks of the bridge's own side: Python, the state directory, the port, the outbox and autostart."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from hermes_codex.base.files import Json
from hermes_codex.base.state_dir import StateDir, read_token
from hermes_codex.base.text import count, one_line
from hermes_codex.base.version import VERSION
from hermes_codex.base.words import from_parts, has_note
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.clients.http import request_json
from hermes_codex.core.message import CONNECTION_CHECK
from hermes_codex.outbox import spool
from hermes_codex.setup.autostart import autostart_for, start_script
from hermes_codex.setup.doctor.findings import FAIL, OK, REINSTALL, WARN, Finding, answered
from hermes_codex.setup.plan import Plan
from hermes_codex.setup.planning import is_hermes_python, python_version
from hermes_codex.setup.record import InstallRecord
from hermes_codex.store.shelf import check_format, damaged_files

LIVE_PATIENCE = 180
RESTART = "Run `hermes-codex-bridge stop`, then `start`. Running tasks go on."


def python(plan: Plan, environ: Mapping[str, str]) -> Iterator[Finding]:
    program = Path(plan.command("start")[0])
    yield Finding("Python", OK, f"{python_version(program, environ)} ({program})")
    if is_hermes_python(program):
        fix = "Install another Python, and run `hermes-codex-bridge install --python PATH`."
        yield Finding("Python", WARN, "It is in Hermes's own environment, which an update of Hermes replaces.", fix)


def state_directory(state: StateDir) -> Iterator[Finding]:
    check, root = "State directory", state.root
    if not root.is_dir():
        yield Finding(check, FAIL, f"There is no folder {root}.", f"{REINSTALL} Or give the right --state-dir.")
        return
    check_format(state)
    read_token(state.inbound_token_file)
    if not os.access(root, os.W_OK | os.X_OK):
        yield Finding(
            check, FAIL, f"{root} cannot be written.", "Make yourself its owner, or give another --state-dir."
        )
    elif os.name != "nt" and stat.S_IMODE(root.stat().st_mode) & 0o077:
        yield Finding(check, FAIL, f"Other users can open {root}, which holds tokens.", f'Run `chmod 700 "{root}"`.')
    elif damaged := damaged_files(state):
        detail = f"{count(len(damaged), 'unreadable record')} set aside in {state.damaged}."
        yield Finding(check, WARN, detail, "Look at them, then delete them.")
    else:
        yield Finding(check, OK, str(root))


def bridge(plan: Plan, status: Json | None) -> Iterator[Finding]:
    check, port = "Bridge", plan.flags.port
    if status is None:
        if plan.port_is_taken():
            fix = "Stop that program (it may be the original bridge), or run `hermes-codex-bridge install --port N`."
            yield Finding(check, FAIL, f"It is not running, and another program has port {port}.", fix)
        else:
            yield Finding(check, FAIL, f"It is not running. Port {port} is free.", "Run `hermes-codex-bridge start`.")
        return
    yield Finding(check, OK, f"{status['url']}, working in {status['workspace']} ({status['sandbox']})")
    if not os.path.isdir(status["code_dir"]):
        yield Finding(check, FAIL, f"It was started from {status['code_dir']}, which is gone.", REINSTALL)
    if not os.path.isdir(status["workspace"]):
        yield Finding(check, FAIL, "Its workspace is gone.", "Run `hermes-codex-bridge install --workspace DIR`.")
    if port and plan.state.launch_file.exists() and not status["url"].endswith(f":{port}"):
        fix = f"{RESTART} Or run `hermes-codex-bridge install --port N`."
        yield Finding(check, WARN, f"Its saved port is {port}, so it moves at the next start.", fix)
    if status["version"] != VERSION:
        yield Finding(check, WARN, f"It runs version {status['version']}, and this is {VERSION}.", RESTART)
    if not status["auth"]:
        yield Finding(
            check,
            WARN,
            "It takes no token: any local program can run code as you.",
            "Run `hermes-codex-bridge stop`, then `start --reset` with its other flags.",
        )
    for warning in status.get("approval_warnings", ()):
        yield Finding(check, WARN, warning, "docs/steering.md says when that happens, under its last heading.")
    for warning in from_parts(status)["warnings"]:
        command = "passphrase" if has_note(warning, "anyone_approves") else "install --workspace DIR"
        yield Finding(check, WARN, warning, f"Run `hermes-codex-bridge {command}`.")


def accepts(plan: Plan, status: Json | None, token: str) -> bool:
    """Return True if the bridge takes this token. A running bridge is asked, since its token may not be the file's."""
    if status is None:
        return plan.token() in ("", token)
    return request_json("GET", f"{status['url']}/status", timeout=10, token=token).status == 200


def outbox(state: StateDir, status: Json | None) -> Iterator[Finding]:
    backlog = len(spool.call_files(state.outbox))
    if not backlog:
        yield Finding("Outbox", OK, "empty")
    elif status is None:
        detail = f"{count(backlog, 'call')} to Hermes not yet in the history."
        yield Finding("Outbox", WARN, detail, "Run `hermes-codex-bridge start`, which collects them.")
    else:
        fix = "Nothing, if they are still running. If the number stays, see `hermes-codex-bridge logs`."
        yield Finding("Outbox", WARN, f"{count(backlog, 'call')} to Hermes running, or not yet collected.", fix)


def autostart(plan: Plan, record: InstallRecord, environ: Mapping[str, str]) -> Iterator[Finding]:
    check, entry = "Autostart", autostart_for(plan, environ)
    if record.autostart_declined:
        yield Finding(check, OK, "off, as you chose")
    elif not entry.is_available():
        script = start_script(plan)[0]
        fix = f'Have your log-on run "{script}".' if script.exists() else REINSTALL
        yield Finding(check, WARN, "There is no systemd user session.", fix)
    elif record.autostart and not plan.state.launch_file.exists():
        detail = f"{plan.state.launch_file} is gone, so the next start would have none of your flags."
        yield Finding(check, FAIL, detail, "Run `hermes-codex-bridge install --workspace DIR`.")
    elif entry.is_set_up():
        yield Finding(check, OK, str(entry.path))
        for folder in entry.out_of_reach():
            detail = f'macOS denies {folder} to programs that launchd starts: they get "Operation not permitted".'
            fix = f"Move it elsewhere and install again, or give {plan.command('start')[0]} Full Disk Access."
            yield Finding(check, WARN, detail, fix)
    else:
        detail = f"{entry.path} is missing, disabled, out of date or starts something else."
        yield Finding(check, FAIL if record.autostart else WARN, detail, REINSTALL)


def live(state: StateDir) -> Iterator[Finding]:
    check, client = "Live: to Codex", BridgeClient(state)
    task_id = client.submit(CONNECTION_CHECK, options={"sandbox": "read-only"})["id"]
    task = client.follow(task_id, lambda _: None, LIVE_PATIENCE)
    fix = f"See `hermes-codex-bridge show {task_id[:8]}`."
    if task["state"] == "completed":
        yield answered(check, task["answer"], fix)
    else:
        detail = f"The task is {task['state']}. {one_line(task['status'], 600)}"
        yield Finding(check, FAIL, detail, fix)
