"""The verbs, each on one conversation's folder and under its lock."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.errors import BridgeError, Conflict, NotFound
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.words import spaced
from hermes_codex.changes.measure import Measurement
from hermes_codex.changes.measured import Measured
from hermes_codex.copies import (
    combining,
    committing,
    diffing,
    keeping,
    limits,
    opening,
    present,
    pushing,
    scratch,
    tasks_in_place,
    tidying,
    undoing,
)
from hermes_codex.copies.bounds import Bounds
from hermes_codex.copies.committing import CommitRequest
from hermes_codex.copies.copy_measurement import CopyMeasurement
from hermes_codex.copies.earlier import EarlierVersion, earlier_versions
from hermes_codex.copies.holdings import BLOBS, Holdings, Storage
from hermes_codex.copies.opener import Opener, explained
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.pushing import PushRequest
from hermes_codex.copies.results import Joined, Listed, NoRepository, Outcome, Outdated, Place
from hermes_codex.copies.scratch import ScratchCopy
from hermes_codex.copies.situation import Situation, mark_of, situation_of, unkept_in
from hermes_codex.copies.upkeep import Upkeep
from hermes_codex.core.sentences import say
from hermes_codex.store.work_area import WorkArea
from hermes_codex.worktree.blobs import Blobs
from hermes_codex.worktree.limits import PROBLEMS
from hermes_codex.worktree.paths import inside


class Copies:
    """Every conversation's private copy and undo history. A conversation is any string, its `key`.

    It is safe across threads, and serialises the calls for one key itself. The caller must see to the rest:

    - One process uses a state directory, and calls `upkeep.recover` before any run or verb. Others may only list.
    - No process of the conversation's agent is alive during `open`, `keep`, `discard`, `undo`, `restore` or `commit`.
    - During `keep`, `undo` and `restore`, no in-place run is alive in a folder that overlaps `checkouts(key)`, and
      neither one of these three nor an `open` is under way for another key on that folder.

    Every error is a BridgeError, after which the person's files are as they were, unless its text says otherwise.
    A verb's `requests` are the ids under which it is asked for. If it has been carried out under one of them, it is
    not carried out again, and its outcome is given once more.
    """

    def __init__(self, state: StateDir, owner_of: Callable[[str], str]) -> None:
        """Open the store. `owner_of` names a key's caller, in whose part of the work area its copies lie."""
        self._folder, self._storage = state.copies, Storage(state, WorkArea(state), owner_of)
        self._opener = Opener(self._storage)
        self._holdings, self._reading = self._opener.holdings, self._opener.reading
        self.upkeep = Upkeep(self._opener, self._folder)
        self.verbs_done = 0  # by which a watcher can tell that some conversation's situation has changed

    def repository_of(self, workspace: Path) -> Path:
        """Return the top of the repository that `open` would copy. Raises NoRepository."""
        top = opening.checkout_of(workspace := workspace.resolve())
        with explained("look at the repository", self._folder):
            opening.refuse_ignored(top, workspace)
        return top

    def open(
        self, key: str, workspace: Path, *, hidden: Iterable[Path] = (), sandboxed: bool = True, refresh: bool = True
    ) -> Place:
        """Make or reuse the conversation's copy. Call it before each isolated task, and before its receipt begins.

        With `refresh`, a copy that has nothing unkept is brought up to date with the checkout, and one whose last keep
        met a conflict gets the checkout's side, with markers. Turn it off for a review, and for a task that goes on
        after a pause. `hidden` paths are never copied. Unless the run is `sandboxed`, it gets no links to the person's
        packages. Raises NoRepository, or Conflict if the conversation has unkept work in another repository.
        """
        with self._holdings(key, "make the private copy", create=True) as holdings:
            return opening.open_copy(holdings, workspace.resolve(), self._with_ours(hidden), sandboxed, refresh)

    def measurement(self, key: str, folder: Path) -> Measurement:
        """Return a measurement of the workspace in the conversation's copy, which keeps its files in `folder`."""
        with self._holdings(key, "look through the copy") as holdings:
            if not holdings.record.copy:
                raise NotFound(say("no_copy_to_show"))
            private = PrivateCopy(holdings, holdings.record.copy)
            private.take_over()
            return CopyMeasurement(folder, private)

    def fingerprint(self, key: str, workspace: Path, *, isolated: bool, hidden: Iterable[Path] = ()) -> str:
        """Return a short digest of the workspace's files that git does not ignore, or "" if they cannot be told.

        If `isolated`, they are those in the conversation's copy. Equal paths, modes and contents give equal digests.
        `hidden` is as for `open`.
        """
        workspace = workspace.resolve()
        with contextlib.suppress(BridgeError, *PROBLEMS):
            if not isolated:
                return present.files_in_place(self._storage.state, workspace, self._with_ours(hidden)).fingerprint()
            with self._reading(key, "look through the copy") as holdings:
                private = _copy_of(holdings, workspace)
                return present.files_in_copy(private).fingerprint(inside(private.checkout, workspace) or "")
        return ""

    def conversation_changes(
        self, key: str, workspace: Path, *, isolated: bool, under_way: Measured | None = None
    ) -> dict[str, EarlierVersion]:
        """Return each file that differs from what it was before the conversation changed it, with that version.

        Keeps and tasks in place count unless they are undone. So does the copy's unkept work if `isolated`, or else
        the run that is `under_way`, as `Measurement.so_far` gives it. Paths are relative to `workspace`, and begin
        with `../` for the rest of its repository.
        """
        workspace = workspace.resolve()
        with self._holdings(key, "list the conversation's changes") as holdings:
            private = _copy_of(holdings, workspace) if isolated else None
            top = private.checkout if private else self._top_of(workspace)
            return earlier_versions(holdings, top, workspace, private, under_way)

    def scratch_copy(
        self,
        key: str,
        workspace: Path,
        put_back: Mapping[str, EarlierVersion],
        *,
        isolated: bool,
        hidden: Iterable[Path] = (),
    ) -> ScratchCopy:
        """Make a throwaway copy of the conversation's folder, with part of `conversation_changes` put back.

        A conversation has one at most. Tidying removes it once the conversation is not in use.
        """
        workspace = workspace.resolve()
        with self._holdings(key, "make a scratch copy", create=True) as holdings:
            if private := _copy_of(holdings, workspace) if isolated else None:
                files = present.files_in_copy(private)
            else:
                files = present.files_in_place(self._storage.state, self._top_of(workspace), self._with_ours(hidden))
            return scratch.make(holdings, files, workspace, private, put_back)

    def remove_scratch_copy(self, key: str) -> None:
        """Remove the conversation's scratch copy, if it has one. It never raises: what stays is left to tidying."""
        with contextlib.suppress(BridgeError), self._holdings(key, "remove a scratch copy") as holdings:
            holdings.remove_scratch_copy()

    def save(self, key: str, task: str, workspace: Path, measured: Measured) -> None:
        """Save what a task changed in place, for diff, undo and commit. It starts no process."""
        with self._holdings(key, "save what the task changed", create=True) as holdings:
            tasks_in_place.save(holdings, task, workspace.resolve(), measured)

    def checkouts(self, key: str) -> list[Path]:
        """Return the person's folders that this conversation's verbs may read or write."""
        with self._reading(key, "read the conversation's record") as holdings:
            holdings.load_history()
            record = holdings.record
            return sorted(map(Path, {*(one.checkout for one in record.copies()), *(one.root for one in record.steps)}))

    def diff(self, key: str, *, isolated: bool, path: str = "", limit: int = limits.PATCH_BYTES) -> Outcome:
        """Show the copy's unkept changes if `isolated`, or else those of the last task that changed files in place.

        The patch is cut to `limit` bytes, and is also what a review should be given. It may be called during a run.
        """
        with self._reading(key, "show the changes") as holdings:
            return diffing.diff(holdings, path, limit, isolated)

    def situation(self, key: str) -> Situation:
        """Return what each verb would act on now. It may be called during a run."""
        with self._reading(key, "look through the copy") as holdings:
            return situation_of(holdings)

    def require(self, key: str, mark: str, requests: Sequence[str]) -> None:
        """Raise Outdated unless the situation still has this mark, or the request has been carried out before."""
        with self._holdings(key, "look through the copy") as holdings:
            is_repeated = any(not set(requests).isdisjoint(one.requests) for one in holdings.record.answers)
            if not is_repeated and mark != mark_of(holdings, unkept_in(opening.live_copy(holdings))):
                raise Outdated(say("no_longer_as_shown"))

    def keep(self, key: str, bounds: Bounds, requests: Sequence[str] = ()) -> Outcome:
        """Merge the copy's unkept changes into the checkout. Raises MergeConflict."""
        return self._once(key, "keep the changes", requests, lambda holdings: keeping.keep(holdings, bounds))

    def discard(self, key: str, requests: Sequence[str] = ()) -> Outcome:
        """Drop the copy. The next `open` makes a new one, in another folder."""
        return self._once(key, "discard the copy", requests, keeping.discard)

    def undo(self, key: str, bounds: Bounds, requests: Sequence[str] = ()) -> Outcome:
        """Take back the last keep or in-place task that is not undone yet. Raises MergeConflict."""
        return self._once(key, "undo the changes", requests, lambda holdings: undoing.undo(holdings, bounds))

    def restore(self, key: str, bounds: Bounds, requests: Sequence[str] = ()) -> Outcome:
        """Reverse the last undo or discard that is not reversed yet. Raises MergeConflict."""
        return self._once(key, "restore the changes", requests, lambda holdings: undoing.restore(holdings, bounds))

    def commit(self, key: str, request: CommitRequest, bounds: Bounds, requests: Sequence[str] = ()) -> Outcome:
        """Commit the conversation's changes to `codex/NAME`. No `commits` means that the branch had them all."""
        request = replace(request, hidden=self._with_ours(request.hidden))
        with self._opener.sharing(key):
            return self._once(key, "commit the changes", requests, lambda one: committing.commit(one, request, bounds))

    def push(self, key: str, request: PushRequest, bounds: Bounds) -> Outcome:
        """Push `codex/NAME`. It may be repeated, and then pushes only what is new and opens no second pull request."""
        request = replace(request, hidden=self._with_ours(request.hidden))
        with self._opener.sharing(key):
            return self._once(key, "push the branch", (), lambda holdings: pushing.push(holdings, request, bounds))

    def is_at_its_branch(self, key: str) -> bool:
        """Return True during the conversation's `commit` or `push`, for which no mere look has to wait."""
        return self._opener.is_shared(key)

    def news(self, key: str) -> list[str]:
        """Return what the agent has yet to be told, such as that its changes were undone."""
        with self._holdings(key, "read the conversation's record") as holdings:
            return holdings.record.news

    def set_news(self, key: str, news: Sequence[str]) -> None:
        """Replace what `news` gives. A conversation that stores nothing is left so."""
        with self._holdings(key, "save the conversation's record") as holdings:
            if holdings.record.v and holdings.record.news != list(news):
                holdings.record.news = list(news)
                holdings.save()

    def is_set_up(self, key: str, command: str) -> bool:
        """Return True if this set-up command has succeeded in the conversation's copy."""
        with self._holdings(key, "read the conversation's record") as holdings:
            return bool(holdings.record.copy and holdings.record.copy.set_up == command)

    def note_set_up(self, key: str, command: str) -> None:
        with self._holdings(key, "save the conversation's record") as holdings:
            if holdings.record.copy:
                holdings.record.copy.set_up = command
                holdings.save()

    def join(self, key: str, others: Mapping[str, str], *, sandboxed: bool = True) -> Joined:
        """Bring the checkout's changes and the work of `others`, each a key with its name, into the open copy.

        It counts as an `open`, and may be repeated. No agent of those conversations may be alive.
        """
        with self._holdings(key, "join the work") as holdings:
            checkout, offers = _required_copy(holdings).checkout, []
        for other, name in others.items():  # one lock at a time
            with self._holdings(other, "read the work to join") as theirs:
                offers.append(combining.offer(theirs, name, checkout, holdings.blobs))
        with self._holdings(key, "join the work") as holdings:
            return combining.join(holdings, _required_copy(holdings), offers, sandboxed=sandboxed)

    def collisions(self, key: str, others: Iterable[str]) -> dict[str, list[str]]:
        """Return the files in which the unkept work of each of `others` conflicts with the conversation's, if any."""
        blobs, previews = Blobs(self._opener.home_of(key) / BLOBS), {}
        for other in others:
            if (lock := self._opener.lock(self._opener.home_of(other))).acquire(timeout=limits.LOCK_PATIENCE):
                try:
                    with contextlib.suppress(BridgeError), self._holdings(other, "look through the copy") as theirs:
                        previews[other] = combining.preview(theirs, blobs)
                finally:
                    lock.release()
        with self._holdings(key, "look for collisions") as holdings:
            work = (private := _required_copy(holdings)).work(saving=True)
            found = {other: combining.collisions(holdings, private, work, one) for other, one in previews.items()}
        return {other: paths for other, paths in found.items() if paths}

    def is_committed(self, key: str, name: str, bounds: Bounds) -> bool:
        """Return True if the branch `codex/NAME` has all of the conversation's changes."""
        with self._reading(key, "compare the changes with their branch") as holdings:
            if self.is_at_its_branch(key):  # a comparison may write in the copy, so it needs the lock
                return False
            return bool(holdings.record.tips) and not committing.has_uncommitted(holdings, name, bounds)

    def pieces(self, key: str) -> frozenset[str]:
        """Return what `standing` gives as `pieces`, without a look through the copy."""
        with self._reading(key, "read the conversation's record") as holdings:
            return frozenset(piece.id for piece in holdings.record.copy.pieces) if holdings.record.copy else frozenset()

    def has_copy(self, key: str) -> bool:
        with self._reading(key, "read the conversation's record") as holdings:
            return bool(opening.live_copy(holdings))

    def standing(self, key: str) -> Listed | None:
        """Return what the conversation's copy holds, without sizes, or None if it has no copy."""
        with self._reading(key, "look through the copy") as holdings:
            private = opening.live_copy(holdings)
            return tidying.standing(holdings, private) if private else None

    def _once(self, key: str, aim: str, requests: Sequence[str], verb: Callable[[Holdings], Outcome]) -> Outcome:
        with self._holdings(key, aim) as holdings:
            if not set(requests).isdisjoint(holdings.record.requests):
                raise Conflict(say("done_before"))
            holdings.requests = requests
            try:
                with explained(aim, holdings.home):
                    holdings.load_history()
                    outcome = _repeated(holdings) or verb(holdings)
            except BridgeError as error:
                error.args = (spaced(str(error), holdings.take_notice()),)
                raise
            finally:  # even a refusal may have noted a conflict
                self.verbs_done += 1
            return replace(outcome, notes=(*filter(None, [holdings.take_notice()]), *outcome.notes))

    def _with_ours(self, hidden: Iterable[Path]) -> list[Path]:
        return [*hidden, self._folder, self._storage.state.runs, self._storage.work_area.root]

    def _top_of(self, workspace: Path) -> Path:
        """Return the top of the repository that holds `workspace`, or else that folder itself."""
        try:
            return self.repository_of(workspace)
        except NoRepository:
            return workspace


def _required_copy(holdings: Holdings) -> PrivateCopy:
    if not (private := opening.live_copy(holdings)):
        raise NotFound(say("no_copy_to_show"))
    return private


def _copy_of(holdings: Holdings, workspace: Path) -> PrivateCopy:
    private = _required_copy(holdings)
    if not (workspace.is_relative_to(private.checkout)):
        raise NotFound(say("no_copy_to_show"))
    return private


def _repeated(holdings: Holdings) -> Outcome | None:
    """Return the outcome of a verb that has been carried out under one of its ids."""
    answer = next((one for one in holdings.record.answers if not set(one.requests).isdisjoint(holdings.requests)), None)
    if not answer:
        return None
    if is_new := holdings.requests[-1] not in answer.requests:
        answer.requests.append(holdings.requests[-1])
        holdings.save()
    commits = tuple((Path(top), commit) for top, commit in answer.commits.items())
    notes = (say("asked_again" if is_new else "came_before"), *answer.notes)
    return Outcome(answer.changes, Path(answer.root), answer.of, answer.task, notes, answer.branch, commits)
