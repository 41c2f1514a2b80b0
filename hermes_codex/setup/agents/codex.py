"""Asks Codex itself what its configuration means."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.errors import BridgeError, SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.loose import text_at, value_at
from hermes_codex.base.redact import redact
from hermes_codex.base.system import programs
from hermes_codex.base.text import one_line
from hermes_codex.clients.codex.app_server import app_server
from hermes_codex.clients.codex.program import Program
from hermes_codex.core.settings import codex_home
from hermes_codex.setup.changes import contents, read_text
from hermes_codex.setup.formats import dotenv

SERVER = "hermes"


@dataclass(frozen=True)
class McpEntry:
    command: tuple[str, ...]
    env: dict[str, str]
    inherited: tuple[str, ...]  # names that Codex passes on from its own environment
    cwd: str
    tool_timeout: float
    offers_tool: bool

    @property
    def is_ours(self) -> bool:
        """True if the entry runs our server. The original's counts too, since its script has the same name."""
        return names_our_server(" ".join(self.command))

    def variables(self, environ: Mapping[str, str]) -> dict[str, str]:
        return {name: environ[name] for name in self.inherited if name in environ} | self.env


class InstalledCodex:
    def __init__(self, program: Path, environ: Mapping[str, str]) -> None:
        self.program = program
        self.config = codex_home(environ) / "config.toml"
        self._environ = environ
        self._settings: dict[bytes | None, Json] = {}  # by the file's contents

    def entry(self) -> McpEntry | None:
        """Return the `hermes` server's entry, or None. Raises SetupError if Codex cannot load its configuration."""
        if not self.config.exists():
            return None
        answer = programs.run_briefly(self.program, ["mcp", "get", SERVER, "--json"], self._environ)
        if "No MCP server named" in answer.stderr:
            return None
        try:
            found = json.loads(answer.stdout)
            transport = found["transport"]
        except (ValueError, KeyError, TypeError):
            advice = "Mend that, then run `hermes-codex-bridge install`."
            raise SetupError(f"Codex cannot load {self.config}: {_cause(answer.stderr)}. {advice}") from None
        allowed, denied = found.get("enabled_tools"), found.get("disabled_tools") or ()
        listed = (allowed is None or "call_hermes" in allowed) and "call_hermes" not in denied
        return McpEntry(
            (text_at(transport, "command"), *(transport.get("args") or ())),
            transport.get("env") or {},
            tuple(name for name in transport.get("env_vars") or () if isinstance(name, str)),
            text_at(transport, "cwd"),
            found.get("tool_timeout_sec") or 300,
            found.get("enabled", True) and listed,
        )

    def setting(self, *path: str) -> object:
        """Return the value in force, through all layers of Codex's settings, or None. Raises SetupError."""
        if (version := contents(self.config)) not in self._settings:
            self._settings[version] = self._read_settings()
        return value_at(self._settings[version], *path)

    def saved_variable(self, name: str) -> str:
        """Return a variable that Codex loads from the `.env` in its home."""
        return dotenv.loaded(read_text(self.config.with_name(".env")), self._environ).get(name, "")

    def is_logged_in(self) -> bool:
        return programs.run_briefly(self.program, ["login", "status"], self._environ).returncode == 0

    def _read_settings(self) -> Json:
        if not self.config.parent.is_dir():  # Codex refuses a CODEX_HOME that does not exist yet
            return {}
        try:
            with app_server(Program(self.program, self._environ)) as server:
                return dict(server.request("config/read").get("config") or {})
        except BridgeError as error:
            self.entry()  # for a file that does not parse, its error quotes no secret
            raise SetupError(f"Codex did not show its settings. {redact(str(error))}") from None


def names_our_server(text: str) -> bool:
    return re.search(r"hermes[-_]mcp[-_]server", text) is not None


def _cause(errors: str) -> str:
    """Return the first cause of Codex's error, which names the line. The rest quotes the file, secrets included."""
    found = re.search(r"Caused by:\s+(?:0: )?(.+)", errors) or re.search(r"^Error:? (.+)", errors, re.MULTILINE)
    return one_line(redact(found[1] if found else errors), 400) or "`codex mcp get` gave no answer"
