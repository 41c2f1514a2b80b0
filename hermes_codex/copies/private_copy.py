"""One private copy: making it, seeing what it holds, and bringing it up to date."""

from __future__ import annotations

import functools
import itertools
import os
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.files import matching
from hermes_codex.base.system import host
from hermes_codex.changes.reading import ReadingPlan, read_files
from hermes_codex.changes.snapshot import SUFFIX, Snapshot
from hermes_codex.changes.sorting import Sort
from hermes_codex.changes.vault import Vault
from hermes_codex.changes.walking import WalkScope, walk
from hermes_codex.copies import agents_git, drafts, journal, limits
from hermes_codex.copies.checkout_files import snapshot_checkout
from hermes_codex.copies.filling import check_room, check_size, fill
from hermes_codex.copies.former_store import base_in_former_store
from hermes_codex.copies.git_merge import has_markers, is_side_file, is_unresolved
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.links import repointed_in
from hermes_codex.copies.merging import Merger
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.copies.record import Copy
from hermes_codex.copies.work import CopyWork, work_in
from hermes_codex.worktree.blobs import read
from hermes_codex.worktree.disk import Folder, remove
from hermes_codex.worktree.edits import LINK, Delta, Edit, Files, between, digests, laid_over, news, olds
from hermes_codex.worktree.limits import EVERYTHING, SAVING, Unmeasurable

_ALL = ReadingPlan(EVERYTHING, catches_up=True)


class PrivateCopy:
    """A working tree, and a snapshot of what it last had in common with the checkout, which is its base.

    The contents of the base are in the checkout's vault, and the agent's versions in the copy's own. Nothing of it
    depends on the person's repository.
    """

    def __init__(self, holdings: Holdings, copy: Copy) -> None:
        self.copy, self._holdings = copy, holdings
        self.checkout = Path(copy.checkout)
        self.around, self.home = holdings.folders_of(copy.number)
        self.root = self.around / self.checkout.name
        self._shared = Vault.of(holdings.storage.state, self.checkout)
        self.vault = Vault(self.home / "vault", [self._shared.contents])

    @classmethod
    def make(cls, holdings: Holdings, origin: GitOrigin, workspace: Path, hidden: Sequence[str]) -> PrivateCopy:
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

    @property
    def workspace(self) -> Path:
        return self.root / Path(self.copy.workspace).relative_to(self.checkout)

    @functools.cached_property
    def base(self) -> Snapshot:
        if not self.copy.common:
            return base_in_former_store(self._holdings.job, self.home, self.copy)
        return Snapshot.load(self.home / f"{self.copy.common}{SUFFIX}")

    def exists(self) -> bool:
        return os.path.lexists(self.root)

    def scope(self) -> WalkScope:
        """Return what a look at the copy covers."""
        left_out = [*self.copy.hidden, *self.copy.packages, ".git/objects"]
        return WalkScope(self.root, left_out, self.base.folders_with_files())

    def work(self, *, saving: bool) -> CopyWork:
        """Return what the copy has that its base does not. With `saving`, the contents can be read from its vault."""
        if not Folder(self.around.parent).is_real(f"{self.around.name}/{self.root.name}"):
            raise Unmeasurable(f"{self.root} is no longer a folder")
        if saving:
            self.take_over()
            with self.vault.locked():
                walked = walk(self.scope(), previous := self.vault.last(), is_first=True)
                self.vault.save_files(self.root, walked, _ALL)
                self.vault.remember(walked.snapshot, previous)
        else:
            walked = walk(self.scope(), self.vault.last(), is_first=True)
            read_files(self.root, walked, ReadingPlan(SAVING, catches_up=True), None)
        delta = self._without_made_up_modes(self.base.delta_to(walked.snapshot))
        repointed = repointed_in(delta, self.vault.contents, self.checkout, self.root)
        delta = {path: edit for path, edit in delta.items() if path not in repointed}
        work = work_in(self.root, self.copy, self.base, walked.snapshot.with_files(olds(repointed)), delta)
        return replace(work, repointed=news(repointed))

    def unresolved(self, work: CopyWork | None = None) -> list[str]:
        """Return the files whose conflicts are open, also where the agent has moved or copied one."""
        if not self.copy.unresolved:
            return []
        folder, changed = Folder(self.root), (work or self.work(saving=False)).of_sort(Sort.ORDINARY)
        found = {path for path in {*self.copy.unresolved, *changed} if is_unresolved(folder, path)}
        return sorted(path for path in found if path in self.copy.unresolved or not self._always_looked_so(path))

    def has_own_history(self) -> bool:
        """Return True if someone has committed, stashed or branched in it, as an agent without a sandbox can."""
        return bool(Folder(self.root).status(".git/logs"))

    def origin(self) -> GitOrigin:
        if not os.path.lexists(self.checkout / ".git"):  # or a drive that is not mounted would seem emptied
            raise Unmeasurable(f"{self.checkout} is no longer a git repository, and the copy is {self.root}")
        return GitOrigin(self.checkout, self._holdings.job)

    def merged_into_checkout(self, work: CopyWork) -> Delta:
        """Return what the checkout must change to have the work. Raises Clash."""
        plan = ReadingPlan(replace(SAVING, file_bytes=limits.MERGED_BYTES), catches_up=True, always=work.delta)
        origin, also = self.origin(), {*self.base.paths(), *work.ignored}
        with self._shared.locked():  # so that what is read now is not swept before it is used
            ours = snapshot_checkout(origin, self._shared, self.copy.hidden, also, plan)
            sides = self._sides(ours, work.delta)
            delta = between(sides[1], self._merger(ours, work).merge(*sides))
            self.save_contents(delta)
        return delta

    def save_contents(self, delta: Delta) -> None:
        """Put both sides of a delta among the conversation's blobs."""
        for path, edit in delta.items():
            if not all(entry.is_read for entry in edit if entry):
                raise Unmeasurable(f"{path} could not be read")
        self._holdings.blobs.take(self.vault.contents, digests(olds(delta), news(delta)))

    def catch_up(self, origin: GitOrigin, work: CopyWork) -> tuple[bool, list[str]]:
        """Merge the checkout's changes into the copy, with markers where they conflict, and save the record.

        Returns whether there were any, and the conflicts that no marker shows. Raises Clash if an ignored file of the
        copy's is in the way.
        """
        copy, holdings, still_open = self.copy, self._holdings, self.unresolved(work)
        with self._shared.locked():
            ours = snapshot_checkout(origin, self._shared, copy.hidden, [*self.base.paths()], _ALL, self._check_size)
            ours.ignored = sorted(set(ours.ignored).intersection(self.base.ignored))
            own = {path: edit for path, edit in work.delta.items() if edit.old or path not in work.ignored}
            sides = self._sides(ours, own)
            if sides[0] == sides[1] and not copy.has_conflict:
                return False, []
            merged, marked = self._merger(ours, work).merge_with_markers(*sides)
            delta = journal.checked(self.root, work.from_disk(between(sides[2], merged)))
            self._take_from_blobs(news(delta))
            drafts.drop_merged(holdings, copy, origin, between(sides[0], sides[1]), self.vault.contents)
            self._shared.pin(self.home)
            self.rebase(ours)
        copy.has_conflict, copy.unresolved = False, sorted({*still_open, *marked})
        holdings.apply(self.root, self.workspace, delta, self.vault.contents)
        return sides[0] != sides[1], [path for path in marked if not is_unresolved(Folder(self.root), path)]

    def rebase(self, base: Snapshot) -> None:
        """Make `base` the copy's base, as of the record's next save."""
        self.copy.common, self.copy.base = os.urandom(8).hex(), ""
        base.save(self.home / f"{self.copy.common}{SUFFIX}", durable=True)
        self.base = base

    def rebase_on(self, delta: Delta, ignored: Collection[str]) -> None:
        """Lay the new side of a delta over the base. `ignored` are those of its files that git ignores."""
        self._take_from_blobs(news(delta))
        base = self.base.with_files({path: edit.new for path, edit in delta.items()})
        base.ignored = sorted(filter(base.slot, {*base.ignored, *ignored}))
        self.rebase(base)

    def take_over(self) -> None:
        """Convert the base of a copy that release 1.1 made, if this is one."""
        if not self.copy.common:
            with self.vault.locked(), self.vault.contents.adding():
                base = base_in_former_store(self._holdings.job, self.home, self.copy, self.vault.contents)
                self.vault.pin(self.home)
            self.rebase(base)
            self._holdings.save()

    def sweep(self) -> None:
        """Remove earlier bases, and the versions of files that the agent has since replaced."""
        if self.copy.common:
            for path in (*matching(self.home, f"*{SUFFIX}"), self.home / "git"):
                if path.stem != self.copy.common:
                    remove(path)
            if self.vault.has_grown():
                with self.vault.locked():
                    self.vault.sweep()

    def write_agents_git(self, origin: GitOrigin) -> None:
        if not self.has_own_history():
            self.copy.head, self.copy.head_ref = agents_git.write(origin, self.root)

    def _fill(self, origin: GitOrigin) -> None:
        def check(files: Snapshot) -> None:
            self._check_size(files)
            check_room(self.checkout, files.size()[1], self.root)

        self.home.mkdir(host.PRIVATE_MODE)
        self.root.mkdir(parents=True)
        with self._shared.locked():
            base = snapshot_checkout(origin, self._shared, self.copy.hidden, (), _ALL, check)
            self._shared.pin(self.home)
            self.rebase(base)
        with ThreadPoolExecutor(1, "copy") as pool, self._shared.contents.kept_open():
            writing = pool.submit(self.write_agents_git, origin)
            filled = fill(self.root, base, self._shared.contents)
            writing.result()
        with self.vault.locked():
            self.vault.pin(self.home)
            filled.save(self.vault.path_of())

    def _always_looked_so(self, path: str) -> bool:
        """Return True if the base's version would pass for a conflict too, as a text about conflicts may."""
        if not (old := self.base.entry(path)):
            return False
        is_at_hand = old.size <= limits.MERGED_BYTES and self.vault.contents.size_of(old.digest) is not None
        return is_side_file(path) or (is_at_hand and has_markers(read(self.vault.contents, old.digest)))

    def _check_size(self, files: Snapshot) -> None:
        check_size(self.checkout, *files.size())

    def _sides(self, ours: Snapshot, theirs: Delta) -> tuple[Files, Files, Files]:
        """Return the base, the checkout and the copy, as far as either has changed."""
        mine = self._without_made_up_modes(self.base.delta_to(ours))
        base = self.base.files(mine.keys() | theirs.keys())
        return base, laid_over(base, mine), laid_over(base, theirs)

    def _merger(self, ours: Snapshot, work: CopyWork) -> Merger:
        folders = ours.folders_with_files(), work.snapshot.folders_with_files()
        return Merger(self.vault.contents, self._holdings.blobs, self._holdings.job, self.checkout, folders)

    def _take_from_blobs(self, files: Files) -> None:
        """Give the copy's vault the contents that only the conversation's blobs have, which expire."""
        own, blobs = self.vault.contents, self._holdings.blobs
        own.large.take(blobs, [one for one in digests(files) if blobs.size_of(one) is not None and not own.has(one)])

    def _without_made_up_modes(self, delta: Delta) -> Delta:
        """Return a delta without changes to the executable bit, if that means nothing in this checkout."""
        if self.copy.has_modes:
            return delta
        real = Delta()
        for path, (old, new) in delta.items():
            if old and new and LINK not in (old.mode, new.mode):
                new = replace(new, mode=old.mode)
            if old != new:
                real[path] = Edit(old, new)
        return real
