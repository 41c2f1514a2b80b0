"""Hermes's own commands, for one profile. Each takes seconds, so what they answer is remembered."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hermes_codex.clients.hermes.settings import CLI_SCHEME
from hermes_codex.clients.hermes.via_cli import PROGRAM_VARIABLE
from hermes_codex.errors import SetupError
from hermes_codex.redact import redact
from hermes_codex.setup.changes import read_text
from hermes_codex.setup.formats import dotenv
from hermes_codex.setup.record import Record
from hermes_codex.system import programs
from hermes_codex.text import one_line

DEFAULT_PROFILE = "default"
PATIENCE = 180  # Hermes compiles itself on its first run


def find_hermes(given: str, record: Record, environ: Mapping[str, str]) -> Path | None:
    """A program that was asked for by name must exist. One that has moved since the last install is looked for."""
    if named := given or environ.get(PROGRAM_VARIABLE, ""):
        path = programs.find_named(named, environ)
        if path is None or not path.is_file():
            raise SetupError(f"Hermes is not at {named}. Give --hermes-cli the path of its program.")
        return path
    if os.path.isfile(record.hermes_program):
        return Path(record.hermes_program)
    return programs.find_on_path("hermes", environ)


def with_home(environ: Mapping[str, str], record: Record) -> dict[str, str]:
    """Once a profile is installed, this shell's HERMES_HOME must not lead us to edit another."""
    kept = {name: value for name, value in environ.items() if name != "HERMES_HOME" or not record.profiles}
    return kept | ({"HERMES_HOME": record.hermes_home} if record.hermes_home else {})


def command_line_variables(record: Record) -> dict[str, str]:
    """What the MCP server needs for a `cli:` profile."""
    if any(url.startswith(CLI_SCHEME) for url in record.urls().values()):
        return with_home({PROGRAM_VARIABLE: record.hermes_program}, record)
    return {}


class Hermes:
    def __init__(self, program: Path, profile: str, environ: Mapping[str, str]) -> None:
        """A blank `profile` is the one that is active now. It is named from then on, since the user may switch."""
        self.program = program
        self.profile = profile
        self._environ = {**environ, "PYTHONIOENCODING": "utf-8", "NO_COLOR": "1"}
        self._sections: dict[str, Any] = {}
        self._toolsets: dict[str, dict[str, bool]] = {}
        self.config = Path(self.run("config", "path").strip().rpartition("\n")[2])
        if not self.config.is_absolute():
            raise SetupError(f"{program} did not name its settings file. Is it Hermes? Give --hermes-cli its path.")
        self.env_file = self.config.with_name(".env")
        folder = self.config.parent
        self.profile = profile or (folder.name if folder.parent.name == "profiles" else DEFAULT_PROFILE)

    def command(self, tail: str) -> str:
        """As a person would type it."""
        return f"`hermes {'' if self.profile == DEFAULT_PROFILE else f'-p {self.profile} '}{tail}`"

    def get(self, key: str) -> Any:
        """None if it is not set. References to variables come back expanded."""
        section, *steps = key.split(".")
        if section not in self._sections:
            self._sections[section] = self._read_section(section)
        value = self._sections[section]
        for step in steps:
            entries = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
            value = entries.get(step) if isinstance(entries, dict) else None
        return value

    def set(self, key: str, value: object) -> None:
        """None unsets it."""
        if value is None:
            self.run("config", "unset", key)
        else:
            self.run("config", "set", key, value if isinstance(value, str) else json.dumps(value), "--force")

    def forget(self, section: str) -> None:
        self._sections.pop(section, None)

    def secret(self, name: str) -> str:
        return dotenv.value_of(read_text(self.env_file), name)

    def saved_variable(self, name: str) -> str:
        """A setting that reaches the gateway as a variable, however it is started."""
        in_config = name in read_text(self.config) and self.get(name)
        return self.secret(name) or str(in_config or "")

    def variable(self, name: str) -> str:
        """The same, or one that only a gateway that is started from this shell would get."""
        return self.saved_variable(name) or self._environ.get(name, "")

    def toolsets(self, platform: str) -> dict[str, bool]:
        if platform not in self._toolsets:
            listed = re.findall(r"\b(en|dis)abled +([\w-]+)", self.run("tools", "list", "--platform", platform))
            self._toolsets[platform] = {name: state == "en" for state, name in listed}
        return self._toolsets[platform]

    def has_a2a(self) -> bool:
        return "a2a" in self.toolsets("cli")

    def run(self, *arguments: str, answers: str = "") -> str:
        done = self._attempt(arguments, answers)
        if done.returncode:
            said = one_line(redact(done.stderr or done.stdout), 400) or f"exit code {done.returncode}"
            raise SetupError(f"{self.command(' '.join(arguments[:3]))} failed: {said}")
        return done.stdout

    def _read_section(self, section: str) -> Any:
        done = self._attempt(("config", "get", section, "--json"))
        if "Failed to parse" in done.stderr:  # `config set` would then replace the whole file with its one key
            where = "".join(f" ({place})" for place in re.findall(r"line \d+, column \d+", done.stderr)[:1])
            raise SetupError(f"Hermes cannot parse {self.config}{where}, so it was left alone. Mend it, and try again.")
        if "key not set" in done.stderr:
            return None
        try:
            return json.loads(done.stdout.strip().rpartition("\n")[2])
        except ValueError:
            said = one_line(redact(done.stderr), 400)
            raise SetupError(f"{self.command('config get')} failed: {said} Hermes 0.19 or newer is needed.") from None

    def _attempt(self, arguments: tuple[str, ...], answers: str = "") -> subprocess.CompletedProcess[str]:
        profile = ["-p", self.profile] if self.profile else []
        return programs.run_briefly(self.program, [*profile, *arguments], self._environ, PATIENCE, answers)
