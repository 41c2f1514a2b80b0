"""Lists Codex's threads, and puts a message into one that another program has open.

The message goes through Codex's queue under an id of ours. That only stores it. The proof of receipt is words of the
model after that id in the thread: a running `codex exec` records the message too, but ends before the model sees it.
"""

from __future__ import annotations

import enum
import time
import uuid
from dataclasses import dataclass
from threading import Event

from hermes_codex.base.errors import BridgeError, Conflict, NotFound
from hermes_codex.base.files import Json
from hermes_codex.base.locks import is_held
from hermes_codex.base.loose import number_at, objects_at, text_at
from hermes_codex.base.redact import redact
from hermes_codex.base.stdio_rpc import Fault
from hermes_codex.base.system.wakefulness import awake_time
from hermes_codex.base.text import duration, iso_time, one_line, title
from hermes_codex.clients.codex.app_server import AppServer, Declined
from hermes_codex.core.briefing import task_in
from hermes_codex.core.sentences import say

POLL_INTERVAL = 0.25
SETTLE = 2.0  # Codex starts a turn before it removes the message from the queue, so removing it proves nothing alone
SLOW_START = 3  # times SETTLE, to learn whose message began a turn
TURNS_READ = 5
_MODEL_WORDS = ("agentMessage", "reasoning", "plan")
_SLOW_TO_TAKE = say("slow_to_take")


class Verdict(enum.Enum):
    RECEIVED = "received"
    NOT_DELIVERED = "not_delivered"
    UNKNOWN = "delivery_unknown"


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    account: str
    reply: str = ""  # only from a turn that completed


def not_delivered(why: str) -> Result:
    return Result(Verdict.NOT_DELIVERED, say("nothing_delivered", why=why))


def unknown(why: str) -> Result:
    return Result(Verdict.UNKNOWN, say("delivery_in_doubt", why=why))


def list_threads(server: AppServer, limit: int) -> list[Json]:
    """Return the threads, last used first, with `exec` threads and other providers', which Codex omits by default."""
    query = {"sourceKinds": ["exec", "cli", "vscode", "appServer"], "modelProviders": [], "sortKey": "updated_at"}
    threads: list[Json] = []
    cursor = None
    while len(threads) < limit and cursor != "":
        page = server.request("thread/list", limit=limit - len(threads), cursor=cursor, **query)
        threads += objects_at(page, "data")
        cursor = text_at(page, "nextCursor")
    return [
        {
            "id": text_at(thread, "id"),
            "title": text_at(thread, "name") or title(task_in(text_at(thread, "preview"))),
            "workspace": text_at(thread, "cwd"),
            "source": text_at(thread, "source"),
            "updated_at": iso_time(number_at(thread, "updatedAt")),
            "open": is_open(server, text_at(thread, "id")),
        }
        for thread in threads
    ]


def is_open(server: AppServer, thread_id: str) -> bool:
    """Return True if some program holds the thread. Codex's own status only covers the process that is asked."""
    try:
        return is_held(server.home / "thread-writer-locks" / f"{thread_id}.lock")
    except OSError:
        return True  # it is there, and we may not touch it


class Handover:
    """One message on its way into one thread. It is queued at most once."""

    def __init__(self, server: AppServer, thread_id: str) -> None:
        self._server, self._thread_id = server, thread_id
        self._message_id = str(uuid.uuid4())
        self._turns: list[Json] = []  # as last read, newest first

    def run(self, text: str, deadline: float, stop: Event) -> Result:
        """Queue the message and wait for the result. Raises BridgeError only if it was certainly not queued."""
        self._check_thread()
        if stop.is_set():
            raise Conflict(say("delivery_interrupted"))
        try:
            added = self._ask("queue/add", input=[{"type": "text", "text": text}], clientUserMessageId=self._message_id)
        except Fault as error:
            return unknown(say("maybe_queued", why=error))
        try:
            return self._see_through(text_at(added, "queuedSubmission", "id"), deadline, stop)
        except BridgeError as error:
            return self._judge() or unknown(say("was_queued", why=error))

    def _check_thread(self) -> None:
        try:
            self._ask("read")
        except Declined:
            where = say("home_lacks_thread", home=self._server.home, thread=self._thread_id)
            raise NotFound(say("list_threads", where=where)) from None
        if not is_open(self._server, self._thread_id):
            fix = say("open_thread", thread=self._thread_id)
            raise Conflict(say("thread_not_open", fix=fix))
        self._read_turns()  # a Codex that could give no proof is sent nothing

    def _see_through(self, entry: str, deadline: float, stop: Event) -> Result:
        began, held = awake_time(), True
        while held and awake_time() < deadline and not stop.wait(POLL_INTERVAL):
            held = is_open(self._server, self._thread_id)  # first: once it is closed, what we read is all there is
            if not self._is_queued(entry):
                self._read_turns()
            if _has_ended(self._our_turn()[0]):
                break
        removed = not self._our_turn()[0] and self._take_back(entry)
        if result := self._judge():
            return result
        if removed and not self._turn_is_starting():
            waited = say("not_taken_in", time=duration(awake_time() - began), hint=_SLOW_TO_TAKE)
            why = waited if held else say("closed_before_taking")
            return not_delivered(say("taken_back", why=why))
        return unknown(say("left_queue"))

    def _take_back(self, entry: str) -> bool:
        removed = self._ask("queue/delete", queuedSubmissionId=entry).get("deleted") is True
        began = awake_time()
        while True:  # often, since only the newest turns are read, and quick ones could push ours out of sight
            waited = awake_time() - began
            self._read_turns()
            if _has_ended(self._our_turn()[0]) or waited >= SETTLE * (SLOW_START if self._turn_is_starting() else 1):
                return removed
            time.sleep(POLL_INTERVAL)

    def _judge(self) -> Result | None:
        """Return the result that the thread's record shows, or None if the message is not in it."""
        turn, later = self._our_turn()
        if not turn:
            return None
        error = one_line(redact(text_at(turn, "error", "message")), 500)
        ending = say("turn_failed_with", why=error) if turn.get("status") == "failed" else say("turn_was_interrupted")
        if not any(item.get("type") in _MODEL_WORDS for item in later):
            if not _has_ended(turn):
                return unknown(say("turn_begun"))
            ending = say("turn_ended") if turn.get("status") == "completed" else ending
            was_interrupted = turn.get("status") == "interrupted"
            hint = say("exec_interrupts") if was_interrupted else ""
            return unknown(say("turn_without_answer", ending=ending, hint=hint))
        if turn.get("status") != "completed":
            how = say("turn_then", ending=ending) if _has_ended(turn) else say("turn_not_ended")
            return Result(Verdict.RECEIVED, say("received_and", how=how))
        replies = [text_at(item, "text") for item in later if item.get("type") == "agentMessage"]
        joined = any(item.get("type") == "userMessage" for item in later)
        caveat = say("another_joined") if joined else ""
        return Result(Verdict.RECEIVED, say("thread_received", caveat=caveat), replies[-1] if replies else "")

    def _our_turn(self) -> tuple[Json, list[Json]]:
        """Return the turn that holds our message, and the items after it. Both are empty if there is none."""
        for turn in self._turns:
            items = objects_at(turn, "items")
            for position, item in enumerate(items):
                if item.get("type") == "userMessage" and item.get("clientId") == self._message_id:
                    return turn, items[position + 1 :]
        return {}, []

    def _turn_is_starting(self) -> bool:
        """Return True if the newest turn shows no message yet. A turn shows before its message, which may be ours."""
        return any(
            not _has_ended(turn) and not any(item.get("type") == "userMessage" for item in objects_at(turn, "items"))
            for turn in self._turns[:1]
        )

    def _is_queued(self, entry: str) -> bool:
        return any(waiting.get("id") == entry for waiting in objects_at(self._ask("queue/list"), "data"))

    def _read_turns(self) -> None:
        self._turns = objects_at(self._ask("turns/list", limit=TURNS_READ, itemsView="full"), "data")

    def _ask(self, method: str, **params: object) -> Json:
        return self._server.request(f"thread/{method}", threadId=self._thread_id, **params)


def _has_ended(turn: Json) -> bool:
    """Return True if a turn is over. One that another process is running is "interrupted", but has no end time."""
    return turn.get("status") in ("completed", "failed") or turn.get("completedAt") is not None
