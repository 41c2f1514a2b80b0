"""Groups a chat's news into messages, so that the steps of a plan that ended well do not each ring the phone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from hermes_codex.core.news import END, News
from hermes_codex.plugin.asks import ChatAsk


def grouped(due: Sequence[ChatAsk], news: Mapping[ChatAsk, News]) -> Iterator[tuple[ChatAsk, list[ChatAsk]]]:
    """Yield each ask that is to be told now, with the steps that are told along with it.

    `news` has all of the chat's asks. A step has ended well, and another task comes after it. It is told with the
    first end that builds on it: the plan's last, or a failure.
    """
    later = [ask for ask in news if news[ask].after]
    steps = [ask for ask in due if news[ask].as_a_step and any(_builds_on(other, ask, news) for other in later)]
    for ask in [ask for ask in due if ask not in steps]:
        below, reached = list[ChatAsk](), [ask] if news[ask].key == END else []
        while reached:
            reached = [
                step for step in steps if step not in below and any(_builds_on(one, step, news) for one in reached)
            ]
            below += reached
        steps = [step for step in steps if step not in below]
        yield ask, sorted(below, key=lambda step: step.since)


def _builds_on(ask: ChatAsk, step: ChatAsk, news: Mapping[ChatAsk, News]) -> bool:
    """Return True if a task comes after another. One that was sent later mends a step, so it is told on its own."""
    return news[step].context in news[ask].after and step.since <= ask.since
