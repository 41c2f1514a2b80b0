"""Paths inside a folder. They are relative and have forward slashes, and "" is the folder itself."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Container, Iterable, Iterator
from pathlib import Path

from hermes_codex.core.sentences import say
from hermes_codex.worktree.limits import PROBLEMS


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def parents(path: str) -> Iterator[str]:
    """Yield the folders above `path`, outermost first, starting with ""."""
    yield ""
    end = path.find("/")
    while end != -1:
        yield path[:end]
        end = path.find("/", end + 1)


def is_under(path: str, places: Container[str]) -> bool:
    """Return True if `path` is one of `places`, or lies in one."""
    return path in places or any(folder in places for folder in parents(path))


def dot_git_of(path: str) -> str:
    """Return the outermost `.git` that `path` is or lies in, or "" if there is none."""
    end = f"/{path}/".find("/.git/")
    return path[: end + len(".git")] if end >= 0 else ""


def inside(folder: Path, path: Path) -> str | None:
    """Return `path` relative to `folder`, or None if it lies elsewhere."""
    return "/".join(path.relative_to(folder).parts) if path.is_relative_to(folder) else None


def places_in(folder: Path, paths: Iterable[Path]) -> list[str]:
    """Return those of `paths` that lie below `folder`, relative to it. Links are resolved first."""
    return sorted({place for path in paths if (place := inside(folder, resolved(path)))})


def resolved(path: Path) -> Path:
    """Return `path` without links, or as it is if the system rejects it."""
    try:
        return Path(os.path.realpath(path))
    except PROBLEMS:
        return path


def shown(path: str) -> str:
    """Return `path` as valid UTF-8, with any other byte spelled out."""
    return path if path.isascii() else os.fsencode(path).decode("utf-8", "backslashreplace")


def naming(paths: Collection[str], most: int = 10) -> str:
    """Return the first few of `paths`, on one line."""
    names = [shown(path) for path in sorted(paths)[:most]]
    listed = ", ".join(name if name.isprintable() else json.dumps(name) for name in names)
    return listed + (say("and_more", number=f"{len(paths) - most:,}") if len(paths) > most else "")


def as_feed(paths: Iterable[str]) -> bytes:
    """Return paths as git reads them under `-z`."""
    return os.fsencode("\0".join([*paths, ""]))


def names_in(output: bytes) -> list[str]:
    """Return the paths in what `as_feed` or git made."""
    return os.fsdecode(output).split("\0")[:-1]
