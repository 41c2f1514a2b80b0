"""Finds an agent's program. Tasks and `doctor` both come through here."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from hermes_codex.base.errors import ProgramMissing
from hermes_codex.base.files import matching
from hermes_codex.base.system.programs import SUFFIXES, all_on_path
from hermes_codex.base.words import spaced
from hermes_codex.core.options import AGENTS
from hermes_codex.core.sentences import say
from hermes_codex.executors.base import Whereabouts
from hermes_codex.executors.catalog import whereabouts_of


def find_program(agent: str, given: str, environ: Mapping[str, str]) -> Path:
    """Return an agent's program. `given` is what the operator set: a path, a name on PATH, or nothing."""
    known, name = whereabouts_of(agent), AGENTS[agent]
    fix = say("install_agent", package=known.package, option=agent)
    if os.path.dirname(given):
        paths = [Path(given + suffix).expanduser().absolute() for suffix in (*SUFFIXES, "")]
        candidates: Iterable[Path] = (path for path in paths if os.path.isfile(path) or _is_from_app(known, path))
        problem = say("agent_moved", agent=name, path=given)
    else:
        candidates = all_on_path(given or agent, environ)
        problem = say("agent_not_found", agent=name, name=given or agent)
    wants_app = given in ("", agent)
    for program in candidates:
        wants_app |= _is_from_app(known, program)
        if _is_sealed(known, program):
            problem = say("agent_sealed", program=program)
        elif _is_from_app(known, program) and (newest := _app_copy(known, environ)):
            return newest
        elif os.path.isfile(program):
            return _native(known, program)
    if wants_app and (newest := _app_copy(known, environ)):
        return newest
    raise ProgramMissing(spaced(problem, fix))


def _is_sealed(known: Whereabouts, program: Path) -> bool:
    return known.sealed_folder in map(str.lower, program.parts)


def _is_from_app(known: Whereabouts, program: Path) -> bool:
    return _is_sealed(known, program) or bool(known.app_copy and program.match(known.app_copy))


def _app_copy(known: Whereabouts, environ: Mapping[str, str]) -> Path | None:
    """Return the newest, by its folder: a copied file keeps its old time."""
    folder = environ.get("LOCALAPPDATA")
    copies = matching(Path(folder), known.app_copy) if folder and known.app_copy else []
    return max(copies, key=lambda path: path.parent.stat().st_mtime_ns, default=None)


def _native(known: Whereabouts, program: Path) -> Path:
    if program.suffix.lower() not in (".cmd", ".bat", ".ps1"):
        return program
    modules = program.parent / "node_modules"
    return next((native for pattern in known.native for native in modules.glob(pattern)), program)
