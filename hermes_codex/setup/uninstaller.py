"""Undoes what the record says that `install` did. A part that fails stays in the record, for another try."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from hermes_codex.clients.bridge import background
from hermes_codex.clients.hermes.a2a import TOKEN_FILE
from hermes_codex.setup.agents import claude_config, codex_config, hermes_config
from hermes_codex.setup.autostart import autostart_for, start_script
from hermes_codex.setup.changes import SetupChanges
from hermes_codex.setup.plan import Plan
from hermes_codex.setup.record import record_file
from hermes_codex.setup.steps import Steps


def uninstall(changes: SetupChanges, steps: Steps, plan: Plan, hermes: str, environ: Mapping[str, str]) -> None:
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
        stop(changes)
        if not steps.failed:
            changes.withdraw(start_script(plan)[0])
            for path in (state.launch_file, state.root / TOKEN_FILE):
                changes.restore(path)
    if not steps.failed and not changes.dry_run:
        record_file(state).unlink(missing_ok=True)


def stop(changes: SetupChanges) -> None:
    if changes.state.running_bridge() and changes.will("stop the bridge"):
        background.stop_bridge(changes.state)
        changes.state.stopped_file.touch()  # or an MCP server that is still open would start it again
