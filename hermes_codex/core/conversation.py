"""What a conversation remembers between its tasks. It holds no prompt and no answer."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from hermes_codex.base.files import key_for
from hermes_codex.core.checks import Check
from hermes_codex.core.options import READ_ONLY, Options
from hermes_codex.core.task import State, Task

RECENT_TASKS = 3
MAX_UNCLAIMED = 5  # uncollected results that one reply quotes


@dataclass(frozen=True)
class Session:
    """An agent's own thread."""

    id: str
    turns: int = 0  # since it began or was compacted
    context_tokens: int = 0


@dataclass(frozen=True)
class Trouble:
    """A task that did not end well, and that no later one has made up for."""

    task: str
    kind: str  # "failed", "check", "conflicts" or "canceled"
    at: float  # when that was stored
    had_started: bool = True
    was_read_only: bool = False
    created: float = 0.0
    prompt: str = ""  # a digest
    passed_over: float = 0.0  # when a later task ended well without mending it
    was_to_join: bool = False  # it never brought in the work that it came after, so what is behind it would lack that


@dataclass(frozen=True)
class Conversation:
    """The stored record of one context: its options, its agents' threads and its last tasks."""

    options: Options | None = None
    sessions: dict[str, Session] = field(default_factory=dict)  # by `session_slot`
    recent: tuple[str, ...] = ()  # the ids of the last tasks to finish, oldest first
    unclaimed: tuple[str, ...] = ()  # only in a record of 1.0: the conversation's inbox has these ids now
    last_used: float = 0.0
    last_success: float = 0.0
    trouble: Trouble | None = None
    check: Check | None = None  # its last verdict, without the output
    checked_by: str = ""  # the task that has that verdict whole
    carried: tuple[str, ...] = ()  # the warnings of the work that it was built on

    def session_for(self, options: Options) -> Session | None:
        return self.sessions.get(session_slot(options))


def session_slot(options: Options) -> str:
    """Return the key of an agent's thread in a conversation. Only Codex's can move to another folder."""
    return "codex" if options.agent in ("", "codex") else f"{options.agent}:{options.workspace}"


def sets_options(task: Task) -> bool:
    """Return True if the next task inherits this one's options. An imported task has none."""
    return task.started is not None and not task.one_off and bool(task.options.workspace)


def after(conversation: Conversation, task: Task) -> Conversation:
    """Return the conversation once `task` has finished. Applying a task twice changes nothing."""
    if task.id in conversation.recent:
        return conversation
    finished = task.finished or task.updated
    if sets_options(task):
        conversation = replace(conversation, options=task.options)
    if task.session_id and not task.is_aside:
        earlier = conversation.session_for(task.options)
        turns = earlier.turns if earlier and earlier.id == task.session_id and not task.compact_first else 0
        session = Session(task.session_id, turns + 1, task.context_tokens)
        conversation = replace(conversation, sessions=conversation.sessions | {session_slot(task.options): session})
    if task.receipt and task.receipt.check:
        conversation = replace(conversation, check=replace(task.receipt.check, output=""), checked_by=task.id)
    return replace(
        conversation,
        trouble=_trouble_after(conversation.trouble, task),
        carried=tuple(dict.fromkeys((*conversation.carried, *(task.receipt.carried if task.receipt else ())))),
        recent=(*conversation.recent, task.id)[-RECENT_TASKS:],
        last_used=finished,
        last_success=finished if task.state is State.COMPLETED else conversation.last_success,
    )


def trouble_kind(task: Task) -> str:
    """Return the way in which a finished task did not end well, or "" if it did."""
    if task.state is not State.COMPLETED:
        return "canceled" if task.state is State.CANCELED else "failed"
    if task.receipt and task.receipt.conflicts:
        return "conflicts"
    return "check" if task.receipt and task.receipt.check and not task.receipt.check.has_passed else ""


def _trouble_after(before: Trouble | None, task: Task) -> Trouble | None:
    kind, is_read_only = trouble_kind(task), task.options.sandbox == READ_ONLY
    ended = task.concluded or task.finished or task.updated
    if task.is_aside or (before and (kind == "canceled" or (kind and is_read_only))):
        return before
    if kind:
        trouble = Trouble(
            task.id, kind, ended, task.started is not None, is_read_only, task.created, key_for(task.prompt)
        )
        return replace(trouble, was_to_join=bool(task.after) and not task.run.done)
    if not before or (before.kind == "canceled" and task.created < before.created):
        return before
    return None if _mends(task, before) else replace(before, passed_over=before.passed_over or ended)


def _mends(task: Task, trouble: Trouble) -> bool:
    """Return True if a task that ended well makes up for an earlier one. A question that changes nothing does not."""
    receipt = task.receipt
    if trouble.task in task.overlooks or (trouble.kind == "check" and receipt and receipt.check):
        return True
    return trouble.was_read_only or key_for(task.prompt) == trouble.prompt or bool(receipt and receipt.changes.total)
