"""Undoes what the record says that `install` did. A part that fails stays in the record, for another try."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.clients import background
from hermes_codex.clients.a2a import TOKEN_FILE
from hermes_codex.errors import SetupError
from hermes_codex.locks import is_held
from hermes_codex.setup import claude_config, codex_config, hermes_config
from hermes_codex.setup.autostart import autostart_for, start_script
from hermes_codex.setup.changes import Changes
from hermes_codex.setup.plan import Plan
from hermes_codex.setup.record import record_file
from hermes_codex.setup.steps import Steps
from hermes_codex.text import count

# By name, because --state-dir may be a folder that holds the user's files too.
_OURS = (
    *("format.json", "launch.json", "stopped", "starting.lock", "imported-*.json"),
    *("bridge.json", "bridge.lock", "bridge.log*", "bridge.token", "sidecar.log*", "sidecar.token", "inbound.token"),
    *(TOKEN_FILE, "live", "tasks", "index", "conversations", "workstreams", "runs", "outbox", "inbox", "turns"),
    *("start_bridge.sh", "start_bridge.ps1", "damaged", "push", "backups"),
)


def uninstall(changes: Changes, steps: Steps, plan: Plan, hermes: str, environ: Mapping[str, str]) -> None:
    record, state = changes.record, changes.state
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
    for profile in list(record.profiles):
        with steps.step(f"Hermes (profile {profile})"):
            hermes_config.disconnect(changes, profile, hermes, environ)
            del record.profiles[profile]
    if record.claude_config:
        with steps.step("Claude Code"):
            claude_config.unregister(changes, environ)
            record.claude_config = ""
    with steps.step(f"The bridge ({state.root})"):
        _stop(changes)
        if not steps.failed:
            changes.restore(start_script(plan)[0], even_if_changed=True)
            for path in (state.launch_file, state.root / TOKEN_FILE):
                changes.restore(path)
    if not steps.failed and not changes.dry_run:
        record_file(state).unlink(missing_ok=True)


def purge(changes: Changes) -> None:
    state = changes.state
    if not any(path.exists() for path in (state.format_file, state.token_file, state.root / "backups")):
        return
    _stop(changes)
    if alive := sum(map(is_held, state.runs.glob("*/*/alive.lock"))):
        advice = "Run `start`, then wait for them or `cancel` them, and purge again."
        raise SetupError(f"The history was kept, with {count(alive, 'task')} still running. {advice}")
    if not changes.will(f"delete the history, the tokens and the backups in {state.root}"):
        return
    for path in {path for pattern in _OURS for path in state.root.glob(pattern)}:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    if left := sorted(path.name for path in state.root.iterdir()):
        changes.note(f"These were kept, since they may be yours: {', '.join(left)}")
    else:
        state.root.rmdir()


def _stop(changes: Changes) -> None:
    if changes.state.running_bridge() and changes.will("stop the bridge"):
        background.stop_bridge(changes.state)
        changes.state.stopped_file.touch()  # or an MCP server that is still open would start it again
