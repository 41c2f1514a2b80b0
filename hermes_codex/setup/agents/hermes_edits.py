"""Changes to one Hermes profile, each of which can be undone."""

from __future__ import annotations

import json
import re
from pathlib import Path

from hermes_codex.errors import SetupError
from hermes_codex.setup.agents.hermes import Hermes
from hermes_codex.setup.changes import SetupChanges, digest, read_text, replace_contents, to_bytes
from hermes_codex.setup.formats import dotenv
from hermes_codex.setup.record import HermesRecord, remember

SERVER = "codex_bridge"  # Hermes's preset for Codex's own MCP server is named `codex`


class HermesEdits:
    def __init__(self, changes: SetupChanges, hermes: Hermes) -> None:
        self.changes = changes
        self.hermes = hermes
        self.record = changes.record.profiles.setdefault(hermes.profile, HermesRecord(str(hermes.config)))
        self.edited_config = False

    def set(self, key: str, value: object, means: object = None) -> bool:
        """`means` is what `value` expands to, if it refers to a variable. False if nothing had to change."""
        now = self.hermes.get(key)
        if now == (value if means is None else means):
            return False
        if self.changes.will(f"set {key} = {value if isinstance(value, str) else json.dumps(value)}"):
            remember(self.record.settings, key, self._as_written(now), value)
            with self.changes.editing(self.hermes.config):
                self.hermes.set(key, value)
        self.edited_config = True
        return True

    def set_secret(self, name: str, value: str) -> bool:
        path = self.hermes.env_file
        text, line = read_text(path), dotenv.assignment(name, value)
        if dotenv.value_of(text, name) == value:
            return False
        remember(self.record.secrets, name, dotenv.line_of(text, name) or None, digest(value.encode()))
        return self.changes.write(path, to_bytes(dotenv.with_line(text, name, line)), f"put {name} in {path}", 0o600)

    def switch_toolset(self, platform: str, toolset: str, *, on: bool) -> bool:
        if self.hermes.toolsets(platform).get(toolset, on) == on:
            return False
        if self.changes.will(f"turn the {toolset} toolset {'on' if on else 'off'} for the {platform} platform"):
            self.record.toolsets[f"{platform} {toolset}"] = on
            with self.changes.editing(self.hermes.config):
                self.hermes.run("tools", "enable" if on else "disable", toolset, "--platform", platform)
        self.edited_config = True
        return True

    def add_server(self, command: list[str]) -> None:
        self.edited_config = True
        if not self.changes.will(f"add the MCP server {SERVER}, which gives Hermes the tool ask_codex"):
            return
        self.record.added_server = True
        with self.changes.editing(self.hermes.config):
            # It asks whether to enable the tools. After a failure it asks whether to save, and a blank means no.
            said = self.hermes.run("mcp", "add", SERVER, "--command", command[0], "--args", *command[1:], answers="\n")
        self.hermes.forget("mcp_servers")
        if self.hermes.get(f"mcp_servers.{SERVER}") is None:
            reason = "".join(re.findall(r"Failed to connect.*", said)[:1]) or said.strip()[-300:]
            advice = 'If it lacks MCP support, add that (pip install "hermes-agent[mcp]") and run `install` again.'
            raise SetupError(f"Hermes did not add the MCP server: {reason}. {advice}")

    def _as_written(self, value: object) -> object:
        """Hermes shows `${NAME}` expanded. What is put back must be the reference, not the secret."""
        names = re.findall(r"\$\{(\w+)\}", text := read_text(self.hermes.config))
        references = (f"${{{name}}}" for name in names if self.hermes.variable(name) == value)
        return next(references, value) if value and str(value) not in text else value


def undo_config(changes: SetupChanges, hermes: Hermes, record: HermesRecord) -> None:
    """Key by key, for a file that has changed since. A value that the user has changed stays."""
    commands: list[tuple[str, ...]] = []
    text = read_text(hermes.config)
    has_server = hermes.get(f"mcp_servers.{SERVER}") is not None  # also refuses a file that does not parse
    if record.added_server and has_server:
        commands.append(("mcp", "remove", SERVER))
    for name, on in record.toolsets.items():
        platform, toolset = name.split()
        if hermes.toolsets(platform).get(toolset) == on:
            commands.append(("tools", "disable" if on else "enable", toolset, "--platform", platform))
    for key, setting in record.settings.items():
        now, is_reference = hermes.get(key), str(setting.written).startswith("${")
        is_intact = now is not None and setting.written in text if is_reference else now == setting.written
        is_ours = is_intact and not key.startswith("mcp_servers.")
        if is_ours and changes.will(f"{'unset' if setting.before is None else 'restore'} {key}"):
            changes.back_up(hermes.config)
            hermes.set(key, setting.before)
    for command in commands:
        if changes.will(f"run {hermes.command(' '.join(command))}"):
            changes.back_up(hermes.config)
            hermes.run(*command)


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
