"""The commands with which a person approves or denies a request, in the chat that asked. No model is involved.

A request is posted in the bridge's own words, with a code, and a command with no code shows it again. No model sees
either, so whoever gives the code has been shown the true request, and the code decides no other.

A chat takes no passphrase: Hermes stores a command that comes during a turn, and a bot's token opens the history.
Where the token proves nothing, the plugin vouches for the person with a permit.
"""

from __future__ import annotations

import asyncio
import re
import secrets
from typing import Any

from hermes_codex.access.permits import permit_for
from hermes_codex.base.errors import BridgeError
from hermes_codex.base.text import count
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.core.chat_commands import APPROVE, DENY, for_a_chat
from hermes_codex.core.news import News
from hermes_codex.plugin.asks import Asks
from hermes_codex.plugin.follower import Follower
from hermes_codex.plugin.host import Host, Speaker
from hermes_codex.plugin.markup import fenced, fenced_exactly

_HOW_TO_DECIDE = (
    f"Tell the person what is asked, and that they can send /{APPROVE} in this chat to see it and decide. You cannot "
    "approve it. If that command reaches you as a message, it came during your turn and did nothing: ask them to send "
    "it again."
)
_WRONG_CODE = "That is not a code from this chat, so nothing was decided.\n"
_NONE_WAITING = "No task from this chat is waiting for approval."
_NOT_A_PERSON = "Only a person can decide a request: in the chat that asked, on the dashboard, or with `approve ID`."
_CODE = re.compile(rf"(?<={APPROVE} )\d{{6}}|(?<={DENY} )\d{{6}}")


def hide_quoted_codes(event: Any, **_: object) -> None:
    """Take the codes out of earlier posts that Hermes will quote to its model, as a `pre_gateway_dispatch` hook."""
    for name in ("reply_to_text", "channel_context"):
        if isinstance(quoted := getattr(event, name, None), str):
            setattr(event, name, _CODE.sub("CODE", quoted))


def with_how_to_decide(text: str, news: News) -> str:
    """Return a text for the model, and if the task waits for approval, what to tell the person."""
    return f"{text}\n{_HOW_TO_DECIDE}" if news.request else text


class Approvals:
    """The codes that chats have been shown, and the commands that take them."""

    def __init__(self, host: Host, asks: Asks, follower: Follower, bridge: BridgeClient) -> None:
        self._host, self._asks, self._follower, self._bridge = host, asks, follower, bridge
        self._codes: dict[str, tuple[str, str, str]] = {}  # each stands for a chat, a task and a request

    async def approve(self, words: str) -> str:
        return await asyncio.to_thread(self.decide, self._host.speaker(), "approve", words)

    async def deny(self, words: str) -> str:
        return await asyncio.to_thread(self.decide, self._host.speaker(), "deny", words)

    def with_code(self, chat: str, task_id: str, news: News) -> str:
        """Return a request for a person to read, and the commands that decide it in this chat."""
        code = self._new_code()
        self._codes[code] = (chat, task_id, news.request)
        how = f"To approve it once: `/{APPROVE} {code}`\nTo deny it: `/{DENY} {code} REASON`"
        return f"{fenced_exactly(news.opening)}\n{how}\n{news.closing}"

    def decide(self, speaker: Speaker | None, decision: str, words: str) -> str:
        """Approve or deny the request whose code opens `words`, and return the reply."""
        if speaker is None:
            return _NOT_A_PERSON
        code, *reason = words.split(maxsplit=1) or [""]
        chat, task_id, request = self._codes.get(code, ("", "", ""))
        if chat not in speaker.chats:
            return (_WRONG_CODE if code else "") + (self.open_request(speaker) or _NONE_WAITING)
        body = {"decision": decision, "request": request, "reason": "".join(reason), "by": speaker.name}
        try:
            with permit_for(self._bridge.state, task_id, request) as permit:
                return fenced_exactly(self._bridge.post("tasks", task_id, "decision", **body, permit=permit)["message"])
        except BridgeError as error:
            return f"{fenced(for_a_chat(str(error)))}\nSend /{APPROVE} to see what is waiting."

    def open_request(self, speaker: Speaker) -> str:
        """Return the oldest request that is open in a chat, and how to decide it, or "" if there is none."""
        mine = ((ask, self._follower.news(ask)) for ask in self._asks.all() if ask.chat in speaker.chats)
        if not (waiting := [(ask, news) for ask, news in mine if news.request]):
            return ""
        ask, news = waiting[0]
        more = f"\nAfter this one, {count(len(waiting) - 1, 'other')} to decide." if len(waiting) > 1 else ""
        return self.with_code(speaker.chat, ask.task_id, news) + more

    def _new_code(self) -> str:
        while (code := f"{secrets.randbelow(10**6):06}") in self._codes:
            pass
        return code
