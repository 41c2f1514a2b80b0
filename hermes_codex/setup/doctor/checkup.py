"""Runs the checks of `doctor` in order. No finding holds a secret."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json, matching
from hermes_codex.base.redact import redact
from hermes_codex.base.state_dir import read_token
from hermes_codex.base.system.programs import find_on_path
from hermes_codex.bridge.authority import Authority
from hermes_codex.clients.bridge.client import BridgeClient, NotRunning
from hermes_codex.clients.hermes.a2a import TOKEN_FILES
from hermes_codex.clients.hermes.settings import HermesSettings
from hermes_codex.core.asking import ASK
from hermes_codex.core.settings import Settings
from hermes_codex.executors import launcher
from hermes_codex.executors.catalog import executors_for
from hermes_codex.executors.claude.rules import claude_home
from hermes_codex.setup.agents import hermes_gateway
from hermes_codex.setup.agents.codex import SERVER, InstalledCodex, McpEntry
from hermes_codex.setup.agents.hermes import Hermes, find_hermes, with_home
from hermes_codex.setup.doctor import check_bridge, check_claude, check_codex, check_hermes, check_sandbox, versions
from hermes_codex.setup.doctor.findings import FAIL, REINSTALL, WARN, Finding, guarded
from hermes_codex.setup.plan import Plan, settings_in_force
from hermes_codex.setup.record import InstallRecord, load_record


class Checkup:
    def __init__(self, plan: Plan, environ: Mapping[str, str], *, live: bool) -> None:
        self._plan, self._environ, self._live = plan, environ, live
        self._record = InstallRecord()
        self._status: Json | None = None
        self._entry: McpEntry | None = None
        self._profiles: dict[str, Hermes] = {}

    def findings(self) -> Iterator[Finding]:
        for finding in self._all():
            secrets = self._secrets() if finding.fix else []
            yield replace(finding, detail=redact(finding.detail, secrets))

    def _all(self) -> Iterator[Finding]:
        plan, environ, state = self._plan, self._environ, self._plan.state
        yield from guarded("Python", check_bridge.python(plan, environ), REINSTALL)
        yield from guarded("State directory", self._state_directory())
        yield from guarded("Bridge", self._bridge())
        yield from guarded("Outbox", check_bridge.outbox(state, self._status))
        yield from guarded("Autostart", check_bridge.autostart(plan, self._record, environ))
        yield from guarded("Codex", self._codex(), "Once Codex works in a terminal, run `hermes-codex-bridge install`.")
        yield from guarded(check_claude.CHECK, self._claude())
        yield from guarded(check_sandbox.PASSPHRASE_CHECK, self._passphrase())
        yield from guarded("Hermes", self._hermes())
        if config := self._record.claude_config:
            found = check_hermes.claude_entry(Path(config), state, environ)
            yield from guarded("Claude Code's MCP entry", found, REINSTALL)
        if self._live:
            yield from guarded("Live: to Codex", check_bridge.live(state))

    def _state_directory(self) -> Iterator[Finding]:
        self._record = load_record(self._plan.state)
        self._plan.token()
        yield from check_bridge.state_directory(self._plan.state)

    def _bridge(self) -> Iterator[Finding]:
        with contextlib.suppress(NotRunning):
            self._status = BridgeClient(self._plan.state).get("status")
        yield from check_bridge.bridge(self._plan, self._status)

    def _codex(self) -> Iterator[Finding]:
        """Check Codex, with the program and the environment that a task gets."""
        environ = self._plan.environ(self._environ)
        named = self._status["programs"]["codex"] if self._status else self._plan.flags.codex
        codex = InstalledCodex(
            launcher.find_program("codex", named or environ.get("CODEX_CLI_PATH", ""), environ), environ
        )
        yield from check_codex.program(codex, environ)
        yield from guarded("Codex's login", check_codex.login(codex, self._plan.launch.environ, environ))
        yield from check_codex.proxy(codex, self._plan.launch.environ, environ)
        settings = self._settings(codex=str(codex.program))
        if os.path.isdir(settings.policy.defaults.workspace):
            yield from guarded(check_sandbox.CHECK, check_sandbox.sandbox(settings, codex.program))
        yield from guarded(check_codex.ENTRY, self._codex_entry(codex))

    def _settings(self, **programs: str) -> Settings:
        return settings_in_force(self._plan, self._status, self._environ, programs)

    def _claude(self) -> Iterator[Finding]:
        """Check Claude Code, but only if it is in use: it is named to the bridge, or has been run here."""
        settings = self._settings()
        named, environ = settings.programs.get("claude", ""), settings.environ
        is_named = named or self._record.claude_config or settings.policy.defaults.agent == "claude"
        if is_named or (claude_home(environ).is_dir() and find_on_path("claude", environ)):
            yield from check_claude.sandbox(settings, launcher.find_program("claude", named, environ))

    def _passphrase(self) -> Iterator[Finding]:
        if self._status:
            yield from check_sandbox.passphrase(self._status.get("passphrase_lacking", ""))
        elif (settings := self._settings()).approvals == ASK:
            yield from check_sandbox.passphrase(Authority(settings, executors_for(settings)).lack())

    def _codex_entry(self, codex: InstalledCodex) -> Iterator[Finding]:
        check, environ = check_codex.ENTRY, self._environ
        entry = self._entry = codex.entry()
        if entry is None:
            why = " Another program, such as the Codex app, may have dropped it." if self._record.codex else ""
            yield Finding(check, FAIL, f"{codex.config} has no [mcp_servers.{SERVER}].{why}", REINSTALL)
        elif not entry.is_ours:
            yield Finding(check, FAIL, f'The server named "{SERVER}" is another one.', f"Rename it. {REINSTALL}")
        else:
            yield from check_codex.entry_settings(codex, entry, self._plan.state, environ)
            yield from check_codex.description(codex)
            yield from guarded(check, check_codex.entry_starts(codex, entry, environ), REINSTALL)
            yield from check_codex.time_outs(entry, environ)
            yield from check_codex.profiles(entry, self._record, environ, self._how_to_start, live=self._live)

    def _how_to_start(self, url: str) -> str:
        installed = [name for name, theirs in self._record.urls().items() if theirs == url]
        with contextlib.suppress(SetupError):  # Hermes's own checks report it
            if installed and (program := find_hermes("", self._record, self._environ)):
                return hermes_gateway.how_to_start(self._ask_hermes(program, installed[0]))
        return check_codex.START_GATEWAY

    def _ask_hermes(self, program: Path, profile: str) -> Hermes:
        if profile not in self._profiles:
            self._profiles[profile] = Hermes(program, profile, with_home(self._environ, self._record))
        return self._profiles[profile]

    def _hermes(self) -> Iterator[Finding]:
        if program := find_hermes("", self._record, self._environ):
            for profile in self._record.profiles or [""]:
                yield from guarded(f"Hermes {profile}".strip(), self._hermes_profile(program, profile))
        else:
            fix = "Install it, then run `hermes-codex-bridge install`, with --hermes-cli PATH if it is not on PATH."
            yield Finding("Hermes", FAIL if self._record.profiles else WARN, "Its program was not found.", fix)

    def _hermes_profile(self, program: Path, profile: str) -> Iterator[Finding]:
        hermes = self._ask_hermes(program, profile)
        if profile == next(iter(self._record.profiles), ""):  # once, since all profiles run the one program
            yield versions.judged("Hermes", hermes.version(), program)
        if hermes.has_a2a():
            yield from check_hermes.own_port(hermes, self._record)
            yield from check_hermes.peer(hermes, self._plan, self._status)
            yield from check_hermes.gateway_settings(hermes, HermesSettings(self._server_variables()).longest_call)
        else:
            check = f"Hermes's MCP entry ({hermes.profile})"
            yield from guarded(check, check_hermes.mcp_entry(hermes, self._plan.state, self._environ), REINSTALL)
        yield from check_hermes.platforms(hermes)
        yield from check_hermes.plugin(hermes, self._plan.state, is_declined=self._record.plugin_declined)

    def _server_variables(self) -> dict[str, str]:
        return self._entry.variables(self._environ) if self._entry else {}

    def _secrets(self) -> list[str]:
        """Return the tokens to redact from a failure, which may quote what another program said."""
        secrets = [value for name, value in self._server_variables().items() if name.endswith("_TOKEN")]
        with contextlib.suppress(SetupError, OSError):
            secrets.append(self._plan.token())
        for path in matching(self._plan.state.root, TOKEN_FILES):
            with contextlib.suppress(SetupError, OSError):
                secrets.append(read_token(path))
        return secrets
