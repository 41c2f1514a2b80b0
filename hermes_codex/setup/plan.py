"""How the background bridge will be started, and what follows from its flags."""

from __future__ import annotations

import argparse
import os
import socket
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.state_dir import StateDir, check_token, new_token, read_token
from hermes_codex.clients.bridge.background import Launch
from hermes_codex.core.options import AGENTS, Options, Policy
from hermes_codex.core.settings import Settings


class SavedFlagsParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SetupError(f"The flags saved in {self.prog} are wrong: {message}. Mend that file, or delete it.")


class Plan:
    def __init__(self, state: StateDir, launch: Launch, parser: SavedFlagsParser) -> None:
        self.state = state
        self.launch = launch
        self._parser = parser
        self.flags = parser.parse_args(launch.arguments)

    @property
    def url(self) -> str:
        return f"http://{'[::1]' if self.flags.host == '::1' else '127.0.0.1'}:{self.flags.port}"

    @property
    def token_file(self) -> Path:
        named = self.flags.token_file
        return Path(self.launch.cwd, os.path.expanduser(named)) if named else self.state.token_file

    def given_token(self) -> str:
        """Return the token from the saved flags or variables, which wins over the token file, or ""."""
        return check_token(self.flags.token or self.launch.environ.get("A2A_BRIDGE_TOKEN", ""), "The saved token")

    def token(self) -> str:
        return "" if self.flags.no_auth else self.given_token() or read_token(self.token_file)

    def command(self, subcommand: str) -> list[str]:
        return replace(self.launch, arguments=(subcommand,)).command(self.state)

    def environ(self, environ: Mapping[str, str]) -> dict[str, str]:
        return {**environ, **self.launch.environ}

    def with_flag(self, name: str, value: object) -> Plan:
        """Return this plan with one flag changed. The user's other flags stay as they are."""
        if str(getattr(self.flags, name)) == str(value):
            return self
        return self.with_launch(self.launch.with_flags([f"--{name}", str(value)]))

    def with_launch(self, launch: Launch) -> Plan:
        return Plan(self.state, launch, self._parser)

    def port_is_taken(self) -> bool:
        """Return True if the port is in use. This binds it, as the bridge will, so nothing is sent to its owner."""
        is_six = self.flags.host == "::1"
        try:
            family = socket.AF_INET6 if is_six else socket.AF_INET
            socket.create_server(("::1" if is_six else "127.0.0.1", self.flags.port), family=family).close()
        except OSError:
            return True
        return False


def settings_in_force(
    plan: Plan, status: Json | None, environ: Mapping[str, str], programs: Mapping[str, str]
) -> Settings:
    """Return the settings behind a run's sandbox, from the running bridge or else the next one. It writes nothing."""
    flags, environ = plan.flags, plan.environ(environ)
    saved = {agent: getattr(flags, agent) or environ.get(f"{agent.upper()}_CLI_PATH", "") for agent in AGENTS}
    chosen: Json = vars(flags) | {"programs": saved, "revealed": flags.reveal, "unconfined": flags.allow_unconfined}
    chosen |= status or {}
    options = Options(chosen["workspace"] or "", chosen["sandbox"], agent=chosen["agent"])
    return Settings(
        plan.state,
        Policy(options, allow_network=chosen["allow_network"]),
        environ,
        {**chosen["programs"], **programs},
        token="" if flags.no_auth else plan.token() or new_token(),  # a start would make one
        token_file=plan.token_file,
        approvals=chosen["approvals"],
        revealed=tuple(chosen["revealed"]),
        unconfined=tuple(chosen["unconfined"]),
    )
