"""Deletes tasks in two steps: say exactly what would go, then delete exactly that."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from hermes_codex.base.errors import Conflict, SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.redact import redact
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system import programs
from hermes_codex.base.text import one_line
from hermes_codex.bridge.history.conversations import ConversationList, opening_of
from hermes_codex.bridge.history.page_facts import mark_of
from hermes_codex.bridge.history.shown_text import without_escapes
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings, codex_home
from hermes_codex.core.task import Direction
from hermes_codex.executors import launcher
from hermes_codex.executors.codex.home import THREAD_ID, CodexHome
from hermes_codex.store.index import row_of

MAX_TASKS = 5_000  # in one deletion, so that its ids fit in a request
BATCH = 200  # deleted in one go, during which no task is filed


@dataclass(frozen=True)
class ToDelete:
    """The tasks and threads that a deletion would remove from one conversation."""

    conversation: str
    title: str
    latest: float  # when the last of these tasks was made, which tells equal titles apart
    task_ids: list[str]
    staying: int  # its other tasks: unfinished, not chosen, or past MAX_TASKS
    threads: list[str]  # those that may go too


@dataclass(frozen=True)
class DeletionPlan:
    """All that a deletion would remove, for the operator to confirm."""

    to_delete: list[ToDelete]
    unfinished: int  # chosen tasks that cannot be deleted yet
    capped: bool


@dataclass
class Deleted:
    """What a deletion removed, and the threads that it had to keep."""

    tasks: int = 0
    threads: list[str] = field(default_factory=list)
    kept_threads: dict[str, str] = field(default_factory=dict)  # with the reason
    in_use: list[str] = field(default_factory=list)  # those kept threads that the bridge did not try to remove
    emptied: list[str] = field(default_factory=list)  # the conversations that have no call left


class Deletion:
    """Plans and carries out the deletion of tasks and of their Codex threads."""

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings, self._ledger, self._conversations = settings, ledger, ConversationList(ledger)
        self._home = CodexHome(codex_home(settings.environ))

    def plan(self, conversations: Collection[str], task_ids: Collection[str], *, noise: bool) -> DeletionPlan:
        live = self._ledger.live()  # before the index, so that a task that is finishing is seen in one or the other
        probes = self._conversations.noise() if noise else set()
        rows = self._conversations.finished_rows(probes | set(map(mark_of, conversations)))
        chosen = (row for row in rows if row["conversation"] in conversations or _is_among(row, probes))
        named = (row_of(task) for task_id in task_ids for task in self._ledger.find([task_id]) if task.is_final)
        found = list(itertools.islice(itertools.chain(named, chosen), MAX_TASKS + 1))
        grouped = _by_conversation(found[:MAX_TASKS])
        sizes, on_disk = self._conversations.sizes(grouped), self._home.thread_ids()
        to_delete = []
        for key, group in grouped.items():
            staying = max(sizes[key] - len(group), 0) + sum(task.conversation == key for task in live)
            threads = [] if staying else sorted(self._threads_of(key, group) & on_disk)
            title = without_escapes(opening_of(group)["title"])
            latest = max(row["created"] for row in group)
            to_delete.append(ToDelete(key, title, latest, [row["id"] for row in group], staying, threads))
        unfinished = sum(task.conversation in conversations or task.id in task_ids for task in live)
        return DeletionPlan(to_delete, unfinished, len(found) > MAX_TASKS)

    def delete(self, task_ids: Sequence[str], threads: Collection[str]) -> Deleted:
        """Delete these tasks and threads. A thread goes only if the bridge made it, for a conversation now empty."""
        if busy := [task.id for task in self._ledger.unfinished() if task.id in task_ids]:
            raise Conflict(say("not_deleted", task=busy[0]))
        rows = [row_of(task) for task_id in task_ids for task in self._ledger.find([task_id]) if task.id == task_id]
        known = [task_id for task_id in task_ids if self._ledger.is_live(task_id) or self._ledger.store.raw(task_id)]
        for start in range(0, len(known), BATCH):
            delete_tasks(self._settings.state, self._ledger, known[start : start + BATCH])

        deleted, grouped, removable = Deleted(len(rows)), _by_conversation(rows), set()
        for key in (key for key, size in self._conversations.sizes(grouped).items() if not size):
            own = self._threads_of(key, grouped[key])
            if self._ledger.forget_conversation(key):  # a message may have come meanwhile
                deleted.emptied.append(key)
                removable |= own
        deleted.in_use = [thread for thread in threads if thread not in removable]
        for thread in threads:
            in_use = "Its conversation still has calls, or the bridge did not make it."
            if problem := self._remove_thread(thread) if thread in removable else in_use:
                deleted.kept_threads[thread] = problem
            else:
                deleted.threads.append(thread)
        return deleted

    def _threads_of(self, key: str, rows: list[Json]) -> set[str]:
        ours = (row for row in rows if row["direction"] == Direction.OUTBOUND and row["agent"] == "codex")
        record = self._ledger.conversations.get(key)
        current = [record.sessions["codex"].id] if record and "codex" in record.sessions else []
        return set(filter(THREAD_ID.fullmatch, [*current, *(row["session_id"] for row in ours)]))

    def _remove_thread(self, thread: str) -> str:
        """Have Codex delete a thread. Return what went wrong, or "" if nothing did."""
        environ = self._settings.environ
        try:
            program = launcher.find_program("codex", self._settings.programs.get("codex", ""), environ)
            answer = programs.run_briefly(program, ["delete", "--force", thread], environ)
        except SetupError as error:
            return str(error)
        if answer.returncode == 0:
            return ""
        said = (answer.stderr.strip().splitlines() or [f"exit code {answer.returncode}"])[-1]
        return say("thread_kept", said=one_line(redact(said), 300))


def delete_tasks(state: StateDir, ledger: Ledger, task_ids: Sequence[str]) -> None:
    """Delete finished tasks, with any late answer from Hermes that is held for one of them."""
    from hermes_codex.clients.hermes.held import HeldCalls  # loaded late, to keep an idle bridge small

    ledger.delete(task_ids)
    HeldCalls(state).forget(set(task_ids))


def _is_among(row: Json, probes: set[int]) -> bool:
    return bool(row["probe"]) and mark_of(row["conversation"]) in probes


def _by_conversation(rows: Iterable[Json]) -> dict[str, list[Json]]:
    grouped: dict[str, list[Json]] = {}
    for row in {row["id"]: row for row in rows}.values():
        grouped.setdefault(row["conversation"], []).append(row)
    return grouped
