"""Finds each agent's module by the name that `AGENTS` gives it."""

from __future__ import annotations

import importlib
from types import ModuleType

from hermes_codex.core.options import AGENTS
from hermes_codex.core.settings import Settings
from hermes_codex.executors.base import Executor, Whereabouts


def executors_for(settings: Settings) -> dict[str, Executor]:
    return {agent: _module_of(agent).executor(settings) for agent in AGENTS}


def whereabouts_of(agent: str) -> Whereabouts:
    found: Whereabouts = _module_of(agent).WHEREABOUTS
    return found


def _module_of(agent: str) -> ModuleType:
    return importlib.import_module(f"hermes_codex.executors.{agent}.executor")
