"""Posts a task's news in its chat, word for word."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable, Sequence

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.text import clip, count
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.core import records
from hermes_codex.core.chat_commands import command_for
from hermes_codex.core.handouts import Handout
from hermes_codex.core.message import PERSON
from hermes_codex.core.news import FILES_SENT, ChatReply, News
from hermes_codex.plugin.approvals import Approvals
from hermes_codex.plugin.asks import ChatAsk
from hermes_codex.plugin.host import place_of
from hermes_codex.plugin.markup import fenced
from hermes_codex.plugin.offers import without_option_lines
from hermes_codex.plugin.posting import NotPosted, Posting

LONGEST_ANSWER, LONGEST_PATCH = 6_000, 3_000  # characters in the chat; a longer one comes as a file
RETRY_PAUSES = (2.0, 15.0, 300.0)  # during the last, a turn of the model may tell the chat instead
log = logging.getLogger(__name__)


class Poster:
    """Makes messages of news and replies, and keeps track of the chats that do not take them."""

    def __init__(self, posting: Posting, approvals: Approvals, bridge: BridgeClient) -> None:
        self._posting, self._approvals, self._bridge = posting, approvals, bridge
        self._failures: dict[str, tuple[int, float]] = {}  # by chat: how many in a row, and when to try again

    def serves(self, chat: str) -> bool:
        """Return True if this chat's news is posted, and False if a turn of its model has to tell it."""
        failures, due = self._failures.get(chat, (0, 0.0))
        is_given_up = failures >= len(RETRY_PAUSES) and time.monotonic() < due and not place_of(chat)
        return self._posting.is_possible(chat) and not is_given_up

    def post_news(self, ask: ChatAsk, news: News, steps: Sequence[News]) -> bool:
        """Post one message, which has the steps of a plan above its end. Return False if that is to be tried later."""
        if time.monotonic() < self._failures.get(ask.chat, (0, 0.0))[1]:
            return False
        heading = f"{count(len(steps), 'step')} ended well before {news.context}:"
        listed = "\n\n".join([heading, *(step.as_a_step for step in steps)])
        summary = fenced(*without_option_lines(listed)) if steps else ""
        return self.post(ask.chat, "\n".join(filter(None, [self.words_of(ask.chat, ask.task_id, news), summary])))

    def words_of(self, chat: str, task_id: str, news: News) -> str:
        """Return a task's news as the person reads it. A request gets a code that works in this chat."""
        if news.request:
            return self._approvals.with_code(chat, task_id, news)
        opening, closing = without_option_lines(news.opening, news.closing)
        if not news.answer.strip():
            return fenced(opening, closing)
        # The labels stand outside the blocks, where no answer can put any, so an answer cannot pass for a receipt.
        answer = fenced(clip(news.answer, LONGEST_ANSWER))
        return f"{fenced(opening)}\nThe answer:\n{answer}\nThe bridge adds:\n{fenced(closing)}"

    def post(self, chat: str, text: str) -> bool:
        """Post a text as it is. Return False if the chat did not take it."""
        try:
            self._posting.send_text(chat, text)
        except NotPosted as error:
            log.warning("%s", error)
            failures = self._failures.get(chat, (0, 0.0))[0]
            self._failures[chat] = (failures + 1, time.monotonic() + RETRY_PAUSES[min(failures, len(RETRY_PAUSES) - 1)])
            return False
        self._failures.pop(chat, None)
        return True

    def post_files_of(self, chat: str, told: Sequence[News]) -> None:
        """Post what goes with these results: an answer that was too long, and the files that the answers name."""
        files = [
            Handout.of("answer.md", one.answer.encode(errors="replace"))
            for one in told[:1]
            if len(one.answer) > LONGEST_ANSWER
        ]
        named, problems = [(one.context, path) for one in told for path in one.files], []
        for context, path in named[:FILES_SENT]:
            try:
                message = {"contextId": context, "parts": [{"text": f"/get {path}"}], "metadata": {"sender": PERSON}}
                reply = records.load(ChatReply, self._bridge.send_from_chat(message))
            except BridgeError as error:
                reply = ChatReply(words=f"{error} {command_for('get', context)} {path} tries again.", is_refused=True)
            files += reply.files
            problems += [reply.words] if reply.is_refused else []
        problems += (f"Not sent yet: {command_for('get', context)} {path}" for context, path in named[FILES_SENT:])
        if problems := [*problems, *self.post_files(chat, files)]:
            self.post(chat, fenced("\n".join(problems)))

    def post_files(self, chat: str, files: Iterable[Handout]) -> list[str]:
        """Post files, and return a line for each that did not arrive."""
        problems = []
        for file in files:
            try:
                if not self._posting.is_possible(chat):
                    raise NotPosted("Files cannot be posted here. `hermes-codex-bridge get` and `diff` print them.")
                self._posting.send_file(chat, file)
            except (NotPosted, OSError) as error:
                problems.append(f"{file.name} was not sent. {error}")
        return problems

    def hand_over(self, chat: str, reply: ChatReply) -> str:
        """Post a reply's files, and its patch if that is long. Return the words that are left to show."""
        is_long = len(reply.patch) > LONGEST_PATCH
        patch = [Handout.of(f"{reply.context}.diff", reply.patch.encode(errors="replace"))] if is_long else []
        problems = self.post_files(chat, [*reply.files, *patch])
        posted = ["It was posted in the chat, as a file."] if (reply.files or patch) and not problems else []
        shown = "" if is_long and not problems else clip(reply.patch, LONGEST_ANSWER)
        return "\n".join(filter(None, [reply.words, *problems, *posted, shown]))
