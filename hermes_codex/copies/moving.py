"""Moves a copy from the state directory, where release 1.1 made it, to the work area."""

from __future__ import annotations

import errno
import os
import shutil
from pathlib import Path

from hermes_codex.base.system import host
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.packages import redirect_all
from hermes_codex.copies.provisions import relink_packages
from hermes_codex.worktree.disk import remove


def move_out(holdings: Holdings) -> None:
    """Move each of the conversation's copies that is still in the state directory. None may be in use.

    One rename is the move. Every step before it can be repeated, so a crash leaves the copy whole in one place.
    """
    for copy in holdings.record.copies():
        old = holdings.former_folder(copy.number)
        if os.path.lexists(old):
            holdings.choose_work_folder()
            if not os.path.lexists(new := holdings.work_folder(copy.number)):
                redirect_all(old, new)
                _move(old, new)
            remove(old)
            if copy.packages:
                relink_packages(copy, new / Path(copy.checkout).name)


def _move(old: Path, new: Path) -> None:
    new.parent.mkdir(parents=True, exist_ok=True)
    try:
        host.replace(old, new)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy_across(old, new)
    host.sync_directory(new.parent)


def _copy_across(old: Path, new: Path) -> None:
    """Copy a folder to another disk, as when the state directory is a volume of its own."""

    def copy_and_flush(source: str, target: str) -> None:
        if os.path.isfile(source):  # a socket or a FIFO holds nothing
            with open(source, "rb") as original, open(target, "wb") as file:
                shutil.copyfileobj(original, file)
                file.flush()
                host.sync_file(file.fileno())
            shutil.copystat(source, target)

    remove(partial := new.with_name(f"{new.name}.moving"))
    try:
        shutil.copytree(old, partial, symlinks=True, copy_function=copy_and_flush)
        host.replace(partial, new)
    finally:
        remove(partial)
