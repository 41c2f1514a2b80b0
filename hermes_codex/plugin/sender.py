"""Takes a chat's messages to the bridge, follows the tasks that they make, and says what came of each."""

from __future__ import annotations

import contextlib
import os
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.files import Json, key_for
from hermes_codex.clients.bridge.client import BridgeClient, Missing
from hermes_codex.clients.http import NoAnswer
from hermes_codex.core import records
from hermes_codex.core.chat_commands import first_word, words_of_command
from hermes_codex.core.news import END, ChatReply, News
from hermes_codex.core.verbs import read_verb
from hermes_codex.plugin.approvals import with_how_to_decide
from hermes_codex.plugin.asks import Asks, ChatAsk
from hermes_codex.plugin.follower import Follower
from hermes_codex.plugin.host import Host, place_of
from hermes_codex.plugin.poster import Poster
from hermes_codex.plugin.teller import Teller
from hermes_codex.plugin.turns import ChatTurn
from hermes_codex.store.inbox import Box

PROMISE = (
    "This chat will be told when the task ends. Do not wait for it, poll or send it again: tell the person that it is "
    "under way, and end your turn."
)
SHOWN = "The person is shown this word for word, so do not repeat it. Add only what they still need."
SHORT_WAIT = 3.0  # seconds for which a chat that can be told later waits for an answer
_HOW_TO_COLLECT = 'This chat will not be told when it ends. Do not send it again: send the message /wait on "{}".'
_REPEAT = "This repeats an earlier message, so it was not run again."
_MAYBE = "The bridge may have accepted it. If so, this chat is told of it. The same call again does not run it twice."
_OLD_BRIDGE = "The bridge is older than this plugin. Run `hermes-codex-bridge stop`, and then `start`."
_NOT_SENT = (
    "The messages for {} were not sent, since this one failed. Correct it, and send it again with those. Do not send "
    "again any that came before it."
)
_ABANDONED = "This call was interrupted. This chat will be told its result in a later turn."
_TO_ARRIVE = 900.0  # seconds within which a message that was sent makes its task, if it makes one
_GLANCE = 0.1  # Hermes signals an interruption only by a flag


@dataclass(frozen=True)
class ChatMessage:
    """One message for the bridge, as a model or a person wrote it."""

    text: str
    context_id: str = ""
    options: Json = field(default_factory=dict)

    @property
    def is_verb(self) -> bool:
        return words_of_command(self.text) is not None or read_verb(self.text) is not None


class Sender:
    """The one way from a chat to the bridge, for `codex_send`, `a2a_call`, `ask_codex` and `/codex`."""

    def __init__(
        self, host: Host, bridge: BridgeClient, asks: Asks, follower: Follower, teller: Teller, poster: Poster
    ) -> None:
        self._host, self._bridge, self._asks = host, bridge, asks
        self._follower, self._teller, self._poster = follower, teller, poster

    def for_model(self, messages: Sequence[ChatMessage], turn: ChatTurn) -> str:
        """Send a tool call's messages in order, wait a while for their answers, and return what the model reads."""
        chat, replies = self._teller.chat(), list[ChatReply]()
        deadline = time.monotonic() + (SHORT_WAIT if chat else self._host.longest_call())
        with self._teller.during_call(chat):
            for message in messages:
                replies.append(self._from_model(chat, message, turn))
                if replies[-1].is_refused:  # what follows may build on it
                    break
            replies = [self._awaited(reply, deadline) for reply in replies]
            if chat and self._host.is_interrupted():
                return _ABANDONED
            reports = [self._report(chat, reply) for reply in replies]
        left = ", ".join(f'"{one.context_id}"' for one in messages[len(replies) :])
        return "\n\n".join([*reports, *([_NOT_SENT.format(left)] if left else [])])

    def deliver(self, chat: str, message: ChatMessage, message_id: str = "") -> ChatReply:
        """Send one message, and have its task told in `chat`, unless that is "". It never raises BridgeError."""
        now, message_id = time.time(), message_id or uuid.uuid4().hex
        ask = ChatAsk(chat, message.context_id, now, now + _TO_ARRIVE, message_id)
        if chat:
            self._asks.add(ask)
        sent = {"messageId": message_id, "contextId": message.context_id, "parts": [{"text": message.text}]}
        try:
            reply = records.load(ChatReply, self._bridge.send_from_chat(sent | {"metadata": message.options}))
        except NoAnswer as error:  # the ask stays, and finds its task if there is one
            return ChatReply(message.context_id, f"{error} {_MAYBE}" if chat else str(error), is_refused=True)
        except BridgeError as error:
            words = _OLD_BRIDGE if isinstance(error, Missing) else str(error)
            reply = ChatReply(message.context_id, words, is_refused=True)
        if chat and reply.news and not self._asks.for_task(reply.task_id) and self._inbox(reply).holds(reply.task_id):
            self._follower.attach(ask, reply.task_id, reply.news)
        else:
            self._asks.drop(ask)
        return reply

    def count_as_told(self, chat: str, reply: ChatReply, *, is_posted: bool = False) -> None:
        """Note that a chat has had the news in a reply. An end counts as told whichever chat collects it."""
        ask, news = self._asks.for_task(reply.task_id), reply.news or News()
        if ask and news.key and (ask.chat == chat or news.key == END):
            self._teller.mark_told(ask, news, is_posted=is_posted)
        elif news.key == END:
            self._inbox(reply).take(reply.task_id)

    def _from_model(self, chat: str, message: ChatMessage, turn: ChatTurn) -> ChatReply:
        if _repeats_a_command(message, turn):
            return ChatReply(words="That command has been carried out already, and the person has its reply.")
        # A task, or a correction, that one turn sends twice is one. Any other verb is meant anew.
        call = read_verb(message.text)
        is_once = not message.is_verb or (call and call.verb.carries_prompt)
        message_id = key_for(turn.id, message.context_id, message.text) if is_once else ""
        options = message.options | {"sender": "Hermes"}
        if not message.is_verb:
            message = replace(message, context_id=message.context_id or f"job-{message_id[:6]}")
            files = (path for path in turn.files if f"/attach {path}" not in message.text)
            try:
                options["uploads"] = [self._bridge.upload(path, key_for(message_id, os.fspath(path))) for path in files]
            except (BridgeError, OSError) as error:
                return ChatReply(message.context_id, f"The person's file was not taken: {error}", is_refused=True)
        return self.deliver(chat, replace(message, options=options), message_id)

    def _awaited(self, reply: ChatReply, deadline: float) -> ChatReply:
        """Return the reply with its task's next news, if that comes before the deadline or an interruption."""
        news, known = reply.news, reply.news.key if reply.news and not reply.news.request else ""
        with contextlib.suppress(BridgeError):
            while reply.is_awaited and news and news.key != END and news.key in ("", known) and not news.is_held:
                news = self._follower.latest(reply.task_id)
                if time.monotonic() >= deadline or self._host.is_interrupted() or news.key not in ("", known):
                    break
                time.sleep(_GLANCE)
        return replace(reply, news=news)

    def _report(self, chat: str, reply: ChatReply) -> str:
        if not (news := reply.news):
            words = self._poster.hand_over(chat, reply)
            return f'## The message for "{reply.context}" failed\n{words}' if reply.is_refused else words
        ask = self._asks.for_task(reply.task_id)
        is_owed = bool(ask and ask.chat == chat)
        is_posted = is_owed and not reply.is_cancel and (self._poster.serves(chat) or bool(place_of(chat)))
        if not (is_posted or self._host.is_interrupted()):
            self.count_as_told(chat, reply)
        lines = [with_how_to_decide(news.text, news) if is_owed and not is_posted else news.text]
        lines += [SHOWN] if is_posted and news.key else []
        lines += [_REPEAT] if reply.is_repeat else []
        lines += [] if news.key == END else [PROMISE if is_owed else _HOW_TO_COLLECT.format(news.context)]
        return "\n".join(lines)

    def _inbox(self, reply: ChatReply) -> Box:
        return Box(self._bridge.state, (reply.news or News()).inbox or reply.task_id)


def _repeats_a_command(message: ChatMessage, turn: ChatTurn) -> bool:
    """Return True if the model passes on a `/codex` that has been carried out, however it spells that."""
    call, words = read_verb(message.text), words_of_command(message.text)
    if words is None:
        verb, named = call.verb.name if call else "", message.context_id
    else:
        verb, rest = first_word(words)
        named = first_word(rest)[0]
    return words in turn.commands or any(
        verb and verb.lower() == first_word(done)[0].lower() and named in (context, "")
        for done, context in turn.commands.items()
    )
