"""One private copy: making it, seeing what it holds, and bringing it up to date."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import shutil
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from hermes_codex.changes.disk import parents
from hermes_codex.changes.limits import Unmeasurable
from hermes_codex.copies import _agents_git, _journal, _provisions
from hermes_codex.copies._blobs import Blobs
from hermes_codex.copies._edits import Delta, Edit, digests, news
from hermes_codex.copies._filling import check_size, copy_file
from hermes_codex.copies._folder import Folder
from hermes_codex.copies._holdings import Holdings
from hermes_codex.copies._index import carry_over
from hermes_codex.copies._merge import is_unresolved, merge_with_markers
from hermes_codex.copies._origin import Origin
from hermes_codex.copies._record import Copy
from hermes_codex.copies._snapshot import first_listing, snapshot
from hermes_codex.copies._store import Store, as_feed
from hermes_codex.system import host

_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".venv"}


class PrivateCopy:
    """A working tree, and a store that needs nothing of the person's repository."""

    def __init__(self, holdings: Holdings, copy: Copy) -> None:
        self.copy, self._holdings = copy, holdings
        self.checkout = Path(copy.checkout)
        self.around, self.home = holdings.folders_of(copy.number)
        self.root = self.around / self.checkout.name

    @classmethod
    def make(cls, holdings: Holdings, origin: Origin, workspace: Path, hidden: Sequence[str]) -> PrivateCopy:
        """Copy the checkout. Tidying removes the result unless the caller puts it in the record."""
        taken = {one.number for one in holdings.record.copies()}
        number = next(n for n in itertools.count(1) if n not in taken and holdings.remove_copy(n))
        copy = Copy(number, str(origin.root), str(workspace), time.time(), hidden=list(hidden))
        copy.has_modes = origin.switches["filemode"]
        made = cls(holdings, copy)
        try:
            made._fill(origin)
        except BaseException:
            holdings.remove_copy(number)
            raise
        return made

    @functools.cached_property
    def store(self) -> Store:
        return Store(self.home / "git", self._holdings.job, self.checkout)

    @property
    def workspace(self) -> Path:
        return self.root / Path(self.copy.workspace).relative_to(self.checkout)

    def exists(self) -> bool:
        return os.path.lexists(self.root)

    def tree(self) -> str:
        """The id of a git tree of the copy's files as they are now."""
        if not Folder(self.around.parent).is_real(f"{self.around.name}/{self.root.name}"):
            raise Unmeasurable(f"{self.root} is no longer a folder")
        return self._snapshot(self.root, "copy")[0]

    def both_trees(self, also: Sequence[str] = ()) -> tuple[str, str]:
        """The trees of the checkout, with the ignored files that `also` names, and of the copy, as they are now."""
        if not os.path.lexists(self.checkout / ".git"):  # or a drive that is not mounted would seem emptied
            raise Unmeasurable(f"{self.checkout} is no longer a git repository, and the copy is {self.root}")
        with ThreadPoolExecutor(1, "snapshot") as pool:
            ours = pool.submit(self._snapshot, self.checkout, "checkout", also)
            theirs = self.tree()
            return ours.result()[0], theirs

    def unkept(self) -> Delta:
        return self.store.delta(self.copy.base, self.tree())

    def unresolved(self) -> list[str]:
        return [path for path in self.copy.unresolved if is_unresolved(Folder(self.root), path)]

    def has_own_history(self) -> bool:
        return _agents_git.has_own_history(self.root)

    def leftovers(self, tree: str) -> list[str]:
        """What the agent made or changed that `tree` lacks, caches aside. A folder of nothing else is named whole."""
        known, included = set(self.store.paths(tree)), self.copy.included
        found = [
            path
            for path, entry in Folder(self.root).walk(skipped={".git", *self.copy.packages})
            if path not in known
            and _CACHES.isdisjoint(path.split("/"))
            and included.get(path) != entry.stat(follow_symlinks=False).st_mtime_ns
        ]
        shared = {folder for path in known for folder in parents(path)} | {""} if found else set()
        return sorted({next((f"{one}/" for one in parents(path) if one not in shared), path) for path in found})

    def provide(self, *, sandboxed: bool) -> list[str]:
        return _provisions.provide(self.store, self._known("checkout"), self.copy, self.root, sandboxed=sandboxed)

    def catch_up(self, origin: Origin, ours: str, theirs: str) -> list[str]:
        """Merge the checkout's tree into the copy's, with markers where they conflict, and save the record.

        Returns the conflicts that no marker shows. Raises Clash if an ignored file of the copy's is in the way.
        """
        copy, store, blobs = self.copy, self.store, Blobs(self._holdings.job.new_path())
        merged, marked = merge_with_markers(store, copy.base, ours, theirs)
        delta = _journal.checked(self.root, store.delta(theirs, merged))
        store.give(blobs, digests(news(delta)))
        copy.base, copy.has_conflict, copy.unresolved = ours, False, sorted({*self.unresolved(), *marked})
        self._holdings.apply(self.root, self.workspace, with_permissions(delta, self.checkout), blobs)
        (store.git_dir / "info/exclude").write_bytes(origin.ignore_rules())
        self._remember(self.checkout, "checkout")
        self._remember(self.root, "copy")
        self.write_agents_git(origin)
        return [path for path in marked if not is_unresolved(Folder(self.root), path)]

    def write_agents_git(self, origin: Origin) -> None:
        if not self.has_own_history():
            self.copy.head = _agents_git.write(origin, self.root, self._holdings.job)

    def _fill(self, origin: Origin) -> None:
        """Copy the checkout's files, while git makes the base tree of them in another thread."""
        copy, store, started_ns = self.copy, self.store, time.time_ns()
        files = first_listing(origin, self._holdings.job, copy.hidden)
        self.home.mkdir()
        self.root.mkdir(parents=True)
        check_size(self.checkout, files, self.home)
        store.create(origin.switches, files={"info/exclude": origin.ignore_rules()})
        index, source, target = self._holdings.job.new_path(), Folder(self.checkout), Folder(self.root)
        with ThreadPoolExecutor(1, "copy") as pool:
            reading = pool.submit(self._read_checkout, origin, index, files)
            copied = [path for path, found in files.items() if copy_file(source, target, path, found)]
            copy.base = reading.result()
        is_certain = carry_over(index, self._index("copy", copy.base), target, started_ns, len(copied))
        os.utime(index, ns=(started_ns, started_ns))  # git distrusts its notes on files that are as new as the index
        host.replace(index, self._index("checkout", copy.base))
        if not is_certain:  # the person may have been editing meanwhile
            copy.base = self._remember(self.root, "copy")

    def _read_checkout(self, origin: Origin, index: Path, paths: Collection[str]) -> str:
        """The tree of these files. Packing those that the repository has is far quicker than storing them anew."""
        with self.store.borrowing(origin.common if origin.algorithm == "sha1" else None):
            adding = ("update-index", "-z", "--add", "--remove", "--index-version=2", "--stdin")
            self.store.run(*adding, work=self.checkout, index=index, feed=as_feed(sorted(paths)))
            tree = self.store.write_tree(index)
            self.store.own(tree)
        self.write_agents_git(origin)
        return tree

    def _index(self, side: str, tree: str) -> Path:
        return self.store.git_dir / f"{side}-{tree}.index"

    def _known(self, side: str) -> Path:
        """The side's last index, which may be of an earlier base."""
        return max(self.store.git_dir.glob(f"{side}-*.index"), key=os.path.getmtime, default=self._index(side, ""))

    def _snapshot(self, root: Path, side: str, also: Sequence[str] = ()) -> tuple[str, Path]:
        base, known, index = self.copy.base, self._known(side), self._holdings.job.new_path()
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(known, index)
        if known != self._index(side, base) or not index.exists():
            self.store.run("read-tree", "--reset", base, work=root, index=index)
        left_out = {*self.copy.hidden, *self.copy.included, *self.copy.packages}
        return snapshot(self.store, root, index, left_out, also) or base, index

    def _remember(self, root: Path, side: str) -> str:
        """Take a snapshot, and keep its index for the next."""
        tree, index = self._snapshot(root, side)
        self._known(side).unlink(missing_ok=True)
        host.replace(index, self._index(side, tree))
        return tree


def with_permissions(delta: Delta, source: Path) -> Delta:
    """`delta` with each new file's permissions in `source`, which git does not record."""
    folder, result = Folder(source), dict(delta)
    for path, (old, new) in delta.items():
        if new and (found := folder.file_status(path)):
            result[path] = Edit(old, replace(new, permissions=found.st_mode & 0o777))
    return result
