"""Reads the parts of a git directory that can name no program, and writes new directories from them."""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.worktree import limits
from hermes_codex.worktree.limits import Unmeasurable

# These describe the file system.
_SWITCHES = {"filemode": True, "symlinks": True, "ignorecase": False, "precomposeunicode": False}


def git_dir_at(folder: Path) -> Path | None:
    """Return the git directory of the repository whose top is `folder`, if it is one's top."""
    own = os.path.join(folder, ".git")
    if os.path.isfile(own):  # a linked worktree or a submodule
        own = os.path.join(folder, pointer(Path(own)).removeprefix("gitdir: "))
    return Path(own) if os.path.isfile(os.path.join(own, "HEAD")) else None  # Codex leaves empty `.git` folders behind


def find_repository(workspace: Path) -> tuple[Path, Path] | None:
    """Return the top of the working tree around `workspace`, and its git directory."""
    for top in (workspace, *workspace.parents):
        if top.name == ".git":
            return None
        if own := git_dir_at(top):
            return top, own
    return None


def parse_settings(listing: bytes) -> dict[str, str]:
    """Read the output of `git config --list -z`."""
    rows = (os.fsdecode(row).partition("\n") for row in listing.split(b"\0"))
    return {name: value if assigned else "true" for name, assigned, value in rows}


def is_on(settings: Mapping[str, str], name: str, default: bool = False) -> bool:
    return settings.get(name, str(default)).lower() not in ("false", "no", "off", "0", "")


def switches_in(settings: Mapping[str, str]) -> dict[str, bool]:
    return {name: is_on(settings, f"core.{name}", default) for name, default in _SWITCHES.items()}


def algorithm_in(settings: Mapping[str, str]) -> str:
    return "sha256" if settings.get("extensions.objectformat") == "sha256" else "sha1"


def common_dir(git_dir: Path) -> Path:
    """Return where the objects and branches are. It is resolved, since the way may lead through a folder that goes."""
    return (git_dir / pointer(git_dir / "commondir")).resolve()


def ignore_rules(root: Path, common: Path, settings: Mapping[str, str]) -> bytes:
    """Return the user's rules, then the repository's, which win."""
    return _rules(root, settings.get("core.excludesfile"), "ignore", common / "info/exclude")


def attribute_rules(root: Path, settings: Mapping[str, str]) -> bytes:
    """Return the user's own attributes, which yield to those of a repository."""
    return _rules(root, settings.get("core.attributesfile"), "attributes")


def git_config(algorithm: str, switches: Mapping[str, bool], more: Mapping[str, str] | None = None) -> bytes:
    settings = {"core.fsmonitor": "", "core.longpaths": "true"}
    settings |= {f"core.{name}": str(value) for name, value in switches.items()}
    if algorithm == "sha256":
        settings |= {"core.repositoryformatversion": "1", "extensions.objectformat": "sha256"}
    lines = []
    for name, value in (settings | dict(more or {})).items():
        section, _, key = name.rpartition(".")
        escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        lines.append(f'[{section}]\n{key} = "{escaped}"\n')
    return os.fsencode("".join(lines))


def borrowing(common: Path) -> dict[str, bytes]:
    """Return the file that lets a new directory read a repository's objects."""
    escaped = b"".join(b"\\%03o" % byte for byte in os.fsencode(common / "objects"))
    return {"objects/info/alternates": b'"%s"\n' % escaped}


def write_git_dir(folder: Path, config: bytes, more: Mapping[str, bytes]) -> None:
    for name in ("refs", "info", "objects/info"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, data in {"HEAD": b"ref: refs/heads/none\n", "config": config, **more}.items():
        (folder / name).write_bytes(data)


def copy_indexes(git_dir: Path, target: Path) -> None:
    """Copy the index, with its other halves if it is split."""
    if (git_dir / "index").exists():
        for path in (git_dir / "index", *git_dir.glob("sharedindex.*")):
            _copy_index(path, target)


def pointer(path: Path) -> str:
    return os.fsdecode(small_file(path).rstrip(b"\r\n"))


def small_file(path: Path, most: int = limits.MB) -> bytes:
    """Return the start of a regular file, or nothing if `path` is none that can be read."""
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(min(most, os.fstat(file.fileno()).st_size))
    except OSError:
        pass
    return b""


def _rules(root: Path, configured: str | None, usual_name: str, *more: Path) -> bytes:
    usual = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", usual_name)
    personal = root / os.path.expanduser(usual if configured is None else configured)
    return b"\n".join(small_file(path).removeprefix(b"\xef\xbb\xbf") for path in (personal, *more))


def _copy_index(source: Path, target: Path) -> None:
    """Copy an index with its time, by which git tells which entries are too fresh to trust."""
    found = source.stat()
    if not stat.S_ISREG(found.st_mode) or found.st_size > limits.INDEX_BYTES:
        raise Unmeasurable("the index is too large, or is not a file")
    (target / source.name).write_bytes(source.read_bytes())
    os.utime(target / source.name, ns=(found.st_atime_ns, found.st_mtime_ns))
