"""Tries the sandbox that tasks get, with a real command and no model."""

from __future__ import annotations

import functools
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from hermes_codex.access.passphrase import SET_IT
from hermes_codex.base.system import programs
from hermes_codex.base.text import one_line
from hermes_codex.core.confinement import MEND_SANDBOX
from hermes_codex.core.options import FULL_ACCESS, READ_ONLY, Options
from hermes_codex.core.run_actions import SANDBOX_RETRIES
from hermes_codex.core.settings import Settings, codex_home
from hermes_codex.executors.codex.config import ConfigReader
from hermes_codex.executors.codex.executor import Codex
from hermes_codex.executors.codex.home import CodexHome
from hermes_codex.executors.codex.profile import hidden_from
from hermes_codex.executors.codex.sandbox import Sandbox
from hermes_codex.executors.exposure import ON_WINDOWS
from hermes_codex.executors.refusals import has_missed_a_mount
from hermes_codex.executors.turns import turn_for
from hermes_codex.setup.autostart import powershell_text
from hermes_codex.setup.doctor.findings import FAIL, OK, WARN, Finding

CHECK = "Sandbox"
ELEVATED_CHECK, PASSPHRASE_CHECK = "Windows's elevated sandbox", "Passphrase"
_PATIENCE = 60  # on Windows, the sandbox and PowerShell are both slow to start
_SEE = "SECURITY.md says what that leaves open."
_FILES_TRIED = 200  # in the search for a credential that is not empty


def sandbox(settings: Settings, program: Path) -> Iterator[Finding]:
    """Check the sandbox of a task for Codex that names no option."""
    options = replace(settings.policy.defaults, agent="codex")
    turn = turn_for(settings, options)
    planned = Codex(CodexHome(codex_home(settings.environ))).sandbox(turn)
    config = functools.cache(lambda: ConfigReader().read(program, turn.environ, Path(options.workspace), _PATIENCE))
    if options.sandbox != FULL_ACCESS:
        secrets = {"the bridge's token": settings.state.inbound_token_file}
        if planned.hides and _first_file(turn.credentials.files):
            hidden = (path for path in hidden_from(turn, config().values) if path not in turn.hidden)
            secrets |= {str(path): path for path in filter(None, [_first_file(hidden)])}
        yield _tried(planned, program, options, secrets, settings.environ)
    if planned.added:
        detail = f"Codex's own settings also allow {' and '.join(planned.added)}."
        yield Finding(CHECK, WARN, detail, "Nothing, if you meant that for tasks too. Otherwise see its config.toml.")
    for note in planned.notes:
        yield Finding(CHECK, WARN, note, "docs/sandbox.md says what a loopback needs.")
    if settings.revealed:
        yield Finding(CHECK, OK, f"--reveal gives runs {', '.join(settings.revealed)}")
    if ON_WINDOWS and options.sandbox != FULL_ACCESS and not (planned.hides or config().is_elevated):
        yield Finding(ELEVATED_CHECK, WARN, " ".join(["It is not set up.", *planned.gaps]), how_to_elevate(program))
        return
    for gap in planned.gaps:
        yield Finding(CHECK, WARN, gap, _SEE)


def how_to_elevate(program: Path) -> str:
    command = f"& {powershell_text(str(program))} sandbox setup --elevated --current-user"
    return f"Open PowerShell as administrator, and run this once: {command}"


def passphrase(lack: str) -> Iterator[Finding]:
    """Warn if a passphrase is needed and missing. `lack` says why, or is blank."""
    if lack:
        yield Finding(PASSPHRASE_CHECK, WARN, f"{lack} Until then, only a chat can approve.", SET_IT)


def probe_command(secrets: Iterable[Path], powershell: Path | None) -> list[str]:
    """Return a command that prints "started", makes `written`, and prints "readable-N" for each secret it reads."""
    if powershell is None:
        reading = 'for f; do [ $(head -c 1 "$f" 2>&- | wc -c) = 1 ] && echo readable-$n; n=$((n + 1)); done'
        return ["/bin/sh", "-c", f"echo started; mkdir written; n=0; {reading}", "sh", *map(str, secrets)]
    steps = ["'started'", "$null = New-Item -ItemType Directory written"]
    steps += [
        f"if (Get-Content -LiteralPath {powershell_text(str(path))} -Raw -ErrorAction Ignore) {{ 'readable-{number}' }}"
        for number, path in enumerate(secrets)
    ]
    return [str(powershell), "-NoProfile", "-NonInteractive", "-Command", "; ".join(steps)]


def _first_file(places: Iterable[Path]) -> Path | None:
    """Return a small file in one of these that we can read, so that failing to read it shows something."""
    inside = (path for place in places for path in itertools.chain([place], place.rglob("*") if place.is_dir() else ()))
    for path in itertools.islice(inside, _FILES_TRIED):
        if os.access(path, os.R_OK) and path.is_file() and not path.is_symlink() and 0 < path.stat().st_size < 2**20:
            return path
    return None


def _powershell(environ: Mapping[str, str]) -> Path | None:
    """Return the shell of a task on Windows. It may fail to start in the sandbox where cmd.exe would not."""
    if os.name != "nt":
        return None
    return programs.find_on_path("pwsh", environ) or programs.find_on_path("powershell", environ) or Path("powershell")


def _tried(
    planned: Sandbox, program: Path, options: Options, secrets: Mapping[str, Path], environ: Mapping[str, str]
) -> Finding:
    # In a folder of its own, because Codex can leave empty folders where it ran. It is not from `tempfile`, whose
    # folders on Windows admit only their owner, and so not the sandbox.
    folder = Path(options.workspace, f"doctor-{os.urandom(4).hex()}")
    folder.mkdir()
    try:
        command = probe_command(secrets.values(), _powershell(environ))
        arguments = ["sandbox", *planned.trial_arguments(options), "-C", str(folder), "--", *command]
        for _ in range(SANDBOX_RETRIES + 1):
            done = programs.run_briefly(program, arguments, environ, _PATIENCE)
            if not has_missed_a_mount(done.stderr):
                break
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
    readable = [name for number, name in enumerate(secrets) if f"readable-{number}" in markers]
    if readable and planned.hides:
        return Finding(CHECK, FAIL, f"A command could read {' and '.join(readable)}.", f"Upgrade Codex. {_SEE}")
    hidden = f", and could not read {' or '.join(secrets)}" if planned.hides else ""
    return Finding(CHECK, OK, f"a command {'wrote' if wrote else 'could not write'} in the workspace{hidden}")
