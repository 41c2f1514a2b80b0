"""Finds the conversation that a context id means, and keeps the registry of workstreams."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from hermes_codex.base.errors import Conflict, NotFound
from hermes_codex.base.files import Json, key_for
from hermes_codex.base.text import one_line
from hermes_codex.bridge.history.filters import Filter
from hermes_codex.bridge.inheritance import options_expected
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.conversation import Conversation
from hermes_codex.core.options import Options
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import Direction, conversation_key
from hermes_codex.core.workstream import DAY, Generation, Health, Workstream, workstream_name
from hermes_codex.executors.base import Executor
from hermes_codex.store.shelf import Shelf

GENERATIONS_SEARCHED = 3


@dataclass(frozen=True)
class Placement:
    """Where a message goes. Nothing is saved until the message is accepted."""

    context_id: str
    options: Options
    workstream: Workstream | None = None  # only if it has changed
    predecessor: str = ""
    compact_first: bool = False
    notices: tuple[str, ...] = ()
    is_new: bool = False  # it inherits no options


@dataclass(frozen=True)
class Standing:
    """One generation of a workstream, with its conversation and its health."""

    workstream: Workstream
    generation: Generation
    conversation: Conversation
    health: Health


class Contexts:
    """The workstreams, and the way from a context id to its conversation."""

    def __init__(self, settings: Settings, ledger: Ledger, executors: Mapping[str, Executor]) -> None:
        self._settings, self._ledger, self._executors = settings, ledger, executors
        self.lock = threading.RLock()  # held from placing a message until it is saved, and to change a workstream
        self.workstreams = Shelf(settings.state, "workstreams", Workstream)

    def place(self, owner: str, context_id: str, asked: Mapping[str, str]) -> Placement:
        """Return where a message goes, and with which options. The caller holds `lock`."""
        policy, now = self._settings.policy, time.time()
        name, number = workstream_name(context_id)
        ephemeral = not context_id and self._settings.auto_ephemeral
        if ephemeral:
            name = f"ephemeral-{key_for(policy.choose(None, asked).workspace)[:8]}"
        if not name:
            context_id = context_id or f"ctx-{uuid.uuid4().hex}"
            remembered = options_expected(policy, self._ledger, owner, context_id, "")
            return Placement(context_id, policy.choose(remembered, asked), is_new=not remembered)

        saved = self.workstreams.get(key_for(owner, name))
        new = Workstream(name, owner, last_number=max(number - 1, 0))
        stream = saved or replace(self._recovered(owner, name) or new, ephemeral=ephemeral)
        if ephemeral:
            stream = self._closed_if_lapsed(stream, now)
        stream = stream.opened(now)
        remembered = options_expected(policy, self._ledger, owner, stream.context_id(), _predecessor(stream))
        # Messages with no context are strangers to each other: one's options must not bind the next.
        options = policy.choose(None if ephemeral else remembered, asked)

        health = self.standing(stream, stream.generations[-1]).health
        due = self._settings.auto_rotate and not self._is_busy(stream) and health.reason_to_rotate()
        compact = bool(due and self._executors[options.agent].compaction_prompt)
        if due and not compact:
            stream = stream.rotated(now, due)
        notices = self._notices(stream, {} if self._settings.auto_rotate else health.warnings())
        changed = stream if stream != saved else None
        return Placement(
            stream.context_id(), options, changed, _predecessor(stream), compact, notices, ephemeral or not remembered
        )

    def save(self, stream: Workstream) -> None:
        self.workstreams.put(key_for(stream.owner, stream.name), stream)

    def generations_of(self, owner: str, context_id: str) -> list[str]:
        """Return the context ids that `context_id` stands for, newest first."""
        name, _ = workstream_name(context_id)
        if not (name and (stream := self._load(owner, name))):
            return [context_id]
        return [stream.context_id(one.number) for one in reversed(stream.generations)] or [stream.context_id()]

    def latest_generations(self, owner: str, context_id: str) -> list[str]:
        """Return the context ids of the last few generations of a workstream, which may hold a result."""
        return self.generations_of(owner, context_id)[:GENERATIONS_SEARCHED]

    def is_used(self, owner: str, context_id: str) -> bool:
        """Return True if one conversation has a task, finished or not."""
        is_live = self._ledger.unfinished(conversation_key(owner, context_id))
        return bool(is_live or self._ledger.conversation(owner, context_id).recent)

    def rows_of(self, owner: str) -> Iterator[Json]:
        """Yield the rows of the tasks that an owner has sent, newest first."""
        return Filter({"owner": owner, "direction": Direction.OUTBOUND.value}).rows(self._ledger)

    def end_generation(self, owner: str, context_id: str, *, rotate: bool) -> Workstream:
        """Rotate or close a workstream. Rotating hands a digest on to the next generation; closing does not."""
        with self.lock:
            stream = self._load(owner, workstream_name(context_id)[0] or context_id)
            if stream is None or not stream.current:
                raise NotFound(f'There is no open workstream "{one_line(context_id)}". `workstreams` lists them.')
            if self._is_busy(stream):
                raise Conflict(f'"{one_line(stream.name)}" has unfinished tasks. Wait for them or cancel them first.')
            if rotate and self.is_used(owner, stream.context_id()):
                stream = stream.rotated(time.time(), "on request")
            elif not rotate:
                stream = stream.closed(time.time(), "closed on request")
            self.save(stream)
            return stream

    def listing(self) -> list[Standing]:
        streams = filter(None, map(self.workstreams.get, self.workstreams.keys()))
        standings = [self.standing(stream, generation) for stream in streams for generation in stream.generations]
        return sorted(standings, key=lambda one: -(one.conversation.last_used or one.generation.opened))

    def standing_of(self, owner: str, context_id: str) -> Standing | None:
        """Return the standing of the generation with this context id, or None for a plain context."""
        name, number = workstream_name(context_id)
        if not (name and (stream := self._load(owner, name))):
            return None
        return next((self.standing(stream, one) for one in stream.generations if one.number == number), None)

    def standing(self, stream: Workstream, generation: Generation) -> Standing:
        conversation = self._ledger.conversation(stream.owner, stream.context_id(generation.number))
        options = conversation.options or Options(agent="codex")  # an imported conversation has none
        session = conversation.session_for(options)
        if not session:
            return Standing(stream, generation, conversation, Health())
        facts = self._executors[options.agent].session_facts(session.id)
        idle_days = ((generation.closed or time.time()) - conversation.last_used) / DAY
        context_tokens = facts.context_tokens or session.context_tokens
        health = Health(context_tokens, session.turns, idle_days, facts.transcript_bytes)
        return Standing(stream, generation, conversation, health)

    def clean_up(self) -> None:
        """Close lapsed ephemeral workstreams and drop old archived generations. Tasks and transcripts stay."""
        for key in list(self.workstreams.keys()):
            with self.lock:
                now, stream = time.time(), self.workstreams.get(key)
                if stream:
                    tidied = (self._closed_if_lapsed(stream, now) if stream.ephemeral else stream).pruned(now)
                    if tidied != stream:
                        self.save(tidied)

    def _notices(self, stream: Workstream, warnings: Mapping[str, str]) -> tuple[str, ...]:
        has_thread = bool(self._ledger.conversation(stream.owner, stream.context_id()).sessions)
        if not has_thread and not self._is_busy(stream) and (before := stream.predecessor):
            return (say("rotated", name=stream.name, reason=before.reason, number=stream.last_number),)
        if warnings:
            return (say("large_thread", warnings=", ".join(warnings.values())),)
        return ()

    def _closed_if_lapsed(self, stream: Workstream, now: float) -> Workstream:
        last_used = self._ledger.conversation(stream.owner, stream.context_id()).last_used
        opened = stream.current.opened if stream.current else now
        has_lapsed = not self._is_busy(stream) and now - max(last_used, opened) > self._settings.ephemeral_window
        return stream.closed(now, say("window_passed")) if has_lapsed else stream

    def _is_busy(self, stream: Workstream) -> bool:
        return bool(self._ledger.unfinished(conversation_key(stream.owner, stream.context_id())))

    def _load(self, owner: str, name: str) -> Workstream | None:
        return self.workstreams.get(key_for(owner, name)) or self._recovered(owner, name)

    def _recovered(self, owner: str, name: str) -> Workstream | None:
        """Return a workstream whose record was damaged, rebuilt from its generations' conversations if it has any."""
        stream, last = Workstream(name, owner), 0

        def was_used(number: int) -> bool:
            return self._ledger.conversations.path(conversation_key(owner, stream.context_id(number))).exists()

        while used := [number for number in (last + 1, last + 2) if was_used(number)]:  # one may have gone unused
            last = used[-1]
        return replace(stream, last_number=last - 1).opened(time.time()) if last else None


def _predecessor(stream: Workstream) -> str:
    return stream.context_id(stream.predecessor.number) if stream.predecessor else ""
