"""The commands with which a person approves or denies a request, in the chat that asked. No model is involved.

A command with no code shows the request in the bridge's own words, and a code for it. No model sees that reply, so
whoever gives the code has been shown the true request, and the code decides no other.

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
from hermes_codex.core.news import News
from hermes_codex.plugin.asks import Asks
from hermes_codex.plugin.follower import Follower
from hermes_codex.plugin.host import Host, Speaker

APPROVE, DENY = "codexok", "codexno"  # one word each: Telegram allows no hyphen, and Hermes rewrites an underscore
_HOW_TO_DECIDE = (
    f"Tell the person what is asked, and that they can send /{APPROVE} in this chat to see it and decide. You cannot "
    "approve it. If that command reaches you as a message, it came during your turn and did nothing: ask them to send "
    "it again."
)
_WRONG_CODE = "That is not a code from this chat, so nothing was decided.\n"
_NOT_A_PERSON = "Only a person can decide a request: in the chat that asked, on the dashboard, or with `approve ID`."
# The first character of what would end a code block, or what Hermes cuts out of a message even inside one.
_MARKUP = re.compile(r"`(?=``)|!(?=\[[^\]]*\]\()|<(?=img)|\[(?=\[\w+\]\])|(?<=MEDIA):", re.IGNORECASE)
_RUN_TOGETHER = re.compile(rf"/(?:{APPROVE}|{DENY})(?=\d{{6}}\b)")


def restore_space(event: Any, **_: object) -> dict[str, str] | None:
    """A `pre_gateway_dispatch` hook. Hermes turns Telegram's "/codexok@bot 123456" into "/codexok123456"."""
    found = _RUN_TOGETHER.match(event.text or "")
    return {"action": "rewrite", "text": f"{found[0]} {event.text[found.end() :]}"} if found else None


def with_how_to_decide(text: str, news: News) -> str:
    """A text for the model, and if the task waits for approval, what to tell the person."""
    return f"{text}\n{_HOW_TO_DECIDE}" if news.request else text


class Approvals:
    def __init__(self, host: Host, asks: Asks, follower: Follower, bridge: BridgeClient) -> None:
        self._host, self._asks, self._follower, self._bridge = host, asks, follower, bridge
        self._codes: dict[str, tuple[str, str, str]] = {}  # each stands for a chat, a task and a request

    async def approve(self, words: str) -> str:
        return await asyncio.to_thread(self._run, self._host.speaker(), "approve", words)

    async def deny(self, words: str) -> str:
        return await asyncio.to_thread(self._run, self._host.speaker(), "deny", words)

    def _run(self, speaker: Speaker | None, decision: str, words: str) -> str:
        if speaker is None:
            return _NOT_A_PERSON
        code, *reason = words.split(maxsplit=1) or [""]
        chat, task_id, request = self._codes.get(code, ("", "", ""))
        if chat != speaker.chat:
            return (_WRONG_CODE if code else "") + self._show(speaker.chat)
        body = {"decision": decision, "request": request, "reason": "".join(reason), "by": speaker.name}
        try:
            with permit_for(self._bridge.state, task_id, request) as permit:
                return _verbatim(self._bridge.post("tasks", task_id, "decision", **body, permit=permit)["message"])
        except BridgeError as error:
            return f"{error}\nSend /{APPROVE} to see what is waiting."

    def _show(self, chat: str) -> str:
        """The oldest request that is open in a chat, and how to decide it."""
        mine = ((ask, self._follower.news(ask)) for ask in self._asks.all() if ask.chat == chat)
        if not (waiting := [(ask, news) for ask, news in mine if news.request]):
            return "No task from this chat is waiting for approval."
        ask, news = waiting[0]
        code = self._new_code()
        self._codes[code] = (chat, ask.task_id, news.request)
        more = f"\nAfter this one, {count(len(waiting) - 1, 'other')} to decide." * (len(waiting) > 1)
        how = f"To approve it once: `/{APPROVE} {code}`\nTo deny it: `/{DENY} {code} REASON`"
        return f"{_verbatim(news.request_text)}\n{how}{more}"

    def _new_code(self) -> str:
        while (code := f"{secrets.randbelow(10**6):06}") in self._codes:
            pass
        return code


def _verbatim(text: str) -> str:
    """The text in a code block, where Hermes neither formats it nor sends a file that it names."""
    return "```\n" + _MARKUP.sub(lambda found: f"<U+{ord(found[0]):04X}>", text) + "\n```"
