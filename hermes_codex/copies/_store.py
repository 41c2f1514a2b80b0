"""A private git directory, in which trees hold the bytes that are on the disk and no setting can name a program."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.changes import limits
from hermes_codex.changes._git_dir import borrowing, git_config, write_git_dir
from hermes_codex.changes.git_process import GitProcess, find_git, private_variables
from hermes_codex.changes.limits import Deadline, Unmeasurable
from hermes_codex.copies._blobs import Blobs
from hermes_codex.copies._edits import Delta, Edit, Entry, Files, between

# Without the last three, a `.gitattributes` could hide a conflict or a patch.
RAW = b"* -text -filter -ident -working-tree-encoding !merge !conflict-marker-size !diff\n"
_SETTINGS = {"core.compression": "1", "core.protecthfs": "true", "gc.auto": "0"}
_LISTED = re.compile(rb"(\d+) \w+ (\w+)\t([^\0]+)\0")
_DIFFERING = re.compile(rb":(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)\0")


@dataclass(frozen=True)
class Job:
    """What the git commands of one verb share."""

    scratch: Path  # removed when the verb ends
    deadline: Deadline

    def new_path(self) -> Path:
        return self.scratch / os.urandom(4).hex()

    def new_folder(self) -> Path:
        (folder := self.new_path()).mkdir(parents=True)
        return folder


class Store:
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
        write_git_dir(self.git_dir, config, {"info/attributes": RAW, **(files or {})})
        return self

    def start(
        self,
        *arguments: str,
        work: Path | None = None,
        index: Path | None = None,
        feed: bytes = b"",
        variables: Mapping[str, str] | None = None,
        limit: int = limits.GIT_OUTPUT_BYTES,
        piped: bool = False,
    ) -> GitProcess:
        """Without `work` and `index`, the working tree and the index are empty."""
        work = work or self._nowhere
        own = private_variables(self.git_dir, work) | {"GIT_INDEX_FILE": str(index or self.job.new_path())}
        command = [self._program, "--no-pager", "-C", str(work), *arguments]
        own |= variables or {}
        return GitProcess(command, own, self.job.scratch, self.job.deadline, feed=feed, limit=limit, piped=piped)

    def run(self, *arguments: str, work: Path | None = None, index: Path | None = None, feed: bytes = b"") -> bytes:
        with self.start(*arguments, work=work, index=index, feed=feed) as process:
            return process.output()

    @contextlib.contextmanager
    def borrowing(self, common: Path | None) -> Iterator[None]:
        """Let it read a repository's objects for a while. Call `own` before that ends."""
        files = borrowing(common) if common else {}
        for name, data in files.items():
            (self.git_dir / name).write_bytes(data)
        yield
        for name in files:
            (self.git_dir / name).unlink()

    def own(self, tree: str) -> None:
        """Pack each borrowed object of the tree, so that nothing that the person does to theirs can lose it."""
        objects = self.git_dir / "objects"
        loose = {(path.parent.name + path.name).encode() for path in objects.glob("??/*")}
        listed = [tree.encode(), *(name for _, name, _ in _LISTED.findall(self.run("ls-tree", "-r", "-t", "-z", tree)))]
        (objects / "pack").mkdir(exist_ok=True)
        feed = b"".join(name + b"\n" for name in listed if name not in loose)
        self.run("pack-objects", "-q", "--window=0", str(objects / "pack/pack"), feed=feed)

    def write_tree(self, index: Path) -> str:
        return self.run("write-tree", "--missing-ok", index=index).decode().strip()  # a partial clone lacks blobs

    def edit_index(self, index: Path, delta: Delta) -> None:
        """Give each path its new entry, or none."""
        ordered = sorted(delta.items(), key=lambda item: bool(item[1].new))
        absent = Entry(0, "0" * (64 if self._algorithm == "sha256" else 40))
        rows = ((edit.new or absent, os.fsencode(path)) for path, edit in ordered)
        feed = b"".join(b"%o %s\t%s\0" % (entry.mode, entry.digest.encode(), path) for entry, path in rows)
        self.run("update-index", "-z", "--index-info", index=index, feed=feed)

    def tree_with(self, tree: str, delta: Delta) -> str:
        """`tree`, or an empty one, with the new side of `delta` laid over it."""
        index = self.job.new_path()
        if tree:
            self.run("read-tree", tree, index=index)
        self.edit_index(index, delta)
        return self.write_tree(index)

    def tree_of(self, files: Files) -> str:
        return self.tree_with("", between({}, files))

    def files(self, tree: str, among: Collection[str]) -> Files:
        """Those of the tree's files that are `among` these paths."""
        wanted = set(map(os.fsencode, among))
        rows = _LISTED.findall(self.run("ls-tree", "-r", "-z", tree))
        return {os.fsdecode(path): Entry(int(mode, 8), name.decode()) for mode, name, path in rows if path in wanted}

    def paths(self, tree: str) -> list[str]:
        return names_in(self.run("ls-tree", "-r", "-z", "--name-only", tree))

    def delta(self, old: str, new: str) -> Delta:
        rows = _DIFFERING.findall(self.run("diff-tree", "-r", "-z", "--raw", old, new)) if old != new else []
        return {os.fsdecode(row[4]): Edit(_entry(row[0], row[2]), _entry(row[1], row[3])) for row in rows}

    def take(self, blobs: Blobs, digests: Collection[str]) -> None:
        """Store these contents."""
        feed = "".join(f"{digest}\n" for digest in digests).encode()
        stored = self.run("hash-object", "-w", "--no-filters", "--stdin-paths", work=blobs.root, feed=feed)
        if stored.split() != feed.split():
            raise Unmeasurable(f"a saved version of a file is damaged ({blobs.root})")

    def give(self, blobs: Blobs, digests: Iterable[str]) -> None:
        """Write these contents out."""
        if wanted := {digest: Entry(0o100644, digest) for digest in digests if not blobs.has(digest)}:
            index = self.job.new_path()
            self.edit_index(index, between({}, wanted))
            blobs.root.mkdir(exist_ok=True)
            self.run("checkout-index", "-a", "-f", work=blobs.root, index=index)


def names_in(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def as_feed(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def _entry(mode: bytes, digest: bytes) -> Entry | None:
    return Entry(int(mode, 8), digest.decode()) if int(mode, 8) else None
