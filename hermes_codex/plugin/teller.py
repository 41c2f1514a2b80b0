"""Tells each chat its news, once: by posting it, or where that cannot be done, through a turn of the chat's model.

Such a turn's message is a fixed notice, because Hermes expands `@file:` and `@url:` in a message. What a hook adds to
the turn afterwards is left as it is. The news counts as told once the turn completes.
"""

from __future__ import annotations

import contextlib
import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from hermes_codex.base.errors import BridgeError
from hermes_codex.core.news import END, News
from hermes_codex.plugin.approvals import with_how_to_decide
from hermes_codex.plugin.asks import Asks, ChatAsk
from hermes_codex.plugin.follower import Follower
from hermes_codex.plugin.host import Host, place_of
from hermes_codex.plugin.plans import grouped
from hermes_codex.plugin.poster import Poster

NOTICE = "[hermes-codex-bridge has news of a task from this chat.]"
RETRY_PAUSES = (30.0, 300.0, 1_800.0, 7_200.0)  # few, since each failed turn shows an error in the chat
MAX_WAKES = 10  # in a row that tell nothing, counting those that follow the person's own turns
TURN_BUDGET = 9_000  # characters of several results in one turn; a longer result has a turn to itself
RECONNECT_PAUSE = 0.5
DISK_PAUSE = 5.0  # between looks for the asks of a cron job that runs outside the gateway
_UNSEEN_FOR = 7 * 86_400.0
_GATEWAY_START = 600.0  # every `hermes` command loads the plugin, and only a gateway comes up within this long
_TELL = (
    "[From hermes-codex-bridge, not from the person. Tell them what follows now, and start no new work unless they "
    "asked for it. If it is shown shortened, first read the file that holds the whole.{repeat}]"
)
_REPEAT = " An earlier turn was given this and did not finish. If it did tell them, reply only NO_REPLY."
_NOTHING = "[From hermes-codex-bridge: that news has been collected meanwhile. Reply only NO_REPLY.]"
log = logging.getLogger(__name__)


@dataclass
class _Wakes:
    """A chat's wakes since it was last told anything."""

    count: int = 0
    next_due: float = 0.0  # on the monotonic clock
    about: frozenset[tuple[str, str]] = frozenset()  # the task and the key of each news that they were for


class Teller:
    """The thread that watches a process's asks, and tells their chats."""

    def __init__(self, host: Host, asks: Asks, follower: Follower, poster: Poster) -> None:
        self._host, self._asks, self._follower, self._poster = host, asks, follower, poster
        self._lock = threading.RLock()
        self._is_running = self._is_unloaded = False
        self._calls = Counter[str]()  # by chat
        self._wakes: dict[str, _Wakes] = {}
        self._shown: dict[str, tuple[str, list[tuple[ChatAsk, News]]]] = {}  # by chat: a turn, and what it was given

    def resume(self) -> None:
        """Take up the asks on disk, from now on, if this process turns out to be a gateway."""
        threading.Thread(target=self._resume_in_gateway, name="codex bridge start", daemon=True).start()

    def chat(self) -> str:
        """Return the chat that is told later of what this turn sends, or "" if there is none."""
        job = self._host.job_chat()
        return job if job and (self._poster.serves(job) or not self._host.is_gateway()) else self._host.chat()

    def stop(self) -> None:
        """Tell nothing more. A plugin that is loaded in this one's place goes on from the asks on disk."""
        self._is_unloaded = True

    @contextlib.contextmanager
    def during_call(self, chat: str) -> Iterator[None]:
        """Hold back a chat's notices while it calls the bridge, since the reply may bring the same news."""
        with self._lock:
            self._calls[chat] += 1
            if chat and (self._host.is_gateway() or not place_of(chat)):  # or the gateway takes it up, from the disk
                self._start()
        try:
            yield
        finally:
            with self._lock:
                self._calls -= Counter([chat])

    def begin_turn(self, chat: str, turn_id: str) -> str:
        """Return the news for a turn that began with NOTICE: what fits, but alone if it has failed a turn."""
        with self._lock:
            chosen: list[tuple[ChatAsk, News]] = []
            for ask in sorted(self._due(chat), key=lambda ask: ask.showings):
                news = self._follower.news(ask)
                if chosen and (ask.showings or len(news.text) + sum(len(one.text) for _, one in chosen) > TURN_BUDGET):
                    break
                chosen.append((ask, news))
            self._shown[chat] = (turn_id, chosen)
            heading = _TELL.format(repeat=_REPEAT if any(ask.showings for ask, _ in chosen) else "")
            for ask, _ in chosen:
                ask.showings += 1
                self._asks.save(ask)
        return (
            "\n\n".join([heading, *(with_how_to_decide(news.text, news) for _, news in chosen)]) if chosen else _NOTHING
        )

    def complete_turn(self, chat: str, turn_id: str) -> None:
        """Count what this turn was given as told. Any other turn shows that the model works, so retry a wake now."""
        with self._lock:
            shown = self._shown.pop(chat)[1] if self._shown.get(chat, [None])[0] == turn_id else []
            for ask, news in shown:
                self.mark_told(ask, news)
            if shown:
                self._wakes.pop(chat, None)
            elif (wakes := self._wakes.get(chat)) and wakes.count < MAX_WAKES:
                wakes.next_due = 0.0

    def mark_told(self, ask: ChatAsk, news: News, *, is_posted: bool = False) -> None:
        if news.key == END:
            self._follower.finish(ask, news, is_posted=is_posted)
        else:
            ask.told, ask.showings, ask.is_unseen = (*ask.told, news.key), 0, is_posted
            self._asks.save(ask)

    def _resume_in_gateway(self) -> None:
        deadline = time.monotonic() + _GATEWAY_START
        while not self._host.is_gateway():
            if time.monotonic() > deadline or self._is_unloaded:
                return
            time.sleep(RECONNECT_PAUSE)
        while not self._is_unloaded:
            with self._lock:
                self._asks.restore()
                if self._asks.all():
                    self._start()
            for ask in self._asks.unseen():
                if ask.is_over and time.time() - ask.since > _UNSEEN_FOR:
                    self._asks.drop(ask)
            time.sleep(DISK_PAUSE)

    def _start(self) -> None:
        if not self._is_running:
            self._is_running = True
            threading.Thread(target=self._run, name="codex bridge", daemon=True).start()

    def _run(self) -> None:
        """Hold one connection to the bridge for as long as there is a call or an ask."""
        while True:
            try:
                with contextlib.closing(self._rounds()) as rounds:
                    for _ in rounds:
                        if self._stops():
                            return
                        self._look_around()
            except Exception:
                log.exception("Telling a chat of its task failed. It will be tried again.")
                time.sleep(RETRY_PAUSES[0])

    def _rounds(self) -> Generator[None, None, None]:
        while True:
            with contextlib.suppress(BridgeError):
                yield from self._follower.listen()
            yield  # what is known already can be told without the bridge
            time.sleep(RECONNECT_PAUSE)

    def _stops(self) -> bool:
        with self._lock:
            self._is_running = bool(self._calls or self._asks.all()) and not self._is_unloaded
            return not self._is_running

    def _look_around(self) -> None:
        for ask in self._asks.all():
            with contextlib.suppress(BridgeError):
                if not self._calls[ask.chat]:
                    self._follower.tidy(ask)
        for chat in {ask.chat for ask in self._asks.all() if self._follower.has_news(ask)}:
            if self._poster.serves(chat):
                self._post(chat)
            elif not (self._calls[chat] or self._host.is_busy(chat) or place_of(chat)):
                self._wake(chat)

    def _post(self, chat: str) -> None:
        for ask, steps in self._groups(chat):
            told = [(one, self._follower.news(one)) for one in (ask, *steps)]
            if self._calls[chat] or not self._poster.post_news(ask, told[0][1], [news for _, news in told[1:]]):
                return
            for one, news in told:
                self.mark_told(one, news, is_posted=True)
            self._poster.post_files_of(chat, [news for _, news in told])

    def _wake(self, chat: str) -> None:
        with self._lock:
            about = frozenset((ask.task_id, self._follower.news(ask).key) for ask in self._due(chat))
            wakes = self._wakes.setdefault(chat, _Wakes())
            if wakes.about.isdisjoint(about):
                wakes.count, wakes.next_due = 0, 0.0
            if not about or (about <= wakes.about and time.monotonic() < wakes.next_due):
                return
            count, pause = wakes.count, (*RETRY_PAUSES[wakes.count :], math.inf)[0]
            wakes.count, wakes.next_due, wakes.about = wakes.count + 1, time.monotonic() + pause, about
        if not self._host.wake(chat, NOTICE):  # no turn began, so it does not count; but Hermes logs each refusal
            wakes.count, wakes.next_due = count, time.monotonic() + RETRY_PAUSES[0]

    def _due(self, chat: str) -> list[ChatAsk]:
        return [one for ask, steps in self._groups(chat) for one in (*steps, ask)]

    def _groups(self, chat: str) -> list[tuple[ChatAsk, list[ChatAsk]]]:
        news = {ask: self._follower.news(ask) for ask in self._asks.all() if ask.chat == chat}
        return list(grouped(list(filter(self._follower.has_news, news)), news))
