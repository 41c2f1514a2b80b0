"""Adds a commit to a branch of one repository, without its HEAD, its index or its working tree."""

from __future__ import annotations

import functools
import os
import re
import shlex
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from hermes_codex.base.errors import Conflict, SetupError
from hermes_codex.base.system import programs
from hermes_codex.copies.git_merge import merge_files
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.copies.own_lines import with_own_lines
from hermes_codex.core.sentences import say
from hermes_codex.worktree import git_dir
from hermes_codex.worktree.blobs import Blobs, read
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.edits import (
    LINK,
    PLAIN,
    Clash,
    Delta,
    Files,
    Merge,
    Version,
    between,
    fused,
    news,
    olds,
    replay,
)
from hermes_codex.worktree.git_store import Store
from hermes_codex.worktree.paths import as_feed, folder_of, names_in, naming, parents

_NAME_BYTES = 100
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # Windows has no files of these names
_IDENTITY = re.compile(r"(.*) <(.*)> ")


def branch_for(name: str) -> str:
    """Return `codex/NAME`, with one dash for each run of characters that git or a file system would refuse."""
    safe = re.sub(r"([^\w.]|\.{2,})+", "-", name).encode()[:_NAME_BYTES].decode(errors="ignore").strip(".-")
    safe = re.sub(r"(?i)\.lock$", "-lock", safe) or "work"
    return f"codex/{'_' if _DEVICES.fullmatch(safe) else ''}{safe}"


def checked_out_in(origin: GitOrigin, name: str) -> str:
    """Return the working tree whose HEAD is that branch, or "" if there is none."""
    return os.fsdecode(origin.run("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{name}").strip())


def refuse_unmovable(origin: GitOrigin, name: str) -> None:
    """Raise Conflict if that branch cannot be moved without a HEAD, or cannot be made at all."""
    if place := checked_out_in(origin, name):
        raise Conflict(say("branch_checked_out", branch=name, root=place))
    if origin.commit_at(f"refs/heads/{(folder := name.partition('/')[0])}"):
        raise Conflict(say("branch_name_taken", branch=name, root=origin.root, other=folder))


def move_branch(origin: GitOrigin, name: str, old: str, new: str) -> None:
    """Move, make or delete a branch. "" is no branch. It fails if the branch is no longer at `old`."""
    change = (f"refs/heads/{name}", new, old) if new else ("-d", f"refs/heads/{name}", old)
    origin.run("update-ref", "--no-deref", "-m", "/commit", *change)


class Branch:
    """One repository's branch. A commit is built in scratch directories, and reaches it only at `hand_over`."""

    def __init__(self, origin: GitOrigin, name: str, blobs: Blobs) -> None:
        self.origin, self.name, self._job, self._blobs = origin, name, origin.job, blobs
        self.tip = origin.commit_at(f"refs/heads/{name}")
        self.store = origin.new_store().create(files=origin.history())

    def changes_on(self, parent: str, deltas: Sequence[Delta], merge: Merge) -> Delta:
        """Return what the deltas, which hold bytes as on the disk, change in `parent`. Raises Clash."""
        store = self.store
        layers = [
            between(self._as_stored(parent, olds(one)), self._as_stored(parent, news(one))) for one in fused(deltas)
        ]
        paths = {path for layer in layers for path in layer}
        before = store.files(parent, paths) if parent else {}
        delta = between(before, replay(before, layers, merge))
        others = set(store.paths(parent) if parent else ()) - paths
        folders = {folder for path in others for folder in parents(path)}
        if blocked := [path for path in news(delta) if path in folders or not others.isdisjoint(parents(path))]:
            raise Clash(blocked)
        return delta

    def merge(self, base: Files, ours: Files, theirs: Files) -> Files:
        """Merge as git does."""
        return merge_files(self.store, base, ours, theirs)

    def merge_own_lines(self, base: Files, ours: Files, theirs: Files) -> Files:
        """Merge as git does, and also accept their changed lines right next to lines in which our side differs."""
        try:
            return self.merge(base, ours, theirs)
        except Clash as clash:
            settled = Files()
            for path in set(clash.paths) & base.keys() & ours.keys() & theirs.keys():
                texts = (self.store.run("cat-file", "blob", side[path].digest) for side in (base, theirs, ours))
                if theirs[path].mode != LINK and (merged := with_own_lines(*texts)) is not None:
                    settled[path] = Version(theirs[path].mode, self._stored("blob", merged))
            return self.merge(base | settled, ours | settled, theirs | settled)

    def merge_whole_files(self, base: Files, ours: Files, theirs: Files) -> Files:
        """Merge as `merge_own_lines` does, but take their version of a file whose lines cannot be told apart."""
        try:
            return self.merge_own_lines(base, ours, theirs)
        except Clash as clash:
            rest = (
                {path: one for path, one in side.items() if path not in clash.paths} for side in (base, ours, theirs)
            )
            return self.merge_own_lines(*rest) | {path: theirs[path] for path in clash.paths if path in theirs}

    def same_as_in(self, parent: str, paths: Collection[str], files: Files) -> set[str]:
        """Return those of `paths` that `parent` has as `files` does, or lacks as that does."""
        return set(paths) - between(self.store.files(parent, paths), self._as_stored(parent, files)).keys()

    def build(self, parent: str, tree: str, message: str, sign: Callable[[bytes], bytes] | None) -> str:
        """Make a commit of `tree` on `parent`, and return its id."""
        arguments, feed = ("commit-tree", tree, *(("-p", parent) if parent else ())), message.encode(errors="replace")
        with self.store.start(*arguments, feed=feed, variables=self._identity()) as committing:
            commit = committing.output().decode().strip()
        return self._stored("commit", sign(self.store.run("cat-file", "commit", commit))) if sign else commit

    def hand_over(self, parent: str, commit: str) -> None:
        """Give the repository the commit's objects. Nothing there leads to them yet."""
        pack = self._job.new_folder()
        wanted = f"{commit}\n^{parent}\n" if parent else f"{commit}\n"
        self.store.run("pack-objects", "-q", "--revs", "--local", "--window=0", str(pack / "new"), feed=wanted.encode())
        sharing = f"core.sharedRepository={self.origin.settings.get('core.sharedrepository', 'false')}"
        theirs = {"GIT_OBJECT_DIRECTORY": str(self.origin.common / "objects")}
        with self.store.start("-c", sharing, "unpack-objects", "-q", variables=theirs, piped=True) as unpacking:
            unpacking.send(Folder(pack).chunks(next(pack.glob("*.pack")).name))
            unpacking.output()

    def _stored(self, kind: str, content: bytes) -> str:
        return self.store.run("hash-object", "-t", kind, "-w", "--stdin", feed=content).decode().strip()

    @functools.cached_property
    def _converter(self) -> Store:
        """Make a directory that converts files as the person's does, but knows no filter except Git LFS."""
        origin, personal = self.origin, self._job.new_path()
        personal.write_bytes(git_dir.attribute_rules(origin.root, origin.settings))
        settings = origin.line_endings() | {"core.attributesfile": str(personal), "core.safecrlf": "false"}
        if program := self._lfs():
            storage = origin.common / origin.settings.get("lfs.storage", "lfs")
            settings |= {"filter.lfs.process": f"{shlex.quote(program.as_posix())} filter-process"}
            settings |= {"filter.lfs.required": "true", "lfs.storage": str(storage)}
        files = origin.history() | {"info/attributes": origin.own_attributes()}
        return origin.new_store().create(settings=settings, files=files)

    def _lfs(self) -> Path | None:
        if "lfs" not in self._filters():
            return None
        found = programs.all_on_path("git-lfs", os.environ)
        return next((one for one in found if not one.resolve().is_relative_to(self.origin.untrusted)), None)

    def _filters(self) -> set[str]:
        """Return the names of the filters that the person's git would run on a file that it adds."""
        names = (name for name, value in self.origin.settings.items() if value)
        return {found[1] for name in names if (found := re.fullmatch(r"filter\.(.+)\.(clean|process)", name))}

    def _as_stored(self, parent: str, files: Files) -> Files:
        """Return the files as git would store them: with its line endings, and with pointers for Git LFS."""
        converter, work, index = self._converter, Folder(self._job.new_folder()), self._job.new_path()
        stored = {}
        if parent:
            self.store.run("read-tree", parent, index=index)
        for path, entry in files.items():
            if entry.mode == LINK:
                stored[path] = self._stored("blob", read(self._blobs, entry.digest))
            else:
                work.make(folder_of(path))
                work.create(path, self._blobs.chunks(entry.digest))
        plain = [path for path in files if path not in stored]
        self._refuse_filters(
            converter.run("check-attr", "-z", "--stdin", "filter", work=work.root, index=index, feed=as_feed(plain))
        )
        objects = {"GIT_OBJECT_DIRECTORY": str(self.store.git_dir / "objects")}
        adding = ("update-index", "-z", "--add", "--replace", "--stdin")
        with converter.start(*adding, work=work.root, index=index, feed=as_feed(plain), variables=objects) as process:
            process.output()
        stored |= {path: one.digest for path, one in self.store.files(self.store.write_tree(index), plain).items()}
        has_modes = self.origin.switches["filemode"]
        return {
            path: Version(one.mode if has_modes or one.mode == LINK else PLAIN, stored[path])
            for path, one in files.items()
        }

    def _refuse_filters(self, attributes: bytes) -> None:
        """Raise Conflict for a file that needs a filter: it might be committed unencrypted, or whole for a pointer."""
        words, needed = names_in(attributes), self._filters() - ({"lfs"} if self._lfs() else set())
        if found := {path: name for path, name in zip(words[::3], words[2::3], strict=True) if name in needed}:
            raise Conflict(say("commit_filtered", paths=naming(found), filters=naming(set(found.values()))))

    def _identity(self) -> dict[str, str]:
        variables: dict[str, str] = {}
        for role in ("AUTHOR", "COMMITTER"):
            found = _IDENTITY.match(os.fsdecode(self.origin.run("var", f"GIT_{role}_IDENT", good=(0, 128))))
            if not found:
                raise SetupError(say("no_identity", root=self.origin.root))
            variables |= {f"GIT_{role}_NAME": found[1], f"GIT_{role}_EMAIL": found[2]}
        return variables
