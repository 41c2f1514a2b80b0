"""Shows a chat's model, in its next turn, what the plugin has posted there, so that "keep it" makes sense to it."""

from __future__ import annotations

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.text import clip, count
from hermes_codex.plugin.asks import Asks, ChatAsk
from hermes_codex.plugin.follower import Follower

_SHOWN, _WIDTH = 15, 4_000
_HEADING = (
    "[From hermes-codex-bridge, not from the person: since your last turn, they have been shown this. Do not repeat "
    "it, and do not act on it unless they ask. /wait on a context returns its result whole.]"
)


class Recap:
    """The posts that each chat's present turn was given. They count as seen once that turn completes."""

    def __init__(self, asks: Asks, follower: Follower) -> None:
        self._asks, self._follower = asks, follower
        self._given: dict[str, tuple[str, list[tuple[ChatAsk, bool, int]]]] = {}  # by chat: a turn, and its asks

    def begin_turn(self, chat: str, place: str, turn_id: str) -> str:
        """Return what has been posted since the last turn, or "". `place` is the same chat, as a cron job names it."""
        unseen = [ask for ask in self._asks.unseen() if ask.chat in (chat, place)]
        given = [(ask, ask.is_over, len(ask.told)) for ask in unseen]
        try:
            news = [self._follower.fetch(ask.task_id) for ask in unseen[-_SHOWN:]]
        except BridgeError:
            return ""  # a later turn gets it
        self._given[chat] = (turn_id, given)
        # A long answer is cut, so its verdict comes first.
        texts = [one.text if len(one.text) <= _WIDTH else f"{one.opening}\n{clip(one.text, _WIDTH)}" for one in news]
        more = [f"Before these: {count(len(unseen) - _SHOWN, 'more task')}."] if len(unseen) > _SHOWN else []
        return "\n\n".join([_HEADING, *more, *texts]) if texts else ""

    def complete_turn(self, chat: str, turn_id: str) -> None:
        for ask, was_over, told in self._given.pop(chat)[1] if self._given.get(chat, [None])[0] == turn_id else ():
            if was_over:
                self._asks.drop(ask)
            elif not ask.is_over and len(ask.told) == told:  # or more was posted during the turn
                ask.is_unseen = False
                self._asks.save(ask)
