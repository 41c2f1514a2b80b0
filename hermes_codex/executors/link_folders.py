"""Makes a folder show what is in another through links, so that it can be added to while the other stays as it is.

A run may have left anything in it, so none of its folders is entered by following a link.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Layout:
    """The rules for mirroring a folder. An entry whose path fits none of these regular expressions gets a link."""

    entered: str  # a real folder, whose own entries are treated in the same way
    left_out: str
    may_enter: Callable[[str, Path], bool] = lambda path, _: True  # by that path, and by the entry's whole one


def mirror(theirs: Path, own: Path, layout: Layout, path: str = "") -> None:
    """Add to `own` what it lacks, and remove its links to what is gone. `path` is that of `theirs` in the layout."""
    if os.path.islink(own) or not own.is_dir():
        own.unlink(missing_ok=True)
    own.mkdir(exist_ok=True)
    with contextlib.suppress(OSError), opened(str(own)) as folder:
        _fill(str(theirs), folder, layout, path)


@contextlib.contextmanager
def opened(name: str, within: int | None = None) -> Iterator[int]:
    """Give the descriptor of a folder. Raises OSError for a link."""
    if sys.platform == "win32":
        raise NotADirectoryError(name)
    else:
        folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=within)
        try:
            yield folder
        finally:
            os.close(folder)


def _fill(theirs: str, folder: int, layout: Layout, path: str) -> None:
    with os.scandir(theirs) as listing:
        entries = {entry.name: entry for entry in listing}
    present = set(os.listdir(folder))
    for name in present - entries.keys():
        with contextlib.suppress(OSError):  # it is no link
            if os.readlink(name, dir_fd=folder) == os.path.join(theirs, name):
                os.unlink(name, dir_fd=folder)
    for name, entry in entries.items():
        if re.fullmatch(layout.left_out, inner := f"{path}/{name}".lstrip("/")):
            continue
        with contextlib.suppress(OSError):  # a run has put something else there
            if re.fullmatch(layout.entered, inner) and entry.is_dir() and layout.may_enter(inner, Path(entry.path)):
                if name not in present:
                    os.mkdir(name, dir_fd=folder)
                with opened(name, folder) as below:
                    _fill(entry.path, below, layout, inner)
            elif name not in present:
                os.symlink(entry.path, name, dir_fd=folder)
