"""Starts the bridge at log-on, with no window: a Startup shortcut, a systemd user unit or a launchd agent."""

from __future__ import annotations

import contextlib
import os
import plistlib
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.access.credentials import home_in
from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.errors import SetupError
from hermes_codex.base.system import programs
from hermes_codex.setup.changes import SetupChanges, contents, to_bytes
from hermes_codex.setup.plan import Plan
from hermes_codex.setup.takeover import starts_a_bridge

NAME = "hermes-codex-bridge"
_GUARDED_ON_MACOS = (
    "Documents",
    "Desktop",
    "Downloads",
    "Library/Mobile Documents",
    "Library/CloudStorage",
    "/Volumes",
)
_UNIT = """\
[Unit]
Description=Bridge between Hermes and Codex

[Service]
WorkingDirectory={folder}
ExecStart={command}
Restart=on-failure
RestartSec=5
# Runs outlive the bridge, and the next one collects them.
KillMode=process

[Install]
WantedBy=default.target
"""


class Autostart:
    """One file that the system reads at log-on. None holds the bridge's flags, which are in launch.json."""

    path: Path

    def __init__(self, plan: Plan, environ: Mapping[str, str]) -> None:
        self._plan = plan
        self._environ = environ

    def is_available(self) -> bool:
        return True

    def is_set_up(self) -> bool:
        raise NotImplementedError

    def set_up(self, changes: SetupChanges) -> None:
        raise NotImplementedError

    def take_down(self, changes: SetupChanges) -> None:
        changes.withdraw(self.path)

    def out_of_reach(self) -> list[Path]:
        """Return the folders that the bridge needs, and that the system would deny it when started this way."""
        return []

    def _supervised(self) -> list[str]:
        return [self._plan.command("start")[0], "-m", "hermes_codex.setup.supervised", str(self._plan.state.root)]

    def _succeeds(self, name: str, *arguments: str) -> bool:
        program = programs.find_on_path(name, self._environ)
        return program is not None and programs.run_briefly(program, arguments, self._environ).returncode == 0


class Systemd(Autostart):
    def __init__(self, plan: Plan, environ: Mapping[str, str]) -> None:
        super().__init__(plan, environ)
        self.path = Path(environ.get("XDG_CONFIG_HOME") or home_in(environ) / ".config", f"systemd/user/{NAME}.service")

    def is_available(self) -> bool:
        return self._systemctl("show-environment")

    def is_set_up(self) -> bool:
        return self._starts_us() and self._systemctl("is-enabled", self.path.name)

    def set_up(self, changes: SetupChanges) -> None:
        if not self._starts_us():
            changes.write(self.path, self._unit(), f"write {self.path}", 0o644)
            if not changes.dry_run:
                self._systemctl("daemon-reload")
        is_due = not self._systemctl("is-enabled", self.path.name) and changes.will(f"enable {self.path.name}")
        if is_due and not self._systemctl("enable", self.path.name):
            raise SetupError(f"systemd did not enable the unit. Run `systemctl --user enable {NAME}` to see why.")

    def take_down(self, changes: SetupChanges) -> None:
        if self._systemctl("is-enabled", self.path.name) and changes.will(f"disable {self.path.name}"):
            self._systemctl("disable", self.path.name)
        super().take_down(changes)
        if not changes.dry_run:
            self._systemctl("daemon-reload")

    def _starts_us(self) -> bool:
        """Return True if the unit has our command and folder. Lines that the user has added make no difference."""
        present = (contents(self.path) or b"").splitlines()
        return all(line in present for line in self._unit().splitlines() if line.startswith((b"Exec", b"Working")))

    def _unit(self) -> bytes:
        python, *words = (re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%") for word in self._supervised())
        # systemd expands $ in the arguments, but not in the program.
        command = " ".join(f'"{word}"' for word in (python, *(word.replace("$", "$$") for word in words)))
        return to_bytes(_UNIT.format(folder=str(CODE_ROOT).replace("%", "%%"), command=command))

    def _systemctl(self, *arguments: str) -> bool:
        return self._succeeds("systemctl", "--user", *arguments)


class Launchd(Autostart):
    def __init__(self, plan: Plan, environ: Mapping[str, str]) -> None:
        super().__init__(plan, environ)
        self.path = home_in(environ) / "Library" / "LaunchAgents" / f"{NAME}.plist"

    def is_set_up(self) -> bool:
        return contents(self.path) == self._agent()

    def set_up(self, changes: SetupChanges) -> None:
        changes.write(self.path, self._agent(), f"write {self.path}", 0o644)

    def take_down(self, changes: SetupChanges) -> None:
        if self._succeeds("launchctl", "list", NAME) and changes.will(f"unload {NAME} from launchd"):
            self._succeeds("launchctl", "remove", NAME)
        super().take_down(changes)

    def out_of_reach(self) -> list[Path]:
        plan, home = self._plan, home_in(self._environ).resolve()
        named = [plan.flags.workspace or "", *plan.flags.allow_workspace, CODE_ROOT, plan.state.root]
        needed = dict.fromkeys(Path(plan.launch.cwd, os.path.expanduser(name)).resolve() for name in named)
        return [folder for folder in needed if any(folder.is_relative_to(home / name) for name in _GUARDED_ON_MACOS)]

    def _agent(self) -> bytes:
        return plistlib.dumps(
            {
                "Label": NAME,
                "ProgramArguments": self._supervised(),
                "WorkingDirectory": str(CODE_ROOT),
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},  # after a crash, but not after `stop`
                "AbandonProcessGroup": True,  # runs outlive the bridge
                "ProcessType": "Interactive",  # or launchd throttles the CPU and the disk, for every run too
            }
        )


if sys.platform == "win32":
    from hermes_codex.setup.formats.shortcut import read_shortcut, write_shortcut

    class Startup(Autostart):
        def __init__(self, plan: Plan, environ: Mapping[str, str]) -> None:
            super().__init__(plan, environ)
            roaming = environ.get("APPDATA") or home_in(environ) / "AppData" / "Roaming"
            self.path = Path(roaming, "Microsoft/Windows/Start Menu/Programs/Startup", f"{NAME}.lnk")
            python, *arguments = plan.command("start")
            windowless = Path(python).with_name("pythonw.exe")
            self._program = windowless if windowless.is_file() else Path(python)
            self._arguments = subprocess.list2cmdline(arguments)

        def is_set_up(self) -> bool:
            with contextlib.suppress(OSError):
                program, arguments = read_shortcut(self.path)
                return os.path.samefile(program, self._program) and arguments == self._arguments
            return False

        def set_up(self, changes: SetupChanges) -> None:
            others = (path for path in sorted(self.path.parent.glob("*")) if path != self.path and path.is_file())
            for path in filter(starts_a_bridge, others):
                if changes.will(f"move the original's {path} to our backups folder"):
                    with changes.editing(path):
                        path.unlink()
            if not self.is_set_up() and changes.will(f"write {self.path}"):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with changes.editing(self.path):
                    write_shortcut(self.path, str(self._program), self._arguments)

        def take_down(self, changes: SetupChanges) -> None:
            super().take_down(changes)
            for path in map(Path, changes.record.files):
                if path.parent == self.path.parent and path != self.path:
                    changes.restore(path)


def autostart_for(plan: Plan, environ: Mapping[str, str]) -> Autostart:
    if sys.platform == "win32":
        return Startup(plan, environ)
    return (Launchd if sys.platform == "darwin" else Systemd)(plan, environ)


def start_script(plan: Plan) -> tuple[Path, bytes]:
    """Return the path and contents of a script that starts the bridge, with every path spelled out."""
    command = plan.command("start")
    if sys.platform == "win32":
        return plan.state.root / "start_bridge.ps1", powershell_script(command)
    return plan.state.root / "start_bridge.sh", to_bytes(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')


def powershell_script(command: list[str]) -> bytes:
    """Return a script that runs the command. It opens with a BOM, without which PowerShell 5.1 does not read UTF-8."""
    return to_bytes(f"\ufeff{powershell_call(command)} @args\r\nexit $LASTEXITCODE\r\n")


def powershell_call(command: list[str]) -> str:
    """Return the command as PowerShell code."""
    return "& " + " ".join(map(powershell_text, command))


def powershell_text(text: str) -> str:
    """Return the text as a PowerShell string. Curly quotes are escaped too, since PowerShell takes them for quotes."""
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"
