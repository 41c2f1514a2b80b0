"""Builds a private git directory from a repository's index, so that git never acts on the repository's own."""

from __future__ import annotations

import os
import re
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.changes import limits
from hermes_codex.changes.git_process import GitProcess, find_git
from hermes_codex.changes.limits import Deadline, Unmeasurable

PRIVATE = "git"  # its name in the scratch folder
# The only settings carried over. They describe the file system, and none can name a program.
_SWITCHES = {"filemode": True, "symlinks": True, "ignorecase": False, "precomposeunicode": False}
_SUBMODULE_MODE = re.compile(rb"\xe0\0(?<=\0\0\xe0\0)")  # 0o160000, sought from its rare byte for speed
_HEAD = b"ref: refs/heads/none\n"
_SPARSE_MARK = b"sdir\0\0\0\0"


@dataclass(frozen=True)
class Frozen:
    root: str  # the top of the working tree
    algorithm: str
    switches: dict[str, bool]
    sizes: dict[str, int]  # of the private files: git would take a lost index for an empty one
    may_have_submodules: bool


def find_repository(workspace: Path) -> tuple[Path, Path] | None:
    """The top of the working tree around `workspace`, and its git directory."""
    for root in (workspace, *workspace.parents):
        git_dir = root / ".git"
        if root.name == ".git":
            return None
        if not os.path.lexists(git_dir):
            continue
        if os.path.isfile(git_dir):  # a linked worktree or a submodule
            git_dir = root / _pointer(git_dir).removeprefix("gitdir: ")
        if os.path.isfile(git_dir / "HEAD"):  # Codex leaves empty `.git` folders behind
            return root, git_dir
    return None


def freeze(root: Path, git_dir: Path, scratch: Path, deadline: Deadline, untrusted: Path | None = None) -> Frozen:
    """Make the private directory. No program is run from `untrusted`, which is `root` or a folder around it."""
    private = scratch / PRIVATE
    shutil.rmtree(private, ignore_errors=True)
    common = (git_dir / _pointer(git_dir / "commondir")).resolve()  # the way to it may lead through a folder that goes
    # Listing the settings is the one command that sees the real directory. It runs nothing and writes nothing.
    command = [find_git(untrusted or root), "--no-pager", f"--git-dir={git_dir}", "config", "--list", "-z"]
    with GitProcess(command, {}, scratch, deadline) as listing:
        for folder in ("refs", "info", "objects/info"):
            (private / folder).mkdir(parents=True)
        indexes = _copy_indexes(git_dir, private)
        rows = (os.fsdecode(row).partition("\n") for row in listing.output().split(b"\0"))
    settings = {name: value if assigned else "true" for name, assigned, value in rows}
    switches = {
        name: settings.get(f"core.{name}", str(default)).lower() not in ("false", "no", "off", "0", "")
        for name, default in _SWITCHES.items()
    }
    algorithm = "sha256" if settings.get("extensions.objectformat") == "sha256" else "sha1"
    written = {
        "HEAD": _HEAD,
        "config": _config(algorithm, switches),
        "info/exclude": _ignore_rules(root, common, settings),
        "objects/info/alternates": b'"%s"\n' % b"".join(b"\\%03o" % byte for byte in os.fsencode(common / "objects")),
    }
    for name, data in written.items():
        (private / name).write_bytes(data)
    sizes = {name: len(data) for name, data in (written | indexes).items()}
    return Frozen(str(root), algorithm, switches, sizes, any(map(_SUBMODULE_MODE.search, indexes.values())))


def freeze_empty(scratch: Path) -> Frozen:
    """Make a private directory with no repository behind it, which is enough for writing a diff."""
    for folder in ("refs", "objects"):
        (scratch / PRIVATE / folder).mkdir(parents=True)
    (scratch / PRIVATE / "HEAD").write_bytes(_HEAD)
    (scratch / PRIVATE / "config").write_bytes(_config("sha1", _SWITCHES))
    return Frozen(str(scratch), "sha1", _SWITCHES, {}, False)


def check_intact(frozen: Frozen, scratch: Path) -> None:
    for name, size in frozen.sizes.items():
        path = scratch / PRIVATE / name
        if not path.is_file() or path.stat().st_size != size:
            raise Unmeasurable("the record of its state before the run is damaged")


def _copy_indexes(git_dir: Path, private: Path) -> dict[str, bytes]:
    if not (git_dir / "index").exists():
        return {}
    index = _copy_index(git_dir / "index", private)
    if _SPARSE_MARK in index[-64:]:
        # Expanding one writes trees, which renews the times of the user's copies of them.
        raise Unmeasurable("the index is sparse")
    halves = (path for path in git_dir.glob("sharedindex.*") if bytes.fromhex(path.suffix[1:]) in index)
    return {"index": index} | {path.name: _copy_index(path, private) for path in halves}


def _copy_index(source: Path, private: Path) -> bytes:
    """The copy keeps its time, by which git tells which entries are too fresh to trust."""
    found = source.stat()
    if not stat.S_ISREG(found.st_mode) or found.st_size > limits.INDEX_BYTES:
        raise Unmeasurable("the index is too large, or is not a file")
    data = source.read_bytes()
    (private / source.name).write_bytes(data)
    os.utime(private / source.name, ns=(found.st_atime_ns, found.st_mtime_ns))
    return data


def _config(algorithm: str, switches: dict[str, bool]) -> bytes:
    lines = ["[core]", "fsmonitor =", "longpaths = true", *(f"{name} = {value}" for name, value in switches.items())]
    if algorithm == "sha256":
        lines += ["repositoryformatversion = 1", "[extensions]", "objectformat = sha256"]
    return "\n".join([*lines, ""]).encode()


def _ignore_rules(root: Path, common: Path, settings: dict[str, str]) -> bytes:
    """The user's rules, then the repository's, which win."""
    default = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "ignore")
    personal = root / os.path.expanduser(settings.get("core.excludesfile", default))
    return b"\n".join(small_file(path).removeprefix(b"\xef\xbb\xbf") for path in (personal, common / "info/exclude"))


def _pointer(path: Path) -> str:
    return os.fsdecode(small_file(path).rstrip(b"\r\n"))


def small_file(path: Path) -> bytes:
    """Empty unless `path` is a regular file that can be read."""
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(limits.MB)
    except OSError:
        pass
    return b""
