"""Everything that the operator can set for the bridge, already checked. docs/configuration.md explains each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.base.state_dir import StateDir
from hermes_codex.core.asking import NEVER
from hermes_codex.core.options import Policy

DEFAULT_PORT = 9998


@dataclass(frozen=True)
class Settings:
    state: StateDir
    policy: Policy
    environ: Mapping[str, str] = field(repr=False)  # what agents inherit: ours, less the bridge's tokens
    programs: Mapping[str, str] = field(default_factory=dict)  # by agent; one that is missing is looked for on PATH

    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    token: str = field(default="", repr=False)  # blank under --no-auth
    token_origin: str = ""  # where a refused caller can find it
    inbound_tokens: tuple[str, ...] = field(default=(), repr=False)

    warnings: tuple[str, ...] = ()  # about these settings, for the operator

    max_concurrent: int = 1
    max_queue: int = 1_000
    max_tasks: int = 10_000
    sync_wait: float = 390.0  # Hermes gives up on a call at 420 s
    run_timeout: float = 1_800.0
    thread_wait: float = 10.0  # for another program to let go of a thread
    allow_callback: bool = False

    push_allow: tuple[str, ...] | None = None  # where webhooks may go; None when push notifications are off
    reasoning: bool = False
    tracing: bool = False
    sign_key: Path | None = None

    auto_rotate: bool = False
    auto_ephemeral: bool = False
    ephemeral_window: float = 1_800.0

    token_file: Path | None = None  # the one that --token-file names
    limit_wait: float = 21_600.0  # a plan's short window is five hours
    retry_pauses: tuple[float, ...] = (1, 2, 4, 8, 16)  # before each further attempt after a passing fault
    max_isolated: int = 3  # runs in private copies, on top of `max_concurrent`
    approvals: str = NEVER
    approval_wait: float = 3_600.0
    revealed: tuple[str, ...] = ()  # credentials that runs may have: names from the list, variables and absolute paths
    domains: tuple[str, ...] = ()  # that /network packages reaches besides the registries
    allow_connectors: bool = False
    allow_push: bool = False
    unconfined: tuple[str, ...] = ()  # the agents that may run where nothing can be hidden from them

    def has_token_in(self, data: bytes) -> bool:
        """Return True if one of the bridge's tokens is written in `data`."""
        return any(token.encode() in data for token in (self.token, *self.inbound_tokens) if token)


def codex_home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("CODEX_HOME") or "~/.codex").expanduser().resolve()
