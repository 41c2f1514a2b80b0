"""The chat command `/codex`, which has no model behind it."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hermes_codex.base.files import Json
from hermes_codex.core.chat_commands import APPROVE, COMMAND, DENY, first_word, words_of_command
from hermes_codex.core.message import PERSON
from hermes_codex.core.news import END, ChatReply, News
from hermes_codex.core.verbs import VERBS
from hermes_codex.plugin.approvals import Approvals
from hermes_codex.plugin.host import Host, Speaker
from hermes_codex.plugin.markup import fenced
from hermes_codex.plugin.offers import without_option_lines
from hermes_codex.plugin.poster import Poster
from hermes_codex.plugin.sender import ChatMessage, Sender
from hermes_codex.plugin.teller import Teller
from hermes_codex.plugin.turns import ChatTurn

_NOT_A_PERSON = f"Only a person can use /{COMMAND}."
_DONE = "[From hermes-codex-bridge: that command has been carried out, so do not send it. {}]"
_POSTED = "The person has its reply. Reply only NO_REPLY, unless you have earlier work to finish."
_NOT_NOW = "It came while Hermes was busy, so nothing was decided. Send it again now."
_RUN_TOGETHER = re.compile(
    rf"/(?:(?:{APPROVE}|{DENY})(?=\d{{6}}\b)|{COMMAND}(?=(?:{'|'.join(VERBS)})\b))", re.IGNORECASE
)
_DECIDING = re.compile(rf"/(?:{APPROVE}|{DENY})")
_SENDERS_NAME = re.compile(r"\A\[[^\]\n]*\] ")  # which Hermes puts before a message in a shared chat
# What Hermes puts before a message that breaks into a turn, and between two of them.
_BETWEEN_MESSAGES = re.compile(r"(?ms)^Gateway message origin\b.*?\n\n|^\[Additional user correction\]\n")
_BEFORE_A_COMMAND = re.compile(rf"\n(?=/{COMMAND})")


def restore_space(event: Any, **_: object) -> dict[str, str] | None:
    """Mend a command, as a `pre_gateway_dispatch` hook: Hermes turns Telegram's "/codex@bot keep" into "/codexkeep"."""
    found = _RUN_TOGETHER.match(event.text or "")
    return {"action": "rewrite", "text": f"{found[0]} {event.text[found.end() :]}"} if found else None


class ChatCommand:
    """Carries out `/codex VERB [CONTEXT] …`."""

    def __init__(self, host: Host, sender: Sender, teller: Teller, poster: Poster, approvals: Approvals) -> None:
        self._host, self._sender, self._teller, self._poster, self._approvals = host, sender, teller, poster, approvals

    async def handle(self, words: str) -> str | None:
        return await asyncio.to_thread(self._typed, self._host.speaker(), words)

    def during_turn(self, message: str, turn: ChatTurn) -> str:
        """Carry out a command that Hermes has handed to its model, and return what the model should know, or ""."""
        typed = _SENDERS_NAME.sub("", message)
        words = "approve" if _DECIDING.match(typed) else words_of_command(typed)
        if words is None or not (self._host.may_delegate() and (chat := self._host.chat())):
            return ""
        is_approval = first_word(words)[0].lower() == "approve"
        shown, turn.commands[words] = (_NOT_NOW, "") if is_approval else self._carry_out(chat, words)
        if shown is None or (self._poster.serves(chat) and self._poster.post(chat, shown)):
            return _DONE.format(_POSTED)
        return f"{_DONE.format('Show the person its reply, unchanged:')}\n{shown}"

    def breaking_in(self, history: Sequence[Json], opening: object, turn: ChatTurn) -> None:
        """Carry out the commands that have broken into a running turn. `opening` is the turn's own message.

        One that redirects the turn has `api_content`. One that came during a tool is taken from Hermes, and never from
        the tool's output, which only shows that it has reached this turn and so will not begin another.
        """
        last = history[-1] if history else {}
        content = str(last.get("content"))
        is_redirect = last.get("role") == "user" and "api_content" in last and last.get("content") != opening
        sent = [text for text in turn.interjected if text in content] or ([content] if is_redirect else [])
        turn.interjected.clear()
        if sent and turn.heard and len(history) not in turn.heard and self._poster.serves(self._host.chat()):
            for message in map(str.strip, _BETWEEN_MESSAGES.split(sent[0])):
                # Before 0.22 only a line break parts two messages. A command below other words is only quoted.
                for one in _BEFORE_A_COMMAND.split(message) if message.startswith(f"/{COMMAND}") else ():
                    self.during_turn(one, turn)
        turn.heard.add(len(history))

    def _typed(self, speaker: Speaker | None, words: str) -> str | None:
        if speaker is None:
            return _NOT_A_PERSON
        verb, rest = first_word(words)
        if verb.lower() == "approve" or (verb.lower() == "deny" and re.fullmatch(r"\d{6}", first_word(rest)[0])):
            return self._approvals.decide(speaker, verb.lower(), rest)
        request = self._approvals.open_request(speaker) if verb.lower() in ("", "tasks") else ""
        return "\n".join(filter(None, [self._carry_out(speaker.chat, words, is_typed=True)[0], request])) or None

    def _carry_out(self, chat: str, words: str, *, is_typed: bool = False) -> tuple[str | None, str]:
        """Return the reply to show, or None if it has been posted, and the context that the command acted on."""
        with self._teller.during_call(chat):
            reply = self._sender.deliver(chat, ChatMessage(f"/{COMMAND} {words}", options={"sender": PERSON}))
            if not reply.news:
                [words] = without_option_lines(reply.words)
                return fenced(self._poster.hand_over(chat, replace(reply, words=words))), reply.context
            return self._show(chat, reply, reply.news, is_typed=is_typed), reply.context

    def _show(self, chat: str, reply: ChatReply, news: News, *, is_typed: bool) -> str | None:
        shown = self._poster.words_of(chat, reply.task_id, news)
        is_posted = self._poster.serves(chat) and self._poster.post(chat, shown)
        if news.request and not (is_posted or is_typed):  # a model would pass it on, and must not be given a code
            return f"{fenced(news.opening)}\nSend /{APPROVE} to decide."
        self._sender.count_as_told(chat, reply, is_posted=True)
        if is_posted and news.key == END:
            self._poster.post_files_of(chat, [news])
        return None if is_posted else shown
