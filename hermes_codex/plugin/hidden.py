"""The files that Hermes's tools may not touch for a restrained caller."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from hermes_codex.access.private_files import private_files
from hermes_codex.access.restraint import Restraint
from hermes_codex.base.path_patterns import is_within
from hermes_codex.base.state_dir import StateDir
from hermes_codex.clients.bridge.background import saved_launch
from hermes_codex.core.options import READ_ONLY, Options, Policy
from hermes_codex.core.settings import Settings
from hermes_codex.store.work_area import WorkArea

_OF_PROCESSES = () if os.name == "nt" else (Path("/proc"), Path("/dev"))  # Hermes's keys are in its own environment


class HiddenPlaces:
    """The places hidden from one caller. They are found anew for each tool, as a turn may save a credential."""

    def __init__(self, state: StateDir, profile: Path, restraint: Restraint) -> None:
        workspace = Path(restraint.workspace or Path.home())
        places = {*_OF_PROCESSES, *map(Path, restraint.hidden)}
        # Codex's home may be elsewhere for the bridge than for Hermes.
        for theirs in ({}, launch.environ) if (launch := saved_launch(state)) else ({},):
            environ = {**os.environ, **theirs, "HERMES_HOME": str(profile)}
            settings = Settings(state, Policy(Options(str(workspace), READ_ONLY)), environ, revealed=restraint.revealed)
            places.update(private_files(settings, workspace))
        self._places = sorted(places)
        self._work_area = WorkArea(state).root.resolve()
        self._own = [Path(folder).resolve() for folder in restraint.own_folders]

    def holds(self, path: Path) -> bool:
        """Return True if `path`, whose links are resolved, is hidden."""
        is_own = any(map(path.is_relative_to, self._own))
        return _is_in_any(path, self._places if is_own else [*self._places, self._work_area])

    def first_below(self, folder: Path) -> Path | None:
        """Return a hidden place that a search of this folder would enter."""
        return next((place for place in (*self._places, self._work_area) if _is_in_any(place, [folder])), None)


def _is_in_any(path: Path, places: list[Path]) -> bool:
    """Return True if `path` is in one of the places, by its name or by another, such as a mount or a short name."""
    above = set(map(_identity, (path, *path.parents))) - {None}
    return any(is_within(path, place) or _identity(place) in above for place in places)


def _identity(path: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        if (status := path.stat()).st_ino:
            return status.st_dev, status.st_ino
    return None
