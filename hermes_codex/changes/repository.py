"""Asks git about a working tree, through the private git directory alone."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Collection, Container, Iterable, Mapping
from pathlib import Path

from hermes_codex.changes import limits
from hermes_codex.changes.disk import EXECUTABLE, LINK, PLAIN, Disk, Version, digest_of, is_empty, parents
from hermes_codex.changes.git_freeze import PRIVATE, Frozen, small_file
from hermes_codex.changes.git_process import GitProcess, find_git, private_variables
from hermes_codex.changes.limits import Budget, Deadline, Unmeasurable
from hermes_codex.changes.survey import NESTED, UNREADABLE, Gaps, Survey

IGNORE_FILE = ".gitignore"
_DIFFERING = re.compile(rb":(\d+) (\d+) (\w+) \w+ \w+\0([^\0]+)\0")
# Untracked files, and those that git was told not to watch (assume-unchanged, skip-worktree).
_UNWATCHED = re.compile(rb"\0[?Sa-z] ([^\0]+)")
_SUBMODULE = re.compile(rb"\x00160000 \w+ \d\t([^\0]+)")
_TRACKED_FILE = re.compile(rb"\x00(1[02]0\d+) (\w+) \d\t([^\0]+)")
_RECORDED_SIZE = re.compile(rb"([^\0]+)\0(?:  .*\n)*?  size: (\d+)\t.*\n")
_UNOPENED = re.compile(rb"(?m)could not open directory '(.*?)/?': |^(?!warning: )(.+): Permission denied")
_NAMED_PATHS = 30  # more could overflow a command line, so then every entry is listed


class Repository:
    """Paths are relative to the workspace, which may be a folder inside the working tree."""

    def __init__(
        self, frozen: Frozen, workspace: Path, scratch: Path, deadline: Deadline, untrusted: Path | None = None
    ) -> None:
        self.frozen = frozen
        self.scratch = scratch
        self._workspace = workspace
        self._deadline = deadline
        self._program = find_git(untrusted or Path(frozen.root))
        self._prefix = "".join(f"{part}/" for part in workspace.relative_to(frozen.root).parts)

    def disk(self, root: Path | None = None, gone: Container[str] = ()) -> Disk:
        """The files under `root`, by default the workspace, with this repository's digests and modes."""
        algorithm, executable_bit = self.frozen.algorithm, self.frozen.switches["filemode"]
        return Disk(root or self._workspace, algorithm=algorithm, executable_bit=executable_bit, gone=gone)

    def start(
        self,
        *arguments: str,
        feed: bytes = b"",
        limit: int = limits.GIT_OUTPUT_BYTES,
        stand_in: Path | None = None,
    ) -> GitProcess:
        """With `stand_in`, that folder is the working tree and holds the only objects, and there is no index."""
        private = self.scratch / PRIVATE
        variables = private_variables(private, self.frozen.root)
        if stand_in:
            variables |= dict.fromkeys(("GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY"), str(stand_in))
            variables["GIT_INDEX_FILE"] = os.path.join(private, "no-index")
        command = [self._program, "--no-pager", "-C", str(stand_in or self._workspace), *arguments]
        return GitProcess(command, variables, self.scratch, self._deadline, feed=feed, limit=limit)

    def ignores_workspace(self) -> bool:
        return bool(self._prefix and self.ignored(["any new file"]))

    def survey(self, *, with_unwatched: bool) -> Survey:
        """Whatever may differ from the frozen index."""
        with (
            self.start("ls-files", "-z", "-v", "-o", "--exclude-standard", *["-c"] * with_unwatched) as others,
            self.start("diff-files", "-z", "--raw", "--relative", "--ignore-submodules=all", "--", ".") as tracked,
        ):
            survey = Survey(gaps=self._submodules() | self._enclosed())
            for mode, mode_now, digest, path in _DIFFERING.findall(tracked.output()):
                survey.indexed[os.fsdecode(path)] = self._indexed(mode, digest)
                if mode_now == b"160000":  # a repository took the file's place
                    survey.gaps[os.fsdecode(path)] = NESTED
            survey.paths.update(survey.indexed)
            for path in map(os.fsdecode, _UNWATCHED.findall(b"\0" + others.output())):
                if path.endswith("/"):
                    survey.gaps["" if path == "./" else path[:-1]] = NESTED
                else:
                    survey.paths.add(path)
            for folder, file in _UNOPENED.findall(others.complaints() + tracked.complaints()):
                survey.gaps[os.fsdecode(folder or file).removeprefix(self._prefix)] = UNREADABLE
        return survey

    def tracked(self) -> dict[str, Version]:
        """Every file and link in the frozen index."""
        with self.start("ls-files", "-z", "--stage") as entries:
            rows = _TRACKED_FILE.findall(b"\0" + entries.output())
        return {os.fsdecode(path): self._indexed(mode, digest) for mode, digest, path in rows}

    def originals(self, indexed: Mapping[str, Version], moved_to: Repository | None = None) -> dict[str, Version]:
        """How files that matched the index looked on disk. A repository that moved took its objects with it."""
        if not indexed:
            return {}
        named = indexed if len(indexed) <= _NAMED_PATHS else ()
        with self.start("--literal-pathspecs", "ls-files", "-z", "--debug", "--", *named) as entries:
            sizes = {os.fsdecode(path): int(size) for path, size in _RECORDED_SIZE.findall(entries.output())}
        if not sizes.keys() >= indexed.keys():
            raise Unmeasurable("git's list of its index could not be read")
        found = {path: version._replace(size=sizes[path]) for path, version in indexed.items()}
        budget = Budget(limits.IN_GIT)
        wanted = [path for path, version in found.items() if budget.take(version.size)]
        blobs = (moved_to or self)._blobs({found[path].digest for path in wanted})
        for path in wanted:
            if found[path].digest in blobs:
                found[path] = self._checked_out(found[path], blobs[found[path].digest])
        return found

    def ignored(self, paths: Iterable[str], stand_in: Path | None = None) -> set[str]:
        feed = b"".join(b"./%s\0" % os.fsencode(path) for path in paths)
        if not feed:
            return set()
        with self.start("check-ignore", "-z", "--stdin", feed=feed, stand_in=stand_in) as check:
            return {os.fsdecode(path[2:]) for path in check.output(good=(0, 1)).split(b"\0") if path}

    def ignored_before(self, paths: Collection[str], old_rules: Mapping[str, bytes]) -> set[str]:
        """Which of `paths` were ignored when the edited ignore files still held `old_rules`."""
        rules = {self._prefix + path: content for path, content in old_rules.items()}
        folders = {folder for path in paths for folder in parents(self._prefix + path)}
        with tempfile.TemporaryDirectory(dir=self.scratch) as stand_in:
            for name in (f"{folder}/{IGNORE_FILE}".lstrip("/") for folder in folders):
                if content := rules[name] if name in rules else small_file(Path(self.frozen.root, name)):
                    Path(stand_in, name).parent.mkdir(parents=True, exist_ok=True)
                    Path(stand_in, name).write_bytes(content)
            ignored = self.ignored((self._prefix + path for path in paths), Path(stand_in))
        return {path.removeprefix(self._prefix) for path in ignored}

    def _enclosed(self) -> Gaps:
        """Git lists nothing in the workspace once a folder above it has become a repository of its own."""
        between = (Path(self.frozen.root, folder) for folder in parents(self._prefix[:-1]) if folder)
        return {"": NESTED} if any(os.path.exists(folder / ".git" / "HEAD") for folder in between) else {}

    def _submodules(self) -> Gaps:
        """Those that are checked out."""
        if not self.frozen.may_have_submodules:
            return {}
        with self.start("ls-files", "-z", "--stage") as entries:
            paths = map(os.fsdecode, _SUBMODULE.findall(b"\0" + entries.output()))
        return {path: NESTED for path in paths if not is_empty(self._workspace / path)}

    def _blobs(self, digests: Collection[str]) -> dict[str, bytes]:
        """Those that still exist: the run may have pruned some."""
        feed = "".join(f"{digest}\n" for digest in digests).encode()
        with self.start("cat-file", "--batch", "--buffer", feed=feed, limit=2 * limits.IN_GIT.total_bytes) as batch:
            output = batch.output(may_be_cut=True, good=(0, 128))
        blobs, start = {}, 0
        while (end := output.find(b"\n", start)) != -1:
            digest, *details = output[start:end].decode().split()
            start = end + 1
            if len(details) == 2:
                size = int(details[1])
                if start + size < len(output):
                    blobs[digest] = output[start : start + size]
                start += size + 1
        return blobs

    def _checked_out(self, version: Version, blob: bytes) -> Version:
        """The index has the size on disk, which shows whether checkout kept the blob, gave it CRLF, or ran a filter."""
        if len(blob) != version.size and version.mode != LINK:
            blob = blob.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
            if len(blob) != version.size:
                return version._replace(digest="")
        return version._replace(content=blob, digest=digest_of(blob, self.frozen.algorithm))

    def _indexed(self, mode: bytes, digest: bytes) -> Version:
        return Version(self._mode(int(mode, 8)), 0, digest=digest.decode())

    def _mode(self, mode: int) -> int:
        switch = {EXECUTABLE: "filemode", LINK: "symlinks"}.get(mode)
        return mode if switch and self.frozen.switches[switch] else PLAIN
