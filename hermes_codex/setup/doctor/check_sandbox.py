"""Tries the sandbox that tasks get, with a real command and no model."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from hermes_codex.core.confinement import MEND_SANDBOX
from hermes_codex.core.options import FULL_ACCESS, READ_ONLY, Options, Policy
from hermes_codex.executors.codex import Codex
from hermes_codex.executors.codex_home import CodexHome
from hermes_codex.executors.codex_sandbox import Sandbox
from hermes_codex.executors.turns import turn_for
from hermes_codex.settings import Settings, codex_home
from hermes_codex.setup.autostart import powershell_text
from hermes_codex.setup.doctor.findings import FAIL, OK, WARN, Finding
from hermes_codex.setup.plan import Plan
from hermes_codex.system import programs
from hermes_codex.text import one_line

CHECK = "Sandbox"
_PATIENCE = 60  # on Windows, the sandbox and PowerShell are both slow to start
_SEE = "SECURITY.md says what that leaves open."


def sandbox(plan: Plan, program: Path, options: Options, environ: Mapping[str, str]) -> Iterator[Finding]:
    """`options` are those of a task that names none."""
    settings = Settings(plan.state, Policy(options), environ, {"codex": str(program)}, token_file=plan.token_file)
    planned = Codex(CodexHome(codex_home(environ))).sandbox(turn_for(settings, options))
    if options.sandbox != FULL_ACCESS:
        yield _tried(planned, program, options, plan.state.inbound_token_file, environ)
    if planned.added:
        detail = f"Codex's own settings also allow {' and '.join(planned.added)}."
        yield Finding(CHECK, WARN, detail, "Nothing, if you meant that for tasks too. Otherwise see its config.toml.")
    for note in planned.notes:
        yield Finding(CHECK, WARN, note, "docs/sandbox.md says what a loopback needs.")
    for gap in planned.gaps:
        yield Finding(CHECK, WARN, gap, _SEE)


def probe_command(secret: Path, powershell: Path | None) -> list[str]:
    """Prints "started", makes the folder `written`, and prints "readable" if it can read `secret`."""
    if powershell is None:
        return ["/bin/sh", "-c", 'echo started; mkdir written; [ -r "$0" ] && echo readable', str(secret)]
    reading = f"if (Get-Content -LiteralPath {powershell_text(str(secret))} -ErrorAction Ignore) {{ 'readable' }}"
    script = f"'started'; $null = New-Item -ItemType Directory written; {reading}"
    return [str(powershell), "-NoProfile", "-NonInteractive", "-Command", script]


def _powershell(environ: Mapping[str, str]) -> Path | None:
    """The shell of a task on Windows. It may fail to start in the sandbox where cmd.exe would not."""
    if os.name != "nt":
        return None
    return programs.find_on_path("pwsh", environ) or programs.find_on_path("powershell", environ) or Path("powershell")


def _tried(planned: Sandbox, program: Path, options: Options, secret: Path, environ: Mapping[str, str]) -> Finding:
    # In a folder of its own, because Codex can leave empty folders where it ran. It is not from `tempfile`, whose
    # folders on Windows admit only their owner, and so not the sandbox.
    folder = Path(options.workspace, f"doctor-{os.urandom(4).hex()}")
    folder.mkdir()
    try:
        command = probe_command(secret, _powershell(environ))
        arguments = ["sandbox", *planned.trial_arguments(options), "-C", str(folder), "--", *command]
        done = programs.run_briefly(program, arguments, environ, _PATIENCE)
        wrote = (folder / "written").exists()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    said, markers = one_line(done.stderr[-400:], 400), done.stdout.split()
    if not wrote and "started" not in markers:
        return Finding(
            CHECK, FAIL, f"It cannot start, so no command of a task would run. Codex said: {said}", MEND_SANDBOX
        )
    if wrote and options.sandbox == READ_ONLY:
        return Finding(CHECK, FAIL, "A command could write, though tasks are read-only.", "Upgrade Codex.")
    if not wrote and options.sandbox != READ_ONLY:
        fix = "Let the permission profile in Codex's config.toml write there; on Windows, check its [windows] sandbox."
        return Finding(CHECK, FAIL, f"A command could not write in {options.workspace}. Codex said: {said}", fix)
    if "readable" in markers and not planned.gaps:
        return Finding(CHECK, FAIL, "A command could read the bridge's token.", f"Upgrade Codex. {_SEE}")
    hidden = "" if planned.gaps else ", and could not read the bridge's token"
    return Finding(CHECK, OK, f"a command {'wrote' if wrote else 'could not write'} in the workspace{hidden}")
