"""Wraps a chat's calls to the bridge, to learn which task is whose, and to tell the model that it need not wait."""

from __future__ import annotations

import contextlib
import os
import re
import time
import uuid
from collections.abc import Callable

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.files import Json
from hermes_codex.base.loose import text_at
from hermes_codex.core import briefing
from hermes_codex.core.news import END, fingerprint
from hermes_codex.core.teaching import A2A_CALL, ASK_CODEX
from hermes_codex.core.verbs import VerbCall, Waits, read_verb
from hermes_codex.mcp import wording
from hermes_codex.mcp.codex_catalog import LONGEST_WAIT_MS
from hermes_codex.plugin.approvals import with_how_to_decide
from hermes_codex.plugin.asks import Ask, Asks
from hermes_codex.plugin.follower import Follower
from hermes_codex.plugin.host import Host
from hermes_codex.plugin.names import NAME, PEER_NAME
from hermes_codex.plugin.teller import Teller

PROMISE = (
    "This chat will be told when the task ends. Do not wait for it, poll or send it again: tell the person that it is "
    "under way, and end your turn."
)
_MAYBE = (
    "If the bridge had accepted the task, this chat will be told when it ends. To try again without running it twice, "
    'send the same message with the context_id "{}".'
)
_AFTER_THE_REQUEST = "This chat will be told when the task ends or asks again, so do not wait for it."
_ABANDONED = "This call was interrupted. This chat will be told its result in a later turn."
_ASK_TOOL, _WAIT_TOOL = f"mcp__{NAME}__{ASK_CODEX}", f"mcp__{NAME}__wait_for_codex"
_TO_SEND = 900.0  # seconds for a call to reach the bridge; Hermes may first ask the person to approve it
_STRAGGLER = 60.0  # how long after a broken call its task may still appear
_GLANCE = 0.05  # Hermes signals an interruption only by a flag
_STATE = re.compile(r"\[[^\n]* · ([\w-]+)\]\n")
_TASK_ID = re.compile(r"\(task_id: ([0-9a-f-]{36});")
_ASKING = "[input_required] "
Proceed = Callable[[Json], object]


class Calls:
    def __init__(self, host: Host, asks: Asks, follower: Follower, teller: Teller) -> None:
        self._host, self._asks, self._follower, self._teller = host, asks, follower, teller

    def wrap(self, tool_name: str, args: Json, next_call: Proceed, **_: object) -> object:
        """Hermes's `tool_execution` middleware. Any call but a chat's to the bridge goes through untouched."""
        is_a2a = tool_name == A2A_CALL and _first(args, "agent", "agent_name", "name") == PEER_NAME
        is_mcp = tool_name in (_ASK_TOOL, _WAIT_TOOL) and "thread_id" not in args
        if not ((is_a2a or is_mcp) and (chat := self._host.chat())):
            return next_call(args)
        with self._teller.during_call(chat):
            return self._a2a(chat, args, next_call) if is_a2a else self._mcp(chat, tool_name, args, next_call)

    def _a2a(self, chat: str, args: Json, proceed: Proceed) -> object:
        """Make an `a2a_call`, and follow its task. The reply names no task, so it is found by its context."""
        context_id = _first(args, "context_id", "contextId") or f"ctx-{os.urandom(8).hex()}"
        owed = [ask for ask in self._asks.all() if (ask.chat, ask.context_id) == (chat, context_id)]
        text = _first(args, "message", "text", "task")
        ask = self._begin(chat, context_id, text, sent := _verb_in(text))
        reply = proceed(args | {"context_id": context_id})
        if not isinstance(reply, str):
            return reply
        state = found[1] if (found := _STATE.match(reply)) else ""
        if reply.startswith("Error: call to"):
            self._leave(ask)
            return f"{reply}\n{_MAYBE.format(context_id)}" if ask.sent else reply
        if state in ("working", "submitted", "input-required"):
            followed = self._follow_newest(ask)
            return self._promise(followed, reply, briefing.HOW_TO_COLLECT.format(context=context_id))
        if state and self._host.is_interrupted() and self._put_back([ask, *owed]):
            return _ABANDONED
        if state and not self._host.is_interrupted():
            self._note_own_cancel(chat, sent)
        self._follower.forget(ask)
        return reply

    def _note_own_cancel(self, chat: str, sent: VerbCall | None) -> None:
        """Count the reply to a chat's `/cancel ID` as telling it. On another context, the bridge does not."""
        prefix = sent.argument.lower() if sent and sent.verb.waits is Waits.FOR_END else ""
        for ask in self._asks.all() if prefix else ():
            if ask.chat == chat and ask.task_id.startswith(prefix):
                self._follower.inbox(ask).take(ask.task_id)

    def _mcp(self, chat: str, tool: str, args: Json, proceed: Proceed) -> object:
        """Call an MCP tool with no wait, and wait here instead.

        The server would go on waiting after Hermes has given up the call, and collect an answer that nobody reads.
        """
        wait, text = "wait_ms" if tool == _ASK_TOOL else "timeout_ms", text_at(args, "text")
        milliseconds, sent = args.get(wait, LONGEST_WAIT_MS), _verb_in(text)
        if type(milliseconds) is not int or milliseconds < 0:
            return proceed(args)  # for the server to refuse
        may_wait = not sent or (sent.verb.waits is Waits.FOR_NEWS and not sent.verb.is_for_a_run)
        seconds = min(milliseconds, LONGEST_WAIT_MS) / 1000 if may_wait else 0
        deadline, context_id = time.monotonic() + seconds, text_at(args, "context_id") or str(uuid.uuid4())
        ask = self._begin(chat, wording.bridge_context(context_id), text, sent)
        reply = proceed(args | {wait: 0} | ({"context_id": context_id} if ask.sent and not sent else {}))
        if not (isinstance(reply, str) and (task_id := _unfinished_task_in(reply))):
            self._leave(ask)
            return reply
        if _ASKING in reply:  # the turn must end, or the person's command would not be run
            seconds = deadline = 0
        if followed := self._follow(ask, task_id):
            self._wait(followed, deadline)
            if self._host.is_interrupted():
                return _ABANDONED
        if seconds:
            left = 0 if followed else max(round((deadline - time.monotonic()) * 1000), 0)
            latest = self._host.call_tool(_WAIT_TOOL, {"task_id": task_id, "timeout_ms": left})
            reply = latest if task_id in latest else reply  # the user may have turned that tool off
        is_owed = followed and self._follower.inbox(followed).holds(task_id)
        return self._promise(followed if is_owed else None, reply, wording.HOW_TO_COLLECT)

    def _promise(self, followed: Ask | None, reply: str, advice: str) -> str:
        """The reply about an unfinished task, with PROMISE for the bridge's `advice` if the chat will be told."""
        if not followed:
            return reply
        news = self._follower.news(followed)
        # A pause or a request that the reply itself shows is not told again.
        if news.key not in ("", END, *followed.told) and news.mention in reply and not self._host.is_interrupted():
            self._teller.mark_told(followed, news)
        if advice in reply:
            return reply.replace(advice, PROMISE)
        return f"{with_how_to_decide(reply, news)}\n{_AFTER_THE_REQUEST}" if news.key not in ("", END) else reply

    def _wait(self, ask: Ask, deadline: float) -> None:
        """Until the task ends or pauses, or Hermes gives up the call."""
        while time.monotonic() < deadline and not self._host.is_interrupted():
            if self._follower.news(ask).key not in ("", *ask.told):
                return
            time.sleep(_GLANCE)

    def _begin(self, chat: str, context_id: str, text: str, sent: VerbCall | None) -> Ask:
        now, prompt = time.time(), text if sent is None else sent.argument if sent.verb.carries_prompt else ""
        return self._asks.add(Ask(chat, context_id, now, now + _TO_SEND, fingerprint(prompt)))

    def _leave(self, ask: Ask) -> None:
        """Keep an ask for a while, in case its call did make a task."""
        ask.until = time.time() + _STRAGGLER * bool(ask.sent)
        self._asks.save(ask)

    def _follow_newest(self, ask: Ask) -> Ask | None:
        """Follow the task that an A2A call made, or else the one that it asked about. None if its chat is not told."""
        try:
            latest = self._follower.identify(ask.context_id)
        except BridgeError:  # it says "working" as it stops
            self._leave(ask)
            return ask if ask.sent else None
        return self._follow(ask, ask.task_id or (latest[-1] if latest else ""))

    def _follow(self, ask: Ask, task_id: str) -> Ask | None:
        """The ask by which this one's chat is told of a task. None if another chat asked first, or none is owed it."""
        first = self._asks.for_task(task_id) if task_id else None
        if task_id and not first:
            try:
                self._follower.attach(first := ask, task_id)
            except BridgeError:
                self._leave(ask)
                return None
        if first is not ask:
            self._follower.forget(ask)
        return first if first and first.chat == ask.chat and self._follower.inbox(first).holds(task_id) else None

    def _put_back(self, asks: list[Ask]) -> bool:
        """Return to their inbox the results in a reply that Hermes no longer waits for. True if there were any."""
        with contextlib.suppress(BridgeError):
            self._follower.identify(asks[0].context_id)
            taken = [ask for ask in asks if ask.task_id and not self._follower.inbox(ask).holds(ask.task_id)]
            for ask in taken:
                self._follower.inbox(ask).add(ask.task_id)
            return bool(taken)
        return False


def _verb_in(text: str) -> VerbCall | None:
    return sent if (sent := read_verb(text)) and not sent.verb.is_task else None


def _unfinished_task_in(reply: str) -> str:
    """The id of the task that an MCP reply says is unfinished, or "". An answer comes before the bridge's words."""
    is_unfinished = wording.HOW_TO_COLLECT in reply or _ASKING in reply
    return str(["", *_TASK_ID.findall(reply)][-1]) if is_unfinished else ""


def _first(args: Json, *names: str) -> str:
    """An argument of `a2a_call`, which takes each under several names."""
    return str(next(filter(None, map(args.get, names)), "")).strip()
