"""Measures one run: it looks at the folder before, during and after, and says what the run changed."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import threading
from collections.abc import Callable, Collection
from dataclasses import asdict, astuple, replace
from pathlib import Path

from hermes_codex.base.files import read_json, write_atomic
from hermes_codex.base.system import host
from hermes_codex.changes.activity import RunActivity
from hermes_codex.changes.authorship import Authorship, decide
from hermes_codex.changes.gaps import OUTSIDE, REBUILDABLE, Gaps
from hermes_codex.changes.git_places import GitPlaces, git_places
from hermes_codex.changes.git_removals import GitRemovals
from hermes_codex.changes.measured import Measured, Summing, unmeasured
from hermes_codex.changes.planted import Findings, Inspection
from hermes_codex.changes.putting_back import put_back, set_aside
from hermes_codex.changes.reading import ReadingPlan
from hermes_codex.changes.sightings import Sightings
from hermes_codex.changes.snapshot import SUFFIX, Snapshot
from hermes_codex.changes.vault import IN_PROGRESS, Vault
from hermes_codex.changes.walking import WalkScope, walk
from hermes_codex.core import records
from hermes_codex.worktree import limits
from hermes_codex.worktree.disk import remove
from hermes_codex.worktree.edits import Edit, Version
from hermes_codex.worktree.git_dir import find_repository, small_file
from hermes_codex.worktree.ignoring import Repositories, Repository
from hermes_codex.worktree.limits import PROBLEMS, Unmeasurable
from hermes_codex.worktree.paths import dot_git_of, folder_of, inside, parents, resolved

_BEFORE, _PLACES, _PUT_BACK = f"before{SUFFIX}", "git-places.json", "put-back.json"
_CHECKING = f"checking{SUFFIX}"  # the files as they were before the check that is under way
_FORMER = "baseline"  # the record of releases 1.0 and 1.1


class Measurement:
    """One run's measurement. All that it knows is in `scratch`, so another process can finish it. No method raises.

    Changes are reported relative to the folder `within`, which lies below the scope's root.
    """

    def __init__(self, scratch: Path, vault: Vault, scope: WalkScope, within: str = "") -> None:
        self._scratch, self._vault, self._scope, self._within = scratch, vault, scope, within
        self._lock, self._is_finishing = threading.Lock(), False
        self._seen: tuple[Snapshot, Snapshot, Sightings] | None = None  # before the run, at the last look, and between
        self._room, self._git_removals = limits.WATCHED_BYTES, GitRemovals(scratch, scope.root)

    def begin(self, *, saving: bool = True, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Look just before the run starts. Without `saving`, no file is read. Calling it again starts afresh."""
        with self._lock, contextlib.suppress(*PROBLEMS):  # a missing record is reported after the run
            self._seen = None
            remove(self._scratch)
            if not self._scope.root.is_dir():
                return
            plan = ReadingPlan(limits.SAVING if saving else limits.NOTHING, catches_up=saving, should_stop=should_stop)
            with self._vault.locked():
                before = self._first_look(plan)
                try:
                    os.link(self._vault.path_of(), self._scratch / _BEFORE)
                except OSError:
                    before.save(self._scratch / _BEFORE)
            self._seen = before, before, self._start_sightings(before)

    def take_over(self) -> None:
        """Convert the record of a run that an earlier release began, if this is one."""
        if (self._scratch / _FORMER).exists() and not (self._scratch / _BEFORE).exists():
            from hermes_codex.changes.former_record import state_before

            with self._lock, contextlib.suppress(*PROBLEMS), self._vault.locked():
                now = self._first_look(ReadingPlan(limits.SAVING, catches_up=True))
                before = state_before(self._scratch, self._scope.root, self._within, now, self._vault.contents)
                self._start_sightings(before)
                before.save(self._scratch / _BEFORE)

    def look(self) -> None:
        """Look while the run goes on, so that a person's version of a file is seen before the agent's replaces it."""
        allowance = replace(limits.WATCHING, total_bytes=self._room)
        self.take_over()
        with self._lock, contextlib.suppress(*PROBLEMS):
            self._look(ReadingPlan(allowance, puts_off=True, should_stop=lambda: self._is_finishing), patience=0)

    def before_check(self) -> None:
        """Begin a stretch in which a check runs, and whose changes are nobody's.

        Call it after `begin`, once the agent has exited and before the check starts. Call `after_check` once the
        check's last process has ended, and always before the agent's next turn. After a kill, either may be called
        again on a new Measurement: this one does nothing while the stretch is open, and that one once it is closed.
        """
        self.take_over()
        with self._lock, contextlib.suppress(*PROBLEMS):
            if not (self._scratch / _CHECKING).exists():
                now = self._look(ReadingPlan(limits.SAVING))[1]
                self._prepare_check(now)
                now.save(self._scratch / _CHECKING)

    def after_check(self) -> bool:
        """End the stretch that `before_check` began, if one is open. `finish` calls it too.

        In place, what changed stays on the disk, since a person may have saved it. In a private copy it is taken back.
        Returns True if files were added that stay, and no other was changed that git does not ignore.
        """
        has_only_added = False
        with self._lock:
            if (marker := self._scratch / _CHECKING).exists():
                with contextlib.suppress(*PROBLEMS):
                    has_only_added = self._settle_check(marker)
                remove(marker)
        return has_only_added

    def taken_back(self) -> list[str]:
        """Return the files that the last check rewrote, and that `after_check` has put back as they were."""
        return []

    def so_far(self, activity: RunActivity) -> Measured:
        """Return what the run has changed up to now. It changes no file, and the run may go on."""
        self.take_over()
        with self._lock:
            try:
                before, now, sightings = self._look(ReadingPlan(limits.SAVING))
                return self._summed(before, now, self._authorship(before, sightings, activity), activity, ())
            except PROBLEMS as problem:
                return unmeasured(problem, self._vault.contents)

    def finish(self, activity: RunActivity, aside: Path) -> Measured:
        """Take the last look, and put back what the run planted for git.

        The run's versions of that go to `aside`, and so do the versions of other files that undo may not return.
        """
        self._is_finishing = True
        self.take_over()
        self.after_check()
        with self._lock:
            try:
                before, now, sightings = self._look(ReadingPlan(limits.SAVING), is_last=True)
                authorship = self._authorship(before, sightings, activity)
                found = self._planted(before, now, authorship, activity)
                failed = put_back(self._scope.root, found, self._vault.contents, aside)
                measured = self._summed(before, now, authorship, activity, found.delta.keys())
                not_aside = tuple(sorted(set_aside(measured.replaced, self._vault.contents, aside)))
                return replace(measured, put_back=tuple(found.named), not_put_back=tuple(failed), not_aside=not_aside)
            except PROBLEMS as problem:
                return unmeasured(problem, self._vault.contents)

    def _prepare_check(self, now: Snapshot) -> None:
        self._git_removals.begin(_tops(self._scope.root, now))

    def _settle_check(self, marker: Path) -> bool:
        """Deal with what a check left behind, and answer for `after_check`. `marker` has the snapshot from before."""
        delta = Snapshot.load(marker).delta_to(self._look(ReadingPlan(limits.SAVING))[1])
        changed = {path for path, edit in delta.items() if edit.old and not dot_git_of(path)}
        self._git_removals.note_among([path for path in changed if not delta[path].new])
        for repository, own in Repositories(self._scope.root).grouped(changed).items():
            changed -= (repository and repository.ignored(set(own) - repository.tracked(own))) or set()
        return bool(delta) and not changed

    def _authorship(self, before: Snapshot, sightings: Sightings, activity: RunActivity) -> Authorship:
        patched, _ = _sort_hints(self._scope.root, self._within, activity.patched)
        git_has = _in_index(self._scope.root, before)
        return decide(before, sightings.by_path, activity, patched, git_has, self._git_removals.noted())

    def _summed(
        self, before: Snapshot, now: Snapshot, authorship: Authorship, activity: RunActivity, put_back: Collection[str]
    ) -> Measured:
        summing = Summing(self._scope.root, self._within, before, now, self._vault.contents, self._scratch)
        return summing.of(authorship, put_back, *_sort_hints(self._scope.root, self._within, activity.patched))

    def _first_look(self, plan: ReadingPlan) -> Snapshot:
        scope, previous = self._scope, self._vault.last()
        self._scratch.mkdir(host.PRIVATE_MODE, parents=True, exist_ok=True)
        (self._scratch / IN_PROGRESS).touch()
        self._vault.pin(self._scratch)
        walked = walk(scope, previous, is_first=True, should_stop=plan.should_stop)
        places = git_places(scope.root, _tops(scope.root, walked.snapshot))
        ways = {folder for place in places.hooks + places.settings for folder in parents(f"{place}/")}
        if any(walked.snapshot.gaps.get(folder) == REBUILDABLE for folder in ways):
            walked = walk(replace(scope, entered={*scope.entered, *ways}), previous, is_first=True)
        self._vault.save_files(scope.root, walked, plan)
        self._vault.remember(walked.snapshot, previous)
        if places != GitPlaces():
            write_atomic(self._scratch / _PLACES, json.dumps(asdict(places)).encode(), durable=False)
        return walked.snapshot

    def _start_sightings(self, before: Snapshot) -> Sightings:
        os.utime(self._scratch / IN_PROGRESS, (before.taken, before.taken))
        return Sightings(self._scratch / IN_PROGRESS, before)

    def _look(
        self, plan: ReadingPlan, *, patience: float = limits.HOUR, is_last: bool = False
    ) -> tuple[Snapshot, Snapshot, Sightings]:
        is_late, root = not self._seen, self._scope.root
        before, last, sightings = self._seen or self._load()
        walked = walk(self._scope, last, is_first=False, should_stop=plan.should_stop)
        now = walked.snapshot
        if is_late or is_last or now.rows != last.rows or walked.to_read:
            try:
                with self._vault.locked(patience):
                    self._room -= self._vault.save_files(root, walked, plan)
                    is_much = limits.WATCHED_BYTES - self._room > limits.MB or len(now.rows) - len(before.rows) > 10
                    if is_last and (is_much or len(walked.to_read) > 10):  # or else reading it again is quicker
                        self._vault.remember(now, before)
            except OSError:  # on a full disk, what was read is missing, but all else can be told
                if not is_last:
                    raise
            sightings.note(root, now, is_checking=(self._scratch / _CHECKING).exists())
        else:
            sightings.note_no_change(now.taken)
        self._seen = before, now, sightings
        return self._seen

    def _load(self) -> tuple[Snapshot, Snapshot, Sightings]:
        try:
            before = Snapshot.load(self._scratch / _BEFORE)
        except FileNotFoundError:
            raise Unmeasurable("its state before the run could not be recorded") from None
        return before, before, Sightings(self._scratch / IN_PROGRESS, before)

    def _planted(self, before: Snapshot, now: Snapshot, authorship: Authorship, activity: RunActivity) -> Findings:
        """Return what must be put back. It is saved first, since a second measurement would find part of it done."""
        with contextlib.suppress(FileNotFoundError):
            saved = read_json(self._scratch / _PUT_BACK)
            delta = {path: Edit(*(one and Version(*one) for one in edit)) for path, edit in saved["delta"].items()}
            return Findings(delta, saved["named"], saved["whole"])
        places, contents = GitPlaces(), self._vault.contents
        with contextlib.suppress(FileNotFoundError):
            places = records.load(GitPlaces, read_json(self._scratch / _PLACES))
        found = Inspection(self._scope.root, before, now, authorship, activity, places, contents).findings()
        found.delta = {path: Edit(old, new and contents.by_digest(new)) for path, (old, new) in found.delta.items()}
        if found.delta:
            rows = {path: [one and astuple(one) for one in edit] for path, edit in found.delta.items()}
            with contextlib.suppress(OSError):
                write_atomic(self._scratch / _PUT_BACK, json.dumps(vars(found) | {"delta": rows}).encode())
        return found


def _tops(root: Path, snapshot: Snapshot) -> list[Path]:
    around = find_repository(root.parent)
    inner = [root / name for name, row in snapshot.rows.items() if b".git\0" in row.folders or b".git\0" in row.names]
    return [*([around[0]] if around else []), *inner]


def _in_index(root: Path, before: Snapshot) -> Callable[[str], bool]:
    """Return a test for the files whose earlier content is in their repository's index."""
    repositories = Repositories(root)

    @functools.cache
    def index_of(repository: Repository) -> bytes:
        return small_file(repository.git_dir / "index", limits.INDEX_BYTES)

    def has(path: str) -> bool:
        slot, repository = before.slot(path), repositories.around(folder_of(path))
        return bool(slot and repository and slot.digest in index_of(repository))

    return has


def _sort_hints(root: Path, within: str, hints: Collection[str]) -> tuple[set[str], Gaps]:
    """Return the patched files in the workspace, relative to `root`, and as gaps those outside."""
    workspace = root / within
    places = {resolved(workspace / hint) for hint in hints if _is_path(hint)}
    outside = {str(place): OUTSIDE for place in places if not place.is_relative_to(workspace)}
    return {path for place in places if str(place) not in outside and (path := inside(root, place))}, outside


def _is_path(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeError:
        return False
