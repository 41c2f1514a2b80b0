"""Hermes's own commands, for one profile. Each takes seconds, so what they answer is remembered."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from hermes_codex.clients.hermes.settings import CLI_SCHEME
from hermes_codex.clients.hermes.via_cli import PROGRAM_VARIABLE
from hermes_codex.errors import SetupError
from hermes_codex.redact import redact
from hermes_codex.setup.changes import read_text, replace_contents, to_bytes
from hermes_codex.setup.formats import dotenv
from hermes_codex.setup.record import Record
from hermes_codex.system import programs
from hermes_codex.text import one_line

DEFAULT_PROFILE = "default"
PATIENCE = 180  # Hermes compiles itself on its first run
TOOLSET_LISTS = "platform_toolsets"
NO_MCP = "no_mcp"  # in a platform's list, it turns off every MCP server


def find_hermes(given: str, record: Record, environ: Mapping[str, str]) -> Path | None:
    """A program that was asked for by name must exist. One that has moved since the last install is looked for."""
    if named := given or environ.get(PROGRAM_VARIABLE, ""):
        path = programs.find_named(named, environ)
        if path is None or not path.is_file():
            raise SetupError(f"Hermes is not at {named}. Give --hermes-cli the path of its program.")
        return programs.lasting(path, environ)
    if os.path.isfile(record.hermes_program):
        return programs.lasting(Path(record.hermes_program), environ)
    return programs.lasting(found, environ) if (found := programs.find_on_path("hermes", environ)) else None


def with_home(environ: Mapping[str, str], record: Record) -> dict[str, str]:
    """Once a profile is installed, this shell's HERMES_HOME must not lead us to edit another."""
    kept = {name: value for name, value in environ.items() if name != "HERMES_HOME" or not record.profiles}
    return kept | ({"HERMES_HOME": record.hermes_home} if record.hermes_home else {})


def command_line_variables(record: Record) -> dict[str, str]:
    """What the MCP server needs for a `cli:` profile."""
    if any(url.startswith(CLI_SCHEME) for url in record.urls().values()):
        return with_home({PROGRAM_VARIABLE: record.hermes_program}, record)
    return {}


def is_true(value: object) -> bool:
    """A switch as Hermes reads it, which may be text from a variable."""
    return str(value).strip().lower() in ("true", "1", "yes", "on")


class Hermes:
    def __init__(self, program: Path, profile: str, environ: Mapping[str, str]) -> None:
        """A blank `profile` is the one that is active now. It is named from then on, since the user may switch."""
        self.program = program
        self.profile = profile
        self.complaint = ""  # the last `run`'s standard error: a managed Hermes refuses there, and exits 0
        self._environ = {**environ, "PYTHONIOENCODING": "utf-8", "NO_COLOR": "1"}
        self._managed_env_file = Path(environ.get("HERMES_MANAGED_DIR") or "/etc/hermes", ".env")
        self._sections: dict[str, Any] = {}
        self._answers: dict[tuple[str, ...], str] = {}
        self._tokens: dict[tuple[str, ...], Any] = {}
        # What `-p` is given. `-p default` is a last resort, since it overrides a HERMES_HOME inside ~/.hermes.
        self.selector = "" if profile == DEFAULT_PROFILE else profile
        self.config = self._config_path()
        if profile == DEFAULT_PROFILE and _profile_of(self.config) != profile:
            self.selector = profile
            self.config = self._config_path()
        self.env_file = self.config.with_name(".env")
        self.profile = profile or _profile_of(self.config)
        if self.profile != DEFAULT_PROFILE or any(self.config.parent.glob("profiles/*")):
            self.selector = self.profile

    def command(self, tail: str) -> str:
        """As a person would type it."""
        return f"`hermes {f'-p {self.selector} ' if self.selector else ''}{tail}`"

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
        elif isinstance(value, list):
            self._set_list(key, value)
        else:
            self.run("config", "set", key, value if isinstance(value, str) else json.dumps(value), "--force")
        self.forget(key.partition(".")[0])

    def forget(self, section: str) -> None:
        self._sections.pop(section, None)

    def secret(self, name: str) -> str:
        """A variable as the profile's `.env` gives it."""
        return dotenv.loaded(read_text(self.env_file), self._environ).get(name, "")

    def saved_variable(self, name: str) -> str:
        """A setting that reaches the gateway as a variable, however it is started."""
        return self.lookup(name, shell=False) or ""

    def variable(self, name: str) -> str:
        """The same, for a gateway that is started from this shell."""
        return self.lookup(name, shell=True) or ""

    def lookup(self, name: str, *, shell: bool) -> str | None:
        """A variable as the gateway has it, or None. The administrator's `.env` wins, then ours, then the shell."""
        if name.endswith("_TOKEN"):
            return self._token(name, shell)
        values = dict(self._environ) if shell else {}
        for path in (self.env_file, self._managed_env_file):
            with contextlib.suppress(PermissionError):
                values |= dotenv.loaded(read_text(path), values)
        if name not in values and name in read_text(self.config) and (value := self.get(name)) is not None:
            return str(value)
        return values.get(name)

    def is_pinned(self, name: str) -> bool:
        """True if the administrator's `.env` sets this variable, so that nothing of ours can change it."""
        with contextlib.suppress(PermissionError):
            return bool(dotenv.line_of(read_text(self._managed_env_file), name))
        return False

    def expand(self, text: str) -> str:
        """A value of `config.yaml`, with its references to variables filled in."""

        def filled(reference: re.Match[str]) -> str:
            value = self.lookup(reference[1], shell=True)
            return reference[0] if value is None else value

        return re.sub(r"\$\{(?:env:)?(\w+)\}", filled, text)

    def toolsets(self, platform: str) -> dict[str, bool]:
        """Whether each toolset is on. It is empty for a platform that Hermes does not know."""
        listed = re.findall(r"\b(en|dis)abled +([\w-]+)", self.ask("tools", "list", "--platform", platform))
        return {name: state == "en" for state, name in listed}

    def listed_toolsets(self, platform: str) -> list[str]:
        """The platform's own list in `config.yaml`, which may name MCP servers too."""
        listed = self.get(f"{TOOLSET_LISTS}.{platform}")
        return list(map(str, listed)) if isinstance(listed, list) else []

    def switch_toolset(self, platform: str, toolset: str, *, on: bool) -> None:
        """Hermes's command drops `no_mcp`, which would give the platform every MCP server, so that is put back."""
        had_no_mcp = NO_MCP in self.listed_toolsets(platform)
        self.run("tools", "enable" if on else "disable", toolset, "--platform", platform)
        self._answers.pop(("tools", "list", "--platform", platform), None)
        self.forget(TOOLSET_LISTS)
        if had_no_mcp and NO_MCP not in (listed := self.listed_toolsets(platform)):
            self.set(f"{TOOLSET_LISTS}.{platform}", [*listed, NO_MCP])

    def has_a2a(self) -> bool:
        return "a2a" in self.toolsets("cli")

    def ask(self, *arguments: str) -> str:
        """The output of a command that changes nothing."""
        if arguments not in self._answers:
            self._answers[arguments] = self._succeed(arguments).stdout
        return self._answers[arguments]

    def run(self, *arguments: str, answers: str = "") -> str:
        done = self._succeed(arguments, answers)
        self.complaint = one_line(redact("\n".join(dict.fromkeys(done.stderr.splitlines()))), 400)
        return done.stdout

    def _config_path(self) -> Path:
        path = Path(self.run("config", "path").strip().rpartition("\n")[2])
        if not path.is_absolute():
            advice = "Is it Hermes? Give --hermes-cli its path."
            raise SetupError(f"{self.program} did not name its settings file. {advice}")
        return path

    def _set_list(self, key: str, items: list[object]) -> None:
        """Hermes's commands cannot write a list. So one writes a unique word, and we put the list in its place."""
        word = f"list{os.urandom(8).hex()}"
        try:
            self.run("config", "set", key, word, "--force")
        finally:
            before, found, after = re.sub(f'"{word}"', word, read_text(self.config)).partition(word)
            if found:
                replace_contents(self.config, to_bytes(before + json.dumps(items, ensure_ascii=False) + after))

    def _token(self, name: str, shell: bool) -> str | None:
        """Hermes shows a variable only if it has such a name. Its answer covers a password manager too."""
        text = read_text(self.env_file)
        hidden = [] if shell else [name, *re.findall(r"\$\{(\w+)", dotenv.line_of(text, name))]
        hidden = [one for one in hidden if one in self._environ]
        if (question := (text, name, *hidden)) not in self._tokens:
            self._tokens[question] = self._read_section(name, hidden)
        return None if (value := self._tokens[question]) is None else str(value).strip()

    def _read_section(self, section: str, hidden: Collection[str] = ()) -> Any:
        done = self._attempt(("config", "get", section, "--json"), hidden=hidden)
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

    def _succeed(self, arguments: tuple[str, ...], answers: str = "") -> subprocess.CompletedProcess[str]:
        done = self._attempt(arguments, answers)
        if done.returncode:
            said = one_line(redact(done.stderr or done.stdout), 400) or f"exit code {done.returncode}"
            raise SetupError(f"{self.command(' '.join(arguments[:3]))} failed: {said}")
        return done

    def _attempt(
        self, arguments: tuple[str, ...], answers: str = "", hidden: Collection[str] = ()
    ) -> subprocess.CompletedProcess[str]:
        profile = ["-p", self.selector] if self.selector else []
        environ = {name: value for name, value in self._environ.items() if name not in hidden}
        return programs.run_briefly(self.program, [*profile, *arguments], environ, PATIENCE, answers)


def _profile_of(config: Path) -> str:
    return config.parent.name if config.parent.parent.name == "profiles" else DEFAULT_PROFILE
