"""Learns from the bridge which task each ask made, and what news there is of it. One connection serves them all."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.files import parse_line
from hermes_codex.base.state_dir import StateDir
from hermes_codex.clients.bridge.client import TIMEOUT, BridgeClient, Refused
from hermes_codex.clients.http import open_request
from hermes_codex.core import records
from hermes_codex.core.news import END, News
from hermes_codex.plugin.asks import Asks, ChatAsk
from hermes_codex.store.inbox import GONE_FOR, Box


class Follower:
    """The latest news of each ask's task. A method that asks the bridge raises BridgeError if it cannot."""

    def __init__(self, state: StateDir, asks: Asks) -> None:
        self._state, self._asks = state, asks
        self._bridge = BridgeClient(state)
        self._asking = threading.RLock()  # so that an older answer never replaces a newer one
        self._news: dict[str, News] = {}  # by task; the only place where the plugin holds an answer

    def news(self, ask: ChatAsk) -> News:
        return self._news.get(ask.task_id, News())

    def inbox(self, ask: ChatAsk) -> Box:
        return Box(self._state, ask.inbox)

    def has_news(self, ask: ChatAsk) -> bool:
        """Return True if there is something that the chat has not had."""
        key = self.news(ask).key
        return self.inbox(ask).holds(ask.task_id) if key == END else key not in ("", *ask.told)

    def forget(self, ask: ChatAsk) -> None:
        self._asks.drop(ask)
        self._news.pop(ask.task_id, None)

    def attach(self, ask: ChatAsk, task_id: str, known: News | None = None) -> None:
        """Make this the task of an ask. `known` stands in for its news if the bridge has gone meanwhile."""
        with self._asking:
            try:
                news = self.fetch(task_id)
            except BridgeError:
                if not known:
                    raise
                news = known
            self._news[task_id] = news
            ask.task_id, ask.inbox, ask.context_id = task_id, news.inbox or task_id, news.context or ask.context_id
            self._asks.save(ask)

    def tidy(self, ask: ChatAsk) -> None:
        """Find the task of an ask whose call is over, and forget the ask once nothing can come of it."""
        now = time.time()
        if not ask.task_id:
            self._identify(ask)
        if not ask.task_id:
            if now > ask.until:
                self.forget(ask)
            return
        is_collected = not self.inbox(ask).holds(ask.task_id)
        if is_collected or ask.task_id not in self._news:  # a restored ask may have come after `listen` began
            self._refresh(ask.task_id)
        if is_collected or now - ask.since > GONE_FOR:
            self.finish(ask, self.news(ask))

    def finish(self, ask: ChatAsk, end: News, *, is_posted: bool = False) -> None:
        """Count an ask's result as told, and follow the task that a late correction to it became."""
        if end.followed_by:
            self._pass_on(ask, end.followed_by)
        self.inbox(ask).take(ask.task_id)
        if not is_posted:
            self.forget(ask)
            return
        ask.is_over = ask.is_unseen = True
        self._asks.save(ask)
        self._news.pop(ask.task_id, None)

    def listen(self) -> Iterator[None]:
        """Keep the news up to date while the bridge is there. Yields after each change, and twice a second."""
        address = self._bridge.address()
        url, headers = f"{address['url']}/chat/changes", {"Authorization": f"Bearer {address['key']}"}
        with contextlib.closing(open_request("GET", url, None, headers, timeout=TIMEOUT, each_read=True)) as reply:
            if reply.status != 200:
                raise Refused(f"The bridge answered with HTTP {reply.status}. If it is an older one, restart it.")
            rest = b""
            for piece in reply.pieces():
                *lines, rest = (rest + piece).split(b"\n")
                for frame in (parse_line(line.removeprefix(b"data: ")) for line in lines):
                    if frame is not None:
                        self._refresh(frame.get("id"))
                yield

    def _pass_on(self, ask: ChatAsk, task_id: str) -> None:
        """Have an ask's chat told of one more task in the same inbox, unless some chat is already."""
        with self._asking, contextlib.suppress(BridgeError):  # its news is fetched when the bridge is back
            if not self._asks.for_task(task_id):
                successor = ChatAsk(ask.chat, ask.context_id, time.time(), 0, task_id=task_id, inbox=ask.inbox)
                self.attach(self._asks.add(successor), task_id)

    def _refresh(self, task_id: str | None) -> None:
        """Fetch the news of one task if it is ours, or with None of all."""
        with self._asking:
            for ask in self._asks.all():
                if ask.task_id and task_id in (None, ask.task_id):
                    self._news[ask.task_id] = self.fetch(ask.task_id)

    def latest(self, task_id: str) -> News:
        """Fetch a task's news, and keep it if the task is an ask's, so that `news` is never behind what was shown."""
        with self._asking:
            news = self.fetch(task_id)
            if self._asks.for_task(task_id):
                self._news[task_id] = news
            return news

    def fetch(self, task_id: str) -> News:
        return records.load(News, self._bridge.get("chat", "news", task_id))

    def _identify(self, ask: ChatAsk) -> None:
        """Look for the task of an ask whose call got no reply."""
        call = {"context_id": ask.context_id, "message_id": ask.message_id, "since": ask.since, "until": ask.until}
        made = self._bridge.post("chat", "find", **call)["made"]
        if task_id := next((one for one in made if not self._asks.for_task(one)), ""):
            self.attach(ask, task_id)
