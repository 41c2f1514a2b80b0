"""The verbs, each on one conversation's folder and under its lock."""

from __future__ import annotations

import contextlib
import errno
import logging
import math
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from hermes_codex.changes.limits import PROBLEMS
from hermes_codex.copies import (
    _committing,
    _diffing,
    _in_place,
    _journal,
    _keeping,
    _limits,
    _opening,
    _tidying,
    _undoing,
)
from hermes_codex.copies._blobs import Blobs
from hermes_codex.copies._bounds import Bounds
from hermes_codex.copies._folder import places_in, remove, size_of
from hermes_codex.copies._holdings import BLOBS, FORMER_WORK, SAVED, Holdings
from hermes_codex.copies._in_place import Span
from hermes_codex.copies._origin import Origin
from hermes_codex.copies._record import RECORD
from hermes_codex.copies._results import Listed, Outcome, Place
from hermes_codex.copies.moving import move_out
from hermes_codex.core.changes import Changes
from hermes_codex.errors import BridgeError, Conflict, StorageError
from hermes_codex.files import KEY_PATTERN, key_for, matching
from hermes_codex.state_dir import StateDir
from hermes_codex.system import host
from hermes_codex.work_area import WorkArea

log = logging.getLogger(__name__)


class Copies:
    """Every conversation's private copy and undo history, in one folder. A conversation is any string, its `key`.

    It is safe across threads, and serialises the calls for one key itself. The caller must see to the rest:

    - One process uses a folder, and calls `recover` before it starts a run or a verb. Others may call `listing`.
    - No process of the conversation's agent is alive during `open`, `keep`, `discard`, `undo`, `restore` or `commit`.
    - During `keep`, `undo` and `restore`, no in-place run is alive in a folder that overlaps `checkouts(key)`, and
      neither one of these three nor an `open` is under way for another key on that folder.

    Every error is a BridgeError, after which the person's files are as they were, unless its text says otherwise.
    A verb that has taken effect for a `request`, any id, raises Conflict when it is given that id again.
    """

    def __init__(self, state: StateDir, owner_of: Callable[[str], str]) -> None:
        """`owner_of` names the caller to whom a key belongs, in whose part of the work area its copies lie."""
        self._folder, self._work_area, self._owner_of = state.copies, WorkArea(state), owner_of
        self._guard = threading.Lock()
        self._locks: weakref.WeakValueDictionary[Path, threading.Condition] = weakref.WeakValueDictionary()

    def repository_of(self, workspace: Path) -> Path:
        """The top of the repository that `open` would copy. Raises NoRepository."""
        top = _opening.checkout_of(workspace := workspace.resolve())
        if top != workspace:
            with self._holdings("", "look at the repository", create=True) as holdings:
                _opening.refuse_ignored(Origin(top, holdings.job), workspace)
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
            return _opening.open_copy(
                holdings, workspace.resolve(), [*hidden, *self._own_folders()], sandboxed, refresh
            )

    def span(self, key: str, workspace: Path, hidden: Iterable[Path] = ()) -> Span:
        """A witness for `measure_changes`, which gathers what a task changed in place. Hand it to `save` afterwards.

        `hidden` paths, such as a state directory inside the workspace, are never saved, and so never undone.
        """
        return Span(Blobs(self._home(key) / BLOBS), places_in(workspace.resolve(), [*hidden, *self._own_folders()]))

    def save(self, key: str, task: str, workspace: Path, span: Span, changes: Changes) -> None:
        """Save one stretch of a task's work for diff, undo and commit. Those with the same `task` add up.

        It never raises, starts no process, and writes nothing if nothing changed.
        """
        if _in_place.is_worth_saving(span, changes):
            try:
                with self._holdings(key, "save what a task changed", create=True) as holdings:
                    _in_place.save(holdings, task, workspace.resolve(), span, changes)
            except BridgeError as error:
                log.warning("Task %s cannot be undone. %s", task, error)

    def checkouts(self, key: str) -> list[Path]:
        """The person's folders that this conversation's verbs may read or write."""
        with self._holdings(key, "read the conversation's record") as holdings:
            record = holdings.record
            return sorted(map(Path, {*(one.checkout for one in record.copies()), *(one.root for one in record.steps)}))

    def diff(self, key: str, *, isolated: bool, path: str = "", limit: int = _limits.PATCH_BYTES) -> Outcome:
        """The copy's unkept changes if `isolated`, else those of the last task that changed files in place.

        The patch is cut to `limit` bytes, and is also what a review should be given. It may be called during a run.
        """
        with self._holdings(key, "show the changes") as holdings:
            return _diffing.diff(holdings, path, limit, isolated)

    def keep(self, key: str, bounds: Bounds, request: str = "") -> Outcome:
        """Merge the copy's unkept changes into the checkout. Raises MergeConflict."""
        with self._holdings(key, "keep the changes", request=request) as holdings:
            return _keeping.keep(holdings, bounds)

    def discard(self, key: str, request: str = "") -> Outcome:
        """Drop the copy. The next `open` makes a new one, in another folder."""
        with self._holdings(key, "discard the copy", request=request) as holdings:
            return _keeping.discard(holdings)

    def undo(self, key: str, bounds: Bounds, request: str = "") -> Outcome:
        """Take back the last keep or in-place task that is not undone yet. Raises MergeConflict."""
        with self._holdings(key, "undo the changes", request=request) as holdings:
            return _undoing.undo(holdings, bounds)

    def restore(self, key: str, bounds: Bounds, request: str = "") -> Outcome:
        """Reverse the last undo or discard that is not reversed yet. Raises MergeConflict."""
        with self._holdings(key, "restore the changes", request=request) as holdings:
            return _undoing.restore(holdings, bounds)

    def commit(self, key: str, name: str, message: str, bounds: Bounds) -> Outcome:
        """Commit the conversation's changes to `codex/NAME`. No `commits` means that the branch had them all."""
        with self._holdings(key, "commit the changes") as holdings:
            return _committing.commit(holdings, name, message, bounds)

    def news(self, key: str) -> list[str]:
        """What the agent has yet to be told, such as that its changes were undone."""
        with self._holdings(key, "read the conversation's record") as holdings:
            return holdings.record.news

    def set_news(self, key: str, news: Sequence[str]) -> None:
        """Replace what `news` gives. A conversation that stores nothing is left so."""
        with self._holdings(key, "save the conversation's record") as holdings:
            if holdings.record.v and holdings.record.news != list(news):
                holdings.record.news = list(news)
                holdings.save()

    def has_copy(self, key: str) -> bool:
        with self._holdings(key, "read the conversation's record") as holdings:
            return bool(_opening.live_copy(holdings))

    def keys_with_copies(self) -> list[str]:
        """The conversations that have a copy. It reads only their records, however many others there are."""
        keys = []
        for home in {store.parent for store in matching(self._folder / SAVED, f"{KEY_PATTERN}/[0-9]*")}:
            with contextlib.suppress(BridgeError), self._opened(home, "", "list the copy") as holdings:
                keys += [holdings.record.key] * bool(holdings.record.copy)
        return keys

    def unkept(self, key: str) -> Listed | None:
        """The conversation's copy, without sizes, if it has changes that are not kept."""
        with self._holdings(key, "look through the copy") as holdings:
            return _tidying.unkept(holdings)

    def cautions(self, key: str, *, has_unkept: bool) -> tuple[str, ...]:
        """Sentences for a receipt: the copy's open conflicts, or with nothing unkept, what a keep would not take."""
        with self._holdings(key, "look through the copy") as holdings:
            return _keeping.cautions(holdings, has_unkept)

    def listing(self) -> list[Listed]:
        """Each conversation that stores anything, the last used first. It looks through every copy."""
        found = []
        for home in self._homes():
            try:
                with self._opened(home, "", "list the copy", recover=False) as holdings:
                    found += [_tidying.listed(holdings)] * bool(holdings.record.copies() or holdings.record.steps)
            except BridgeError as error:
                found.append(Listed("", home, None, size_of(home), 0, 0.0, held=str(error)))
        return sorted(found, key=lambda one: -one.used)

    def recover(self) -> list[str]:
        """Finish or reverse whatever a crash interrupted. Returns a sentence for the log on each, and never raises."""
        said = []
        for home in self._homes():
            try:
                with self._lock(home), _explained("recover from a crash", home):
                    said.append(_journal.recover(home))
            except BridgeError as error:
                said.append(str(error))
        return list(filter(None, said))

    def tidy(self, in_use: Callable[[str], bool], *, purge: bool = False) -> None:
        """Remove what is past its time or size, or with `purge` all that is not unkept work. It never raises.

        `in_use` says whether a key has a task that is running or paused. It looks through every idle copy, so call it
        every few minutes at most, and off any path on which a task waits.
        """
        now, sizes = math.inf if purge else time.time(), []
        for home in self._homes():
            with contextlib.suppress(BridgeError), self._opened(home, "", "tidy") as holdings:
                sizes += _tidying.saved_sizes(holdings)
        until = _tidying.cutoff(sizes, now)
        for home in self._homes():
            with contextlib.suppress(BridgeError), self._opened(home, "", "tidy") as holdings:
                if not in_use(holdings.record.key):
                    _tidying.tidy(holdings, now, until)
                    move_out(holdings)
        for folder in [self._folder / FORMER_WORK, *([self._folder / SAVED, self._folder] if purge else [])]:
            with contextlib.suppress(OSError):  # it is absent, or not empty
                folder.rmdir()

    def _own_folders(self) -> list[Path]:
        return [self._folder, self._work_area.root]

    def _home(self, key: str) -> Path:
        return self._folder / SAVED / key_for(key)

    def _homes(self) -> list[Path]:
        return sorted(matching(self._folder / SAVED, KEY_PATTERN))

    def _lock(self, home: Path) -> threading.Condition:
        with self._guard:
            return self._locks.setdefault(home, threading.Condition())  # a lock that can be taken twice

    @contextlib.contextmanager
    def _holdings(self, key: str, aim: str, *, create: bool = False, request: str = "") -> Iterator[Holdings]:
        with self._opened(self._home(key), key, aim, create=create) as holdings:
            if request in holdings.record.requests:
                raise Conflict(f"This message has come before, and the bridge did {aim} then. It was not done again.")
            holdings.request = request
            yield holdings

    @contextlib.contextmanager
    def _opened(
        self, home: Path, key: str, aim: str, *, create: bool = False, recover: bool = True
    ) -> Iterator[Holdings]:
        with self._lock(home), _explained(aim, home):
            if create and not (home / RECORD).exists():
                host.make_private_directory(self._folder)
                home.mkdir(parents=True, exist_ok=True)
            if recover and (said := _journal.recover(home)):
                log.warning("%s", said)
            holdings = Holdings(home, key, self._work_area, self._owner_of)
            try:
                yield holdings
            finally:
                remove(holdings.job.scratch)


@contextlib.contextmanager
def _explained(aim: str, home: Path) -> Iterator[None]:
    """Turn a failure of the disk or of git into an error that says what to do."""
    try:
        yield
    except PROBLEMS as problem:
        is_full = getattr(problem, "errno", 0) in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(problem)
        cause = f"a disk is full, yours or that of {home}" if is_full else str(problem).removesuffix(".")
        remedy = "Free some space" if is_full else "Remove the cause"
        raise StorageError(
            f"The bridge could not {aim}: {cause}. Your files are as they were. {remedy}, and ask again."
        ) from problem
