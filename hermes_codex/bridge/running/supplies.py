"""Gives a turn what its commands need, whichever agent runs it: the person's shell, a home and the package hosts."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hermes_codex.access.credentials import home_in, moves_a_credential
from hermes_codex.access.private_files import credentials_for
from hermes_codex.bridge.homes import Homes
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.options import PACKAGES, WORKSPACE_WRITE
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import Task
from hermes_codex.executors import own_home
from hermes_codex.executors.base import Executor, Grants, Turn
from hermes_codex.executors.login_shell import LoginShellReader
from hermes_codex.executors.registries import Registries
from hermes_codex.store.work_area import WorkArea, logins_beside


class Supplies:
    """Fills in a turn's `shell`, `logins`, `home` and `package_hosts`."""

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings, self._homes = settings, Homes(settings.state, ledger)
        self._shell, self._registries = LoginShellReader(), Registries(settings.state.root)

    def added_to(self, turn: Turn, task: Task, executor: Executor) -> tuple[Turn, tuple[str, ...]]:
        """Return the turn with them, and notes for the caller."""
        options, settings = turn.options, self._settings
        if options.has_no_sandbox or not executor.takes_supplies:
            return turn, ()
        turn = replace(turn, shell=self._shell.read(turn.environ), logins=_folder_for_logins(turn))
        if moves_a_credential(turn.shell.exports):
            theirs = turn.in_copy.workspace if turn.in_copy else Path(options.workspace)
            turn = replace(turn, credentials=credentials_for(settings, theirs, turn.shell.exports))
        environ, grants = turn.shell.over(turn.environ), executor.grants(turn)
        real_home = Path(os.path.realpath(home_in(environ)))
        # Where the real home is writable, what is written to ~ is meant to land there.
        if (
            options.sandbox == WORKSPACE_WRITE
            and grants.folders
            and not any(map(real_home.is_relative_to, grants.folders))
        ):
            has_network = grants.has_network or options.network in ("on", PACKAGES)
            may_read = _reading(turn, executor, grants)
            folder, workspace = self._homes.folder_for(task), Path(options.workspace)
            turn = replace(turn, home=own_home.furnish(folder, environ, workspace, may_read, has_network=has_network))
        if options.network != PACKAGES:
            return turn, ()
        widest = executor.grants(replace(turn, options=replace(options, sandbox=WORKSPACE_WRITE)))
        writable = (*settings.policy.roots, WorkArea(settings.state).root, *widest.folders, *widest.temporary)
        found = self._registries.hosts(environ, writable)
        return replace(turn, package_hosts=tuple(dict.fromkeys((*found.hosts, *settings.domains)))), found.notes


def _folder_for_logins(turn: Turn) -> Path:
    """Make the task's folder for them, and remove those of the tasks that have ended."""
    assert turn.shown
    folder = logins_beside(turn.shown)
    folder.mkdir(parents=True, exist_ok=True)
    for other in folder.parent.iterdir():
        if not turn.shown.with_name(other.name).exists():
            shutil.rmtree(other, ignore_errors=True)
    return folder


def _reading(turn: Turn, executor: Executor, grants: Grants) -> Callable[[Path], bool]:
    """Return a test of whether the turn may read a folder. It is asked of every cache in the person's home."""
    hidden = tuple(os.path.join(path, "").casefold() for path in (*turn.hidden, *turn.credentials.files))

    def may_read(path: Path) -> bool:
        real = os.path.realpath(path)
        is_hidden = os.path.join(real, "").casefold().startswith(hidden)
        return not is_hidden and (grants.reads_all or executor.may_read(turn, Path(real)))

    return may_read
