"""Finds what a run planted for git to execute later, and works out what belongs in its place."""

from __future__ import annotations

import contextlib
import functools
import os
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.changes.activity import RunActivity
from hermes_codex.changes.authorship import Authorship
from hermes_codex.changes.contents import Contents
from hermes_codex.changes.git_places import GitPlaces
from hermes_codex.changes.snapshot import Snapshot
from hermes_codex.worktree import git_dir
from hermes_codex.worktree.blobs import read
from hermes_codex.worktree.edits import LINK, PLAIN, Delta, Edit, Version
from hermes_codex.worktree.git_settings import Setting, edited, is_harmless, settings_in
from hermes_codex.worktree.ignoring import Repository
from hermes_codex.worktree.limits import MB, PROBLEMS, Unmeasurable
from hermes_codex.worktree.paths import dot_git_of, folder_of, inside, is_under, join, name_of, parents, resolved

_SETTINGS_FILES = ("config", "config.worktree")
_SHORTEST_CLUE = 4  # a shorter value could be in a command by chance


@dataclass
class Findings:
    """What must change on the disk, and the places to name for it."""

    delta: Delta = field(default_factory=dict)
    named: list[str] = field(default_factory=list)
    whole: list[str] = field(default_factory=list)  # each `.git` that is put back or removed as one


@dataclass(frozen=True)
class Inspection:
    """One run's changes, as far as they concern what git executes."""

    root: Path
    before: Snapshot
    now: Snapshot
    authorship: Authorship
    activity: RunActivity
    places: GitPlaces
    contents: Contents

    def findings(self) -> Findings:
        found, planted, barred = Findings(), self.authorship.unapproved, self._barred()
        for dot_git in sorted(filter(None, set(map(dot_git_of, planted)))):
            if not is_under(dot_git, barred) and (self._is_swapped(dot_git) or self._is_an_intruder(dot_git)):
                found.whole.append(dot_git)
        found.named += found.whole
        for path in sorted(one for one in planted.keys() | self.authorship.others if not is_under(one, barred)):
            present = self.now.entry(path)
            if dot_git_of(path) in found.whole:
                wanted = planted[path][0].old if path in planted else present
            elif (wanted := self._wanted(path, present)) != present:
                found.named.append(path)
            if wanted != present:
                found.delta[path] = Edit(present, wanted)
        return found

    def _barred(self) -> set[str]:
        """Return the folders in which only a person can have written. A run can move one aside and make another."""
        places = (inside(self.root, resolved(Path(path))) for path in self.activity.barred)
        rows = {place: (self.before.rows.get(place), self.now.rows.get(place)) for place in places if place is not None}
        return {place for place, (old, new) in rows.items() if old and new and old.inode == new.inode}

    def _is_swapped(self, dot_git: str) -> bool:
        """Return True if the run put something else in the place of a repository's `.git`."""
        if not (self.before.has_repository_at(dot_git) and self.now.has_repository_at(dot_git)):
            return False
        old, new = self.before.rows.get(dot_git), self.now.rows.get(dot_git)
        if not (old and new):
            return dot_git in self.authorship.unapproved
        if any(dot_git_of(path) == dot_git and name_of(path) == "config" for path in self._persons_alone):
            return False
        # A new folder often gets the inode of the one that has just been removed, but none of its files is as old.
        times = ((self.before.slot(path), self.now.slot(path)) for path in self.before.paths(dot_git))
        return old.inode != new.inode or not any(one and other and one.written == other.written for one, other in times)

    @functools.cached_property
    def _persons_alone(self) -> set[str]:
        return self.authorship.others - self.authorship.unapproved.keys()

    def _is_an_intruder(self, dot_git: str) -> bool:
        """Return True for a new `.git` over another repository's files, or one that leads where nobody has looked."""
        if self.before.has_repository_at(dot_git) or not self.now.has_repository_at(dot_git):
            return False
        if self.authorship.unapproved.keys().isdisjoint([dot_git, f"{dot_git}/HEAD"]):
            return False
        folder = folder_of(dot_git)
        if folder in self.before.rows and (around := git_dir.find_repository((self.root / folder).parent)):
            with contextlib.suppress(*PROBLEMS):
                if Repository(self.root, *around).tracked([folder]):
                    return True
        if dot_git in self.now.rows:
            return False
        if not (target := git_dir.git_dir_at(self.root / folder)):
            named = git_dir.pointer(self.root / dot_git).removeprefix("gitdir: ")
            is_inside = resolved(self.root / folder / named).is_relative_to(self.root)
            return not ((named and is_inside) or self._was_elsewhere(".git", self.now.entry(dot_git)))
        if inside(self.root, resolved(target)) in self.now.git_dirs:
            return False
        with contextlib.suppress(OSError):
            return os.lstat(git_dir.common_dir(target) / "config").st_ctime >= self.before.taken
        return True

    def _wanted(self, path: str, present: Version | None) -> Version | None:
        """Return the version that `path` should have, which for most files is the present one."""
        edits = self.authorship.unapproved.get(path, [])
        earlier = edits[-1].old if edits and edits[-1].new == present else present
        if path in self.places.settings:
            return self._wanted_settings(path, present, is_new=False) if present else present
        if self.places.cover(path) or (present and present.mode == LINK and self._leads_to_a_place(path)):
            return earlier if present else present
        own = next((one for one in reversed(list(parents(path))) if self._is_git_dir(one)), None)
        if own is None or not (present or own in self.now.git_dirs):  # a repository that is gone is for /undo
            return present
        name, is_new = path.removeprefix(f"{own}/"), own not in self.before.git_dirs
        if is_new and self._was_elsewhere(name, present):  # it was moved or copied
            return present
        if name in _SETTINGS_FILES:
            return self._wanted_settings(path, present, is_new=is_new)
        if name == "commondir":
            is_a_worktrees = (
                is_new and name_of(folder_of(own)) == "worktrees" and self._text(present).strip() == b"../.."
            )
            return present if is_a_worktrees else earlier
        return earlier if name.partition("/")[0] == "hooks" and not name.endswith(".sample") else present

    def _is_git_dir(self, folder: str) -> bool:
        return name_of(folder) == ".git" or folder in self.now.git_dirs or folder in self.before.git_dirs

    def _leads_to_a_place(self, path: str) -> bool:
        return any(place.startswith(f"{path}/") for place in self.places.hooks + self.places.settings)

    def _was_elsewhere(self, name: str, entry: Version | None) -> bool:
        folders = self.before.rows if name == ".git" else self.before.git_dirs
        return bool(entry) and any(self.before.entry(join(folder, name)) == entry for folder in folders)

    def _wanted_settings(self, path: str, present: Version | None, *, is_new: bool) -> Version | None:
        """Return the settings without what the run added and with what it removed. The person's changes stay."""
        edits = self.authorship.unapproved.get(path, [])
        is_the_runs_alone = len(edits) == 1 and edits[0].new == present
        try:
            added, removed = self._changed_settings(path, edits, present)
            if is_new:
                added -= {one for gone in self.before.git_dirs - self.now.git_dirs for one in self._settings_at(gone)}
            if all(map(is_harmless, added)) and all(name.startswith(("branch.", "submodule.")) for name, _ in removed):
                return present
            if is_the_runs_alone and not is_new:
                return edits[0].old
            has = set(self._settings(present))
            dropped = [one for one in sorted(added & has) if not (is_new and is_harmless(one))]
            text = edited(self._text(present), dropped, sorted(removed - has), self.root)
            return Version(PLAIN, self.contents.large.put(text), present.permissions if present else 0, len(text))
        except PROBLEMS:
            return edits[0].old if edits else present

    def _changed_settings(
        self, path: str, edits: list[Edit], present: Version | None
    ) -> tuple[set[Setting], set[Setting]]:
        added, removed = set[Setting](), set[Setting]()
        for edit in edits:
            old, new = set(self._settings(edit.old)), set(self._settings(edit.new))
            added, removed = (added | (new - old)) - (old - new), (removed - new) | (old - new - added)
        if path in self.authorship.others:  # the person's write may have hidden one of the run's
            fresh = set(self._settings(present)) - set(self._settings(self.before.entry(path)))
            named = {one for one in fresh if len(one[1]) >= _SHORTEST_CLUE and self.activity.says(one[1])}
            added |= {one for one in named if not (is_harmless(one) or self.activity.approved)}
        return added, removed

    def _settings_at(self, own: str) -> tuple[Setting, ...]:
        return self._settings(self.before.entry(join(own, "config")))

    def _settings(self, entry: Version | None) -> tuple[Setting, ...]:
        if entry and (entry.mode == LINK or entry.size > MB):
            raise Unmeasurable("it is not a file of settings")
        return settings_in(self._text(entry), self.root)

    def _text(self, entry: Version | None) -> bytes:
        return read(self.contents, entry.digest) if entry and entry.size <= MB else b""
