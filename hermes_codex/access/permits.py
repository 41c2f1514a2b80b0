"""Lets a program of ours show the bridge that it is no run: it can write in the state directory, and a run cannot.

A permit is a secret for one act. It is only ever in memory, and the file that vouches for it is named by its hash.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from hermes_codex.base.files import key_for
from hermes_codex.base.state_dir import StateDir

FOLDER = "permits"
TO_STOP = "stop"


@contextlib.contextmanager
def permit_for(state: StateDir, *act: str) -> Iterator[str]:
    """Give a permit that holds until the block ends. If it cannot be saved, the bridge says whether it needs one."""
    permit = os.urandom(24).hex()
    path = _path(state, permit, act)
    with contextlib.suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    try:
        yield permit
    finally:
        with contextlib.suppress(OSError):
            path.unlink()


def redeem(state: StateDir, permit: str, *act: str) -> bool:
    """Return True, once, for a permit that was made for this act."""
    try:
        _path(state, permit, act).unlink()
    except OSError:
        return False
    return True


def _path(state: StateDir, permit: str, act: tuple[str, ...]) -> Path:
    return state.root / FOLDER / key_for(permit, *act)
