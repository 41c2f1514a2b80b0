"""Asks Claude Code, as a task does and with no model, whether its sandbox has what it needs."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from hermes_codex.core.options import WORKSPACE_WRITE, Options
from hermes_codex.core.settings import Settings
from hermes_codex.executors.base import Turn
from hermes_codex.executors.claude.sandbox import switches_for
from hermes_codex.executors.claude.survey import Surveyor
from hermes_codex.setup.doctor.findings import FAIL, MEND, OK, WARN, Finding

CHECK = "Claude Code's sandbox"


def sandbox(settings: Settings, program: Path) -> Iterator[Finding]:
    switches = switches_for(Options(sandbox=WORKSPACE_WRITE))
    obstacle = Surveyor().survey(program, settings.environ, *switches, Turn.patience).obstacle
    lack = f"Claude Code cannot be confined, because {obstacle}."
    if not obstacle:
        yield Finding(CHECK, OK, "Claude Code reports that it has what it needs")
    elif "claude" in settings.unconfined:
        yield Finding(CHECK, WARN, f"{lack} Under --allow-unconfined claude, its tasks run all the same.", MEND)
    else:
        status = FAIL if settings.policy.defaults.agent == "claude" else WARN
        fix = f"{MEND} Or start the bridge with --allow-unconfined claude, which hides nothing from its commands."
        yield Finding(CHECK, status, f"{lack} Its tasks are refused.", fix)
