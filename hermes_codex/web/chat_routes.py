"""The routes of the plugin in Hermes. None collects a result: the plugin itself takes that out of its inbox."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Generator

from hermes_codex.a2a.reading import message, name_field
from hermes_codex.base.errors import InvalidParams, NotFound
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.chat import answer_chat
from hermes_codex.core import records
from hermes_codex.core.news import END, news_key, news_of, news_of_a_lost_task
from hermes_codex.core.task import OPERATOR, Task, conversation_key
from hermes_codex.core.teaching import CALLS, teaching
from hermes_codex.web.http.messages import Request, Response, event_frame, json_response

HEARTBEAT = 0.5  # the plugin does its own chores at each


class ChatRoutes:
    """Serves `/chat/…`."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    def changes(self) -> Generator[bytes, None, None]:
        """Yield an empty frame, and then the id of each task whose news changes. It ends if it falls behind."""
        ledger = self._bridge.ledger
        subscription, unfinished = ledger.watch()
        keys = {task.id: news_key(task, time.time()) for task in unfinished}

        def frames(task_id: str, task: Task | None) -> list[bytes]:
            key, before = news_key(task, time.time()) if task else END, keys.pop(task_id, "")
            keys.update({} if key == END else {task_id: key})
            return [event_frame({"id": task_id})] if key != before else []

        with contextlib.closing(subscription):
            yield event_frame({})
            due = time.monotonic() + HEARTBEAT
            while not subscription.dropped:
                if change := subscription.next(max(due - time.monotonic(), 0)):
                    yield from frames(change.task_id, change.task)
                if time.monotonic() >= due:
                    due = time.monotonic() + HEARTBEAT
                    for task in ledger.running():  # a silence is no change, so nothing announces it
                        yield from frames(task.id, task)
                    yield b":\n\n"

    def send(self, request: Request) -> Response:
        return json_response(records.dump(answer_chat(self._bridge.service, message(request.json()))))

    def news(self, request: Request, task_id: str) -> Response:
        ledger = self._bridge.ledger
        try:
            news = news_of(ledger.get(task_id), time.time())
        except NotFound as error:
            news = news_of_a_lost_task(task_id, str(error))
        if news.followed_by and ledger.is_live(task_id):
            ledger.file_finished()  # which makes that task: the plugin gives up on one that it does not find
        return json_response(vars(news))

    def find(self, request: Request) -> Response:
        """List a context's latest tasks, oldest first: all of them, and those that a given call may have made."""
        body = request.json()
        message_id, since, until = name_field(body, "message_id"), body.get("since"), body.get("until")
        if not (isinstance(since, (int, float)) and isinstance(until, (int, float))):
            raise InvalidParams('Give "since" and "until", in seconds since 1970.')
        tasks = self._latest_tasks(name_field(body, "context_id"))
        made = [task.id for task in tasks if since <= task.created <= until and message_id in ("", task.message_id)]
        return json_response({"all": [task.id for task in tasks], "made": made})

    def _latest_tasks(self, context_id: str) -> list[Task]:
        ledger, task_ids = self._bridge.ledger, set[str]()
        for generation in self._bridge.contexts.latest_generations(OPERATOR, context_id):
            key = conversation_key(OPERATOR, generation)
            task_ids.update(task.id for task in ledger.unfinished(key))  # first, or one that ends now would be missed
            task_ids.update(ledger.conversation(OPERATOR, generation).recent, ledger.inboxes.named(key).task_ids())
        return sorted(ledger.find(task_ids), key=lambda task: task.created)

    def teaching(self, request: Request) -> Response:
        if (tool := request.query.get("tool", "")) not in CALLS:
            raise InvalidParams(f'"tool" must be one of: {", ".join(CALLS)}.')
        return json_response({"text": teaching(tool, self._bridge.settings.policy)})
