"""A private git directory, in which trees hold the bytes that are on the disk and no setting can name a program."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.system import host
from hermes_codex.worktree.blobs import Blobs
from hermes_codex.worktree.edits import PLAIN, Delta, Edit, Files, Version, between
from hermes_codex.worktree.git_dir import git_config, write_git_dir
from hermes_codex.worktree.git_process import GitProcess, find_git, private_variables
from hermes_codex.worktree.limits import Deadline
from hermes_codex.worktree.paths import names_in

# Without the last three, a `.gitattributes` could hide a conflict or a patch.
_RAW = b"* -text -filter -ident -working-tree-encoding !merge !conflict-marker-size !diff\n"
_SETTINGS = {"core.compression": "1", "core.protecthfs": "true", "gc.auto": "0"}
_LISTED = re.compile(rb"(\d+) \w+ (\w+)\t([^\0]+)\0")
_DIFFERING = re.compile(rb":(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)\0")


@dataclass(frozen=True)
class Job:
    """The scratch folder and the deadline that the git commands of one verb share."""

    scratch: Path  # removed when the verb ends
    deadline: Deadline

    def new_path(self) -> Path:
        return self.scratch / os.urandom(4).hex()

    def new_folder(self) -> Path:
        self.scratch.mkdir(host.PRIVATE_MODE, parents=True, exist_ok=True)
        (folder := self.new_path()).mkdir()
        return folder


class Store:
    """Runs git in a private git directory, and reads and writes its trees."""

    def __init__(self, git_dir: Path, job: Job, untrusted: Path, algorithm: str = "sha1") -> None:
        self.git_dir, self.job = git_dir, job
        self._program = find_git(untrusted)
        self._algorithm = algorithm
        self._nowhere = job.new_folder()

    def create(
        self,
        switches: Mapping[str, bool] | None = None,
        settings: Mapping[str, str] | None = None,
        files: Mapping[str, bytes] | None = None,
    ) -> Store:
        config = git_config(self._algorithm, switches or {}, _SETTINGS | dict(settings or {}))
        write_git_dir(self.git_dir, config, {"info/attributes": _RAW, **(files or {})})
        return self

    def start(
        self,
        *arguments: str,
        work: Path | None = None,
        index: Path | None = None,
        feed: bytes = b"",
        variables: Mapping[str, str] | None = None,
        piped: bool = False,
    ) -> GitProcess:
        """Start a command. Without `work` and `index`, the working tree and the index are empty."""
        work = work or self._nowhere
        own = private_variables(self.git_dir, work) | {"GIT_INDEX_FILE": str(index or self.job.new_path())}
        command = [self._program, "--no-pager", "-C", str(work), *arguments]
        own |= variables or {}
        return GitProcess(command, own, self.job.scratch, self.job.deadline, feed=feed, piped=piped)

    def run(self, *arguments: str, work: Path | None = None, index: Path | None = None, feed: bytes = b"") -> bytes:
        with self.start(*arguments, work=work, index=index, feed=feed) as process:
            return process.output()

    def write_tree(self, index: Path) -> str:
        return self.run("write-tree", "--missing-ok", index=index).decode().strip()  # a partial clone lacks blobs

    def edit_index(self, index: Path, delta: Delta) -> None:
        """Give each path its new entry, or none."""
        ordered = sorted(delta.items(), key=lambda item: bool(item[1].new))
        absent = Version(0, "0" * (64 if self._algorithm == "sha256" else 40))
        rows = ((edit.new or absent, os.fsencode(path)) for path, edit in ordered)
        feed = b"".join(b"%o %s\t%s\0" % (entry.mode, entry.digest.encode(), path) for entry, path in rows)
        self.run("update-index", "-z", "--index-info", index=index, feed=feed)

    def tree_with(self, tree: str, delta: Delta) -> str:
        """Return `tree`, or an empty one, with the new side of `delta` laid over it."""
        index = self.job.new_path()
        if tree:
            self.run("read-tree", tree, index=index)
        self.edit_index(index, delta)
        return self.write_tree(index)

    def tree_of(self, files: Files) -> str:
        return self.tree_with("", between({}, files))

    def files(self, tree: str, among: Collection[str] | None = None) -> Files:
        """Return the tree's files, or those of them that are `among` these paths."""
        rows = _LISTED.findall(self.run("ls-tree", "-r", "-z", tree))
        files = ((os.fsdecode(path), mode, name) for mode, name, path in rows)
        return {
            path: Version(int(mode, 8), name.decode()) for path, mode, name in files if among is None or path in among
        }

    def paths(self, tree: str) -> list[str]:
        return names_in(self.run("ls-tree", "-r", "-z", "--name-only", tree))

    def delta(self, old: str, new: str) -> Delta:
        rows = _DIFFERING.findall(self.run("diff-tree", "-r", "-z", "--raw", old, new)) if old != new else []
        return {os.fsdecode(row[4]): Edit(_entry(row[0], row[2]), _entry(row[1], row[3])) for row in rows}

    def give(self, blobs: Blobs, digests: Iterable[str]) -> None:
        """Write these contents out."""
        if wanted := {digest: Version(PLAIN, digest) for digest in digests}:
            index = self.job.new_path()
            self.edit_index(index, between({}, wanted))
            blobs.root.mkdir(host.PRIVATE_MODE, exist_ok=True)
            self.run("checkout-index", "-a", "-f", work=blobs.root, index=index)


def _entry(mode: bytes, digest: bytes) -> Version | None:
    return Version(int(mode, 8), digest.decode()) if int(mode, 8) else None
