"""Changes to one Hermes profile. Each is read back from Hermes, and can be undone."""

from __future__ import annotations

import contextlib
import copy
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.plugin.names import NAME
from hermes_codex.setup.agents.hermes import TOOLSET_LISTS, Hermes, is_masked
from hermes_codex.setup.changes import SetupChanges, contents, digest, read_text, replace_contents, to_bytes
from hermes_codex.setup.formats import dotenv
from hermes_codex.setup.record import HermesRecord, Setting, remember

SERVER = NAME  # Hermes's preset for Codex's own MCP server is named `codex`
SERVER_KEY = f"mcp_servers.{SERVER}"
_OVERRIDDEN = "It gave no reason. A setting elsewhere, such as an administrator's in /etc/hermes, may override ours."
_WITH_REFERENCE = re.compile(r"""[^\s"',{}\[\]$]*(?:\$\{[^}]+\}[^\s"',{}\[\]$]*)+""")


class HermesEdits:
    """Changes to one profile's settings, each recorded so that it can be undone. Make them inside `together`."""

    def __init__(self, changes: SetupChanges, hermes: Hermes, record: HermesRecord) -> None:
        self.changes = changes
        self.hermes = hermes
        self.record = record
        self.edited_config = False
        self._refusal = ""
        self._by_hand: dict[Path, list[str]] = {}

    @property
    def is_refused(self) -> bool:
        return bool(self._refusal)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Group a series of changes. After one that Hermes refuses, the rest are only listed, in one error."""
        yield
        if self._refusal:
            lines = [f"Hermes did not take that change. {self._refusal}"]
            lines.append("  Add these where its settings are managed, then run `hermes-codex-bridge install` again.")
            for path, settings in self._by_hand.items():
                lines += [f"  For {path}:", *(f"    {setting}" for setting in settings)]
            raise SetupError("\n".join(lines))

    def set(self, key: str, value: object, means: object = None) -> bool:
        """Change a setting, or return False if it is right. `means` is what a reference in `value` expands to."""
        hermes, now = self.hermes, self.hermes.get(key)
        if now == (value if means is None else means):
            return False

        def make() -> None:
            if isinstance(value, list) and self.record.settings.get(key, Setting(None, now)).written != now:
                del self.record.settings[key]  # the user's newer list is the one to put back
            remember(self.record.settings, key, self._as_written(now), value)
            with self.changes.editing(hermes.config):
                hermes.set(key, value)

        def holds() -> bool:
            return bool(hermes.get(key) == (hermes.expand(value) if isinstance(value, str) else value))

        action = f"set {key} = {value if isinstance(value, str) else _spelled(value)}"
        self._change(action, hermes.config, f"{key} = {_spelled(value)}", make, holds)
        return True

    def set_secret(self, name: str, value: str, shown: str) -> None:
        """Put a variable in `.env`. `shown` stands for its value if the user has to add it."""
        hermes, path = self.hermes, self.hermes.env_file
        text, line = read_text(path), dotenv.assignment(name, value)
        if dotenv.value_of(text, name) == value:
            return

        def make() -> None:
            remember(self.record.secrets, name, dotenv.line_of(text, name) or None, digest(value.encode()))
            with self.changes.editing(path):
                replace_contents(path, to_bytes(dotenv.with_line(text, name, line)), 0o600)
            hermes.forget("a2a_agents")  # which refers to a variable

        def holds() -> bool:
            return hermes.variable(name) == hermes.secret(name)

        self._change(f"put {name} in {path}", path, f"{name}={shown}", make, holds)

    def switch_toolset(self, platform: str, toolset: str, *, on: bool) -> None:
        hermes, toolsets = self.hermes, self.hermes.toolsets(platform)
        if toolsets.get(toolset, on) == on:
            return

        def make() -> None:
            self.record.toolsets[f"{platform} {toolset}"] = on
            with self.changes.editing(hermes.config):
                hermes.switch_toolset(platform, toolset, on=on)

        others = [name for name in hermes.listed_toolsets(platform) if name not in toolsets]
        wanted = [name for name, is_on in (toolsets | {toolset: on}).items() if is_on]
        wanted += [name for name in others if not name.startswith("hermes-")]  # such a bundle is spelled out above
        action = _switching(platform, toolset, on)
        by_hand = f"{TOOLSET_LISTS}.{platform} = {_spelled(wanted)}"
        self._change(action, hermes.config, by_hand, make, lambda: hermes.toolsets(platform).get(toolset) == on)

    def add_server(self, command: list[str]) -> None:
        hermes, said = self.hermes, []

        def make() -> None:
            self.record.added_server = True
            with self.changes.editing(hermes.config):
                # It asks whether to enable the tools. After a failure it asks whether to save, and a blank means no.
                said.append(
                    hermes.run("mcp", "add", SERVER, "--command", command[0], "--args", *command[1:], answers="\n")
                )
            hermes.forget("mcp_servers")

        def holds() -> bool:
            is_added = hermes.get(SERVER_KEY) is not None
            if not is_added and (reason := re.search(r"Failed to connect.*", said[0])):
                advice = 'If it lacks MCP support, add that (pip install "hermes-agent[mcp]") and run `install` again.'
                raise SetupError(f"Hermes did not add the MCP server: {reason[0]}. {advice}")
            return is_added

        action = f"add the MCP server {SERVER}, which gives Hermes the tool ask_codex"
        by_hand = f"{SERVER_KEY} = {_spelled({'command': command[0], 'args': command[1:]})}"
        self._change(action, hermes.config, by_hand, make, holds)

    def take_back(self, *keys: str) -> None:
        """Undo our changes to these settings, as `uninstall` would."""
        undoing = _Undoing(self.changes, self.hermes)
        for key in (key for key in keys if key in self.record.settings):
            with contextlib.nullcontext() if self.changes.dry_run else self.changes.editing(self.hermes.config):
                undoing.setting(key, self.record.settings[key])
                undoing.raise_if_refused("install")
                del self.record.settings[key]

    def _change(
        self, action: str, path: Path, by_hand: str, make: Callable[[], None], holds: Callable[[], bool]
    ) -> None:
        """Announce a change to `path`, `make` it, and ask Hermes whether it `holds`."""
        self.edited_config |= path == self.hermes.config
        if not self._refusal and self.changes.will(action):
            before, recorded = contents(path), copy.deepcopy(vars(self.record))
            self.hermes.complaint = ""
            try:
                make()
            except SetupError as error:
                self._refusal = str(error)
            else:
                self._refusal = "" if holds() else self.hermes.complaint or _OVERRIDDEN
            if self._refusal and contents(path) == before:  # what the user now adds is theirs, for `uninstall` too
                vars(self.record).update(recorded)
        if self._refusal:
            self._by_hand.setdefault(path, []).append(by_hand)

    def _as_written(self, value: object) -> object:
        """Return a value as the file spells it. Hermes expands `${NAME}`, but the secret must not be written back."""
        text = read_text(self.hermes.config)
        references = (found for found in _WITH_REFERENCE.findall(text) if self.hermes.expand(found) == value)
        return next(references, value) if isinstance(value, str) and value not in text else value


def _switching(platform: str, toolset: str, on: bool) -> str:
    return f"turn the {toolset} toolset {'on' if on else 'off'} for the {platform} platform"


def _spelled(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def unmask_record(changes: SetupChanges, hermes: Hermes, record: HermesRecord) -> None:
    """Mend a record in which release 1.1 saved a secret's mask. Use the backup's value, or else unset it later."""
    for key, setting in record.settings.items():
        if is_masked(setting.before):
            hermes.get(key)  # which learns how to ask this Hermes for a whole secret
            touched, setting.before = changes.record.files.get(record.config), None
            with contextlib.suppress(SetupError):
                if touched and touched.original:
                    setting.before = hermes.read_apart(read_text(Path(touched.original)), key)


def undo_config(changes: SetupChanges, hermes: Hermes, record: HermesRecord) -> None:
    """Undo our settings key by key, in a file that has changed since. A value that the user has changed stays."""
    hermes.get(SERVER_KEY)  # refuses a file that does not parse
    unmask_record(changes, hermes, record)
    undoing = _Undoing(changes, hermes)
    if record.added_server:  # first, while the lists still keep it from the closed platforms
        undoing.server()
    for name, on in record.toolsets.items():
        platform, toolset = name.split()
        undoing.toolset(platform, toolset, was_on=not on)
    for key, setting in record.settings.items():
        if not key.startswith("mcp_servers."):
            undoing.setting(key, setting)
    undoing.raise_if_refused("uninstall")


class _Undoing:
    """Takes recorded changes back, unless the person has changed that setting since."""

    def __init__(self, changes: SetupChanges, hermes: Hermes) -> None:
        self._changes, self._hermes = changes, hermes
        self.refused: dict[str, str] = {}  # each action, and why

    def raise_if_refused(self, command: str) -> None:
        if self.refused:
            advice = f"Where its settings are managed: {'; '.join(self.refused)}. Then run `{command}` again."
            raise SetupError(f"Hermes did not take that. {next(iter(self.refused.values()))}\n  {advice}")

    def server(self) -> None:
        def remove() -> None:
            self._hermes.run("mcp", "remove", SERVER)
            self._hermes.forget("mcp_servers")

        self._undo(f"remove the MCP server {SERVER}", remove, lambda: self._hermes.get(SERVER_KEY) is not None)

    def toolset(self, platform: str, toolset: str, *, was_on: bool) -> None:
        self._undo(
            _switching(platform, toolset, was_on),
            lambda: self._hermes.switch_toolset(platform, toolset, on=was_on),
            lambda: self._hermes.toolsets(platform).get(toolset, was_on) != was_on,
        )

    def setting(self, key: str, setting: Setting) -> None:
        hermes, before, written = self._hermes, setting.before, setting.written
        now = hermes.get(key)
        if isinstance(now, list) and now != written and SERVER in now and SERVER in written:
            before, written = [name for name in now if name != SERVER], now  # the rest of a changed list stays

        def is_ours() -> bool:
            if str(written).startswith("${"):
                return written in read_text(hermes.config) and hermes.get(key) == hermes.expand(written)
            return bool(hermes.get(key) == written)

        if before != written:
            self._undo(f"{'unset' if before is None else 'restore'} {key}", lambda: hermes.set(key, before), is_ours)

    def _undo(self, action: str, make: Callable[[], None], is_due: Callable[[], bool]) -> None:
        if is_due() and self._changes.will(action):
            self._changes.back_up(self._hermes.config)
            make()
            if is_due():
                self.refused[action] = self._hermes.complaint or _OVERRIDDEN


def undo_secrets(changes: SetupChanges, record: HermesRecord) -> None:
    path = Path(record.config).with_name(".env")
    if changes.restore(path):
        return
    for name, setting in record.secrets.items():
        text = read_text(path)
        is_ours = digest(to_bytes(dotenv.value_of(text, name))) == setting.written
        if is_ours and changes.will(f"{'restore' if setting.before else 'remove'} {name} in {path}"):
            changes.back_up(path)
            replace_contents(path, to_bytes(dotenv.with_line(text, name, setting.before or "")))
