"""The agents that a conversation can choose from."""

from __future__ import annotations

import sys

from hermes_codex.code_root import CODE_ROOT
from hermes_codex.executors.base import Executor
from hermes_codex.executors.claude import Claude
from hermes_codex.executors.codex import Codex
from hermes_codex.executors.codex_home import CodexHome
from hermes_codex.origin import ORIGIN_VARIABLE, Origin
from hermes_codex.settings import Settings, codex_home
from hermes_codex.state_dir import STATE_VARIABLE


def executors_for(settings: Settings) -> dict[str, Executor]:
    hermes_server = {
        "command": sys.executable,
        "args": [str(CODE_ROOT / "hermes_mcp_server.py")],
        "env": {STATE_VARIABLE: str(settings.state.root), ORIGIN_VARIABLE: Origin.RUN_WITH_CALLBACK.value},
    }
    return {"codex": Codex(CodexHome(codex_home(settings.environ))), "claude": Claude(hermes_server)}
