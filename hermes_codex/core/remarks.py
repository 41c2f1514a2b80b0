"""What an agent says to the person while it goes on working: a question that does not wait, or an urgent message."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from hermes_codex.base.text import clip
from hermes_codex.core.sentences import say

_LONGEST = 20_000


@dataclass(frozen=True)
class Remark:
    """A question or a message from an agent that does not wait for the reply."""

    id: str
    text: str
    is_question: bool = False

    @classmethod
    def of(cls, name: str, text: str, *, is_question: bool) -> Remark:
        return cls(name, clip(text, _LONGEST), is_question)

    def words(self, agent: str) -> str:
        """Return it under a heading. The agent's lines are marked, so that none can pass for ours."""
        heading = say("remark_question" if self.is_question else "remark_message", agent=agent)
        return "\n".join([heading, *(f"| {line}" for line in self.text.splitlines())])


def with_how_to_reply(remarks: Sequence[Remark], agent: str, context_id: str) -> str:
    """Return a running task's remarks, and what its caller can do about them."""
    how = (
        f"Show the person that now. {agent} is not waiting: a reply reaches it while it works, if it is sent as a "
        f'plain message on the same context ("{context_id}").'
    )
    return "\n".join([*(one.words(agent) for one in remarks), how])
