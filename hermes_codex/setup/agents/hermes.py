"""Runs Hermes's own commands for one profile. Each takes seconds, so what they answer is remembered."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from hermes_codex.base.errors import SetupError
from hermes_codex.base.redact import redact
from hermes_codex.base.system import programs
from hermes_codex.base.text import one_line
from hermes_codex.clients.hermes.settings import CLI_SCHEME
from hermes_codex.clients.hermes.via_cli import PROGRAM_VARIABLE
from hermes_codex.setup.changes import read_text, replace_contents, to_bytes
from hermes_codex.setup.formats import dotenv
from hermes_codex.setup.record import InstallRecord

DEFAULT_PROFILE = "default"
PATIENCE = 180  # Hermes compiles itself on its first run
TOOLSET_LISTS = "platform_toolsets"
NO_MCP = "no_mcp"  # in a platform's list, it turns off every MCP server
_MASK = re.compile(r"\*\*\*|.{4}\.\.\..{4}")
_UNPARSED = re.compile(r"Failed to parse|has a formatting error")  # before 0.22, and since


def find_hermes(given: str, record: InstallRecord, environ: Mapping[str, str]) -> Path | None:
    """Return Hermes's program, or None. One that was named must exist, and one that has moved is looked for."""
    if named := given or environ.get(PROGRAM_VARIABLE, ""):
        path = programs.find_named(named, environ)
        if path is None or not path.is_file():
            raise SetupError(f"Hermes is not at {named}. Give --hermes-cli the path of its program.")
        return programs.lasting(path, environ)
    if os.path.isfile(record.hermes_program):
        return programs.lasting(Path(record.hermes_program), environ)
    return programs.lasting(found, environ) if (found := programs.find_on_path("hermes", environ)) else None


def with_home(environ: Mapping[str, str], record: InstallRecord) -> dict[str, str]:
    """Return `environ` with the recorded HERMES_HOME. After an install, this shell's must not lead to another home."""
    kept = {name: value for name, value in environ.items() if name != "HERMES_HOME" or not record.profiles}
    return kept | ({"HERMES_HOME": record.hermes_home} if record.hermes_home else {})


def command_line_variables(record: InstallRecord) -> dict[str, str]:
    """Return the variables that the MCP server needs for a `cli:` profile."""
    if any(url.startswith(CLI_SCHEME) for url in record.urls().values()):
        return with_home({PROGRAM_VARIABLE: record.hermes_program}, record)
    return {}


def is_true(value: object) -> bool:
    """Return True if Hermes reads this value as "on". It may be text from a variable."""
    return str(value).strip().lower() in ("true", "1", "yes", "on")


def is_masked(value: object) -> bool:
    """Return True if the value is what Hermes shows in place of a secret."""
    return isinstance(value, str) and bool(_MASK.fullmatch(value))


class Hermes:
    """One profile of an installed Hermes, read and changed through its own commands."""

    def __init__(self, program: Path, profile: str, environ: Mapping[str, str]) -> None:
        """Find a profile's settings. A blank `profile` is the active one, which is then pinned: the user may switch."""
        self.program = program
        self.profile = profile
        self.complaint = ""  # the last `run`'s standard error: a managed Hermes refuses there, and exits 0
        self._environ = {**environ, "PYTHONIOENCODING": "utf-8", "NO_COLOR": "1"}
        self._managed_env_file = Path(environ.get("HERMES_MANAGED_DIR") or "/etc/hermes", ".env")
        self._sections: dict[str, Any] = {}
        self._answers: dict[tuple[str, ...], str] = {}
        self._tokens: dict[tuple[str, ...], Any] = {}
        self._others: dict[str, Hermes] = {}
        # What only 0.22 and later can do is taken for granted, until this Hermes shows otherwise.
        self._has_raw_flag = self._writes_lists = True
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
        """Return a command for this profile, as a person would type it."""
        return f"`hermes {f'-p {self.selector} ' if self.selector else ''}{tail}`"

    def version(self) -> str:
        """Return Hermes's version, or "". This avoids `--version`, which would ask the internet for an update."""
        with contextlib.suppress(SetupError):
            return "".join(re.findall(r"(?m)^version: +(\d+\.\d\S*)", self.ask("dump"))[:1])
        return ""

    def other_profiles(self) -> dict[str, Path]:
        """Return the folder of each other profile, by name."""
        root = self.config.parent if self.profile == DEFAULT_PROFILE else self.config.parents[2]
        folders = {DEFAULT_PROFILE: root} | {path.name: path for path in sorted(root.glob("profiles/*"))}
        return {name: folder for name, folder in folders.items() if name != self.profile and folder.is_dir()}

    def for_profile(self, profile: str) -> Hermes:
        if profile not in self._others:
            self._others[profile] = Hermes(self.program, profile, self._environ)
        return self._others[profile]

    def gateway_host(self) -> Hermes:
        """Return the profile whose gateway serves this one, and whose variables that process has.

        From 0.22 it is the default profile, even if `multiplex_profiles` is off. Only those versions can migrate to it.
        """
        if self.profile == DEFAULT_PROFILE or is_true(self.get("gateway.standalone")):
            return self
        can_migrate = self.get("gateway.auto_multiplex_migration") is not None
        is_shared = can_migrate or is_true(self.get("gateway.multiplex_profiles"))
        return self.for_profile(DEFAULT_PROFILE) if is_shared else self

    def get(self, key: str) -> Any:
        """Return a setting, or None if it is not set. References to variables are expanded, and secrets are whole."""
        section, *steps = key.split(".")
        if section not in self._sections:
            self._sections[section] = self._read_section(section)
        value = self._sections[section]
        for step in steps:
            entries = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
            value = entries.get(step) if isinstance(entries, dict) else None
        return self._unmasked(key, value)

    def read_apart(self, text: str, key: str = "") -> str:
        """Return how Hermes reads one setting, or all, from this text of a `config.yaml`. No profile is involved."""
        lines = [f"  {line}" for line in re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))]
        nested = "\n".join(["all:", *(line for line in lines if not re.match(r"  (---|\.\.\.|%)", line))])
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            home = Path(folder, "profiles", "apart")  # in any other folder, the active profile might be read instead
            replace_contents(home / self.config.name, to_bytes(nested))
            arguments = ["config", "get", f"all.{key}".rstrip("."), *self._raw_flag()]
            done = programs.run_briefly(self.program, arguments, self._environ | {"HERMES_HOME": str(home)}, PATIENCE)
        if done.returncode:
            raise SetupError(f"Hermes cannot read that form of {self.config}.")
        return done.stdout.strip()

    def set(self, key: str, value: object) -> None:
        """Change a setting, or unset it if `value` is None."""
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
        """Return a variable as the profile's `.env` gives it."""
        return dotenv.loaded(read_text(self.env_file), self._environ).get(name, "")

    def saved_variable(self, name: str) -> str:
        """Return a variable that the gateway has however it is started, or ""."""
        return self.lookup(name, shell=False) or ""

    def variable(self, name: str) -> str:
        """Return a variable that the gateway has if it is started from this shell, or ""."""
        return self.lookup(name, shell=True) or ""

    def lookup(self, name: str, *, shell: bool) -> str | None:
        """Return a variable of the gateway, or None. The administrator's `.env` wins, then ours, then the shell."""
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
        """Return True if the administrator's `.env` sets this variable, so that nothing of ours can change it."""
        with contextlib.suppress(PermissionError):
            return bool(dotenv.line_of(read_text(self._managed_env_file), name))
        return False

    def expand(self, text: str) -> str:
        """Return a value of `config.yaml`, with its references to variables filled in."""

        def filled(reference: re.Match[str]) -> str:
            value = self.lookup(reference[1], shell=True)
            return reference[0] if value is None else value

        return re.sub(r"\$\{(?:env:)?(\w+)\}", filled, text)

    def toolsets(self, platform: str) -> dict[str, bool]:
        """Return whether each toolset is on. The result is empty for a platform that Hermes does not know."""
        listed = re.findall(r"\b(en|dis)abled +([\w-]+)", self.ask("tools", "list", "--platform", platform))
        return {name: state == "en" for state, name in listed}

    def listed_toolsets(self, platform: str) -> list[str]:
        """Return the platform's own list in `config.yaml`, which may name MCP servers too."""
        listed = self.get(f"{TOOLSET_LISTS}.{platform}")
        return list(map(str, listed)) if isinstance(listed, list) else []

    def switch_toolset(self, platform: str, toolset: str, *, on: bool) -> None:
        """Turn a toolset on or off. Put back `no_mcp` if Hermes drops it, or the platform would get every server."""
        had_no_mcp = NO_MCP in self.listed_toolsets(platform)
        self.run("tools", "enable" if on else "disable", toolset, "--platform", platform)
        self._answers.pop(("tools", "list", "--platform", platform), None)
        self.forget(TOOLSET_LISTS)
        if had_no_mcp and NO_MCP not in (listed := self.listed_toolsets(platform)):
            self.set(f"{TOOLSET_LISTS}.{platform}", [*listed, NO_MCP])

    def has_a2a(self) -> bool:
        return "a2a" in self.toolsets("cli")

    def ask(self, *arguments: str) -> str:
        """Return the output of a command that changes nothing, running it only once."""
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
        """Set a list. Hermes before 0.22 would store it as text, so there we set a unique word and replace that."""
        if self._writes_lists:
            self.run("config", "set", key, f"[{', '.join(map(_as_yaml, items))}]", "--force")
            self.forget(key.partition(".")[0])
            self._writes_lists = not isinstance(self.get(key), str)
            if self._writes_lists:
                return
        word = f"list{os.urandom(8).hex()}"
        try:
            self.run("config", "set", key, word, "--force")
        finally:
            before, found, after = re.sub(f'"{word}"', word, read_text(self.config)).partition(word)
            if found:
                replace_contents(self.config, to_bytes(before + json.dumps(items, ensure_ascii=False) + after))

    def _token(self, name: str, shell: bool) -> str | None:
        """Ask Hermes for a variable named *_TOKEN, the only kind it shows. Its answer covers password managers too."""
        text = read_text(self.env_file)
        hidden = [] if shell else [name, *re.findall(r"\$\{(\w+)", dotenv.line_of(text, name))]
        hidden = [one for one in hidden if one in self._environ]
        if (question := (text, name, *hidden)) not in self._tokens:
            self._tokens[question] = self._read_section(name, hidden)
        return None if (value := self._tokens[question]) is None else str(self._unmasked(name, value)).strip()

    def _unmasked(self, key: str, value: object) -> object:
        """Return `value`, or raise if Hermes has just masked it. A mask that is written in its settings passes."""
        if is_masked(value) and not self._is_written(str(value)):
            advice = "Look for a newer hermes-codex-bridge, or set HERMES_REDACT_SECRETS=false for this command."
            raise SetupError(f"Hermes shows {key} only in a masked form, which is of no use to us. {advice}")
        return value

    def _is_written(self, value: str) -> bool:
        variables = {**self._environ, **dotenv.loaded(read_text(self.env_file), self._environ)}
        in_config = re.search(rf"""(?m)^[^#]*: *["']?{re.escape(value)}["'\s,}}]""", read_text(self.config) + "\n")
        return value in variables.values() or bool(in_config)

    def _raw_flag(self) -> list[str]:
        """Return the flag without which Hermes 0.22 masks secrets, unless this Hermes lacks it."""
        return ["--raw"] if self._has_raw_flag else []

    def _read_section(self, section: str, hidden: Collection[str] = ()) -> Any:
        done = self._attempt(("config", "get", section, "--json", *self._raw_flag()), hidden=hidden)
        if self._has_raw_flag and "unrecognized arguments: --raw" in done.stderr:
            self._has_raw_flag = False
            return self._read_section(section, hidden)
        if _UNPARSED.search(done.stderr):  # 0.19's `config set` would then replace the whole file with its one key
            where = "".join(f" ({place})" for place in re.findall(r"line \d+(?:, column \d+)?", done.stderr)[:1])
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


def _as_yaml(item: object) -> str:
    """Return a list item as YAML. Text is in single quotes, since double ones cannot pass through a batch file."""
    return "'" + item.replace("'", "''") + "'" if isinstance(item, str) else json.dumps(item)


def _profile_of(config: Path) -> str:
    return config.parent.name if config.parent.parent.name == "profiles" else DEFAULT_PROFILE
