"""Asks Claude Code, with no model, whether its sandbox has what it needs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from hermes_codex.files import parse_line
from hermes_codex.loose import text_at
from hermes_codex.settings import Settings
from hermes_codex.setup.doctor.findings import FAIL, OK, WARN, Finding
from hermes_codex.system import programs
from hermes_codex.text import one_line

CHECK = "Claude Code's sandbox"
_TURNED_ON = '{"sandbox": {"enabled": true}}'


def sandbox(settings: Settings, program: Path) -> Iterator[Finding]:
    lack, cure = _lack(program, settings.environ)
    if not lack:
        yield Finding(CHECK, OK, "Claude Code reports that it has what it needs")
    elif "claude" in settings.unconfined:
        yield Finding(CHECK, WARN, f"{lack} Under --allow-unconfined claude, its tasks run without one.", cure)
    else:
        status = FAIL if settings.policy.defaults.agent == "claude" else WARN
        fix = f"{cure} Or start the bridge with --allow-unconfined claude, which hides nothing from its commands."
        yield Finding(CHECK, status, f"{lack} Its tasks are refused.", fix)


def _lack(program: Path, environ: Mapping[str, str]) -> tuple[str, str]:
    """Why there is no sandbox, and the cure. Both are blank if there is one."""
    if os.name == "nt":
        return "It has none on Windows.", "Give tasks to Codex, or run the bridge in WSL2."
    # An older Claude Code would take the command for a prompt.
    if "claude sandbox" not in programs.run_briefly(program, ["sandbox", "--help"], environ).stdout:
        return "This Claude Code is too old to report on it.", "Run `claude update`."
    done = programs.run_briefly(program, ["--settings", _TURNED_ON, "sandbox", "status"], environ)
    status = parse_line(done.stdout.encode()) or {}
    if status.get("enabled") is True:
        return "", ""
    said = one_line(text_at(status, "unavailableReason") or done.stderr or "it is off on this system", 400)
    return f"It cannot start: {said}.", "On Linux, install the packages bubblewrap and socat."
