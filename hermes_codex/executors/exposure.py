"""Tells whether a run could act as the operator, because it can read the token and reach the bridge."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace

from hermes_codex.base.errors import SetupError
from hermes_codex.base.words import has_note
from hermes_codex.core.options import FULL_ACCESS, WORKSPACE_WRITE
from hermes_codex.core.settings import Settings
from hermes_codex.executors.base import Executor
from hermes_codex.executors.codex.executor import Codex
from hermes_codex.executors.codex.sandbox import Sandbox
from hermes_codex.executors.turns import turn_for

ON_WINDOWS = os.name == "nt"
EXPOSED_FILE = "exposed"  # in the folder of an attempt that began so, since it may outlast the cause
_NOT_ELEVATED = "without Windows's elevated sandbox, a run can read the token and reach the bridge"
_NO_AUTH = "under --no-auth, a run that has the network can call the bridge"


def exposure(settings: Settings, executors: Mapping[str, Executor]) -> str:
    """Return why a run that starts now could, or "". A run with no sandbox at all has no need to."""
    if settings.unconfined:
        return f"under --allow-unconfined {settings.unconfined[0]}, a run can read the token and reach the bridge"
    if not settings.token and settings.policy.allow_network:
        return _NO_AUTH
    if settings.token and not ON_WINDOWS:
        return ""
    sandbox = _widest_sandbox(settings, executors["codex"])
    if ON_WINDOWS and not (sandbox and sandbox.hides):
        return _NOT_ELEVATED
    may_connect = sandbox is None or any(has_note(one, "added_network") for one in sandbox.added)
    return _NO_AUTH if may_connect and not settings.token else ""


def _widest_sandbox(settings: Settings, codex: Executor) -> Sandbox | None:
    """Return the widest sandbox that a task can ask for, or None if Codex does not say."""
    assert isinstance(codex, Codex)
    usual = settings.policy.defaults
    mode = WORKSPACE_WRITE if usual.sandbox == FULL_ACCESS else usual.sandbox
    try:
        return codex.sandbox(turn_for(settings, replace(usual, agent="codex", sandbox=mode)))
    except (SetupError, OSError):
        return None
