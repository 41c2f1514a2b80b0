"""Undoes what the record says that `install` did. A part that fails stays in the record, for another try."""

from __future__ import annotations

import time
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import matching
from hermes_codex.base.locks import is_held
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.text import count
from hermes_codex.clients.bridge import background
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.clients.hermes.a2a import TOKEN_FILES
from hermes_codex.setup.agents import claude_config, codex_config, hermes_config
from hermes_codex.setup.agents.hermes_edits import undo_secrets
from hermes_codex.setup.autostart import autostart_for, start_script
from hermes_codex.setup.changes import SetupChanges
from hermes_codex.setup.plan import Plan
from hermes_codex.setup.record import record_file
from hermes_codex.setup.steps import Steps

_EXIT_PATIENCE = 4.0  # some versions of Codex exit 2 s after their answer
_START_AND_CANCEL = "Run `hermes-codex-bridge start`, then wait for it or `cancel` it, and uninstall again."


def uninstall(changes: SetupChanges, steps: Steps, plan: Plan, hermes: str, environ: Mapping[str, str]) -> None:
    """Undo the install. Raises SetupError, before any change, if a task is unfinished."""
    record, state = changes.record, changes.state
    _refuse_while_busy(changes)
    with steps.step("Stopping the bridge"):  # first, so that no task starts meanwhile
        stop(changes)
        if not changes.dry_run and (alive := _lasting_runs(state)):
            raise SetupError(f"{count(alive, 'task')} started just now, and goes on. {_START_AND_CANCEL}")
    if steps.failed:
        return
    if record.autostart:
        with steps.step("Autostart"):
            autostart = autostart_for(plan, environ)
            autostart.path = Path(record.autostart)
            autostart.take_down(changes)
            record.autostart = ""
    if record.codex:
        with steps.step("Codex"):
            codex_config.unregister(changes)
            record.files.pop(record.codex.config, None)
            record.codex = None
    _disconnect_hermes(changes, steps, hermes, environ)
    if record.claude_config:
        with steps.step("Claude Code"):
            claude_config.unregister(changes, environ)
            record.claude_config = ""
    with steps.step(f"The bridge ({state.root})"):
        if not steps.failed:
            if record.command:
                changes.restore(Path(record.command))
            changes.withdraw(start_script(plan)[0])
            for path in (state.launch_file, *matching(state.root, TOKEN_FILES)):
                changes.restore(path)
    if not steps.failed and not changes.dry_run:
        record_file(state).unlink(missing_ok=True)


def stop(changes: SetupChanges) -> None:
    if changes.state.running_bridge() and changes.will("stop the bridge"):
        changes.state.stopped_file.touch()  # first, or an MCP server that is still open would start it again
        background.stop_bridge(changes.state)


def live_runs(state: StateDir) -> int:
    """Return how many agents are at work, which they can be with no bridge running."""
    return sum(map(is_held, matching(state.runs, "*/*/alive.lock")))


def _disconnect_hermes(changes: SetupChanges, steps: Steps, program: str, environ: Mapping[str, str]) -> None:
    record = changes.record
    for profile in list(record.profiles):
        with steps.step(f"Hermes (profile {profile})"):
            hermes_config.disconnect(changes, profile, program, environ)
            del record.profiles[profile]
    if record.gateway_host and not record.profiles:
        with steps.step("Hermes (the gateway's settings in the default profile)"):
            undo_secrets(changes, record.gateway_host)
            record.gateway_host = None


def _refuse_while_busy(changes: SetupChanges) -> None:
    state, problem = changes.state, ""
    if state.running_bridge():
        status = BridgeClient(state).get("status")
        if status["running"] or status["queued"]:
            problem = (
                f"The bridge has {count(status['running'], 'task')} still running, and {status['queued']} queued. "
            )
            problem += "`hermes-codex-bridge tasks` lists them. Wait for them or `cancel` them, and uninstall again."
    elif alive := _lasting_runs(state):
        problem = f"The bridge is stopped, with {count(alive, 'task')} still running. {_START_AND_CANCEL}"
    if problem and not changes.dry_run:
        raise SetupError(f"{problem} Nothing was changed.")
    if problem:
        changes.note(problem)


def _lasting_runs(state: StateDir) -> int:
    deadline = time.monotonic() + _EXIT_PATIENCE
    while (alive := live_runs(state)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return alive
