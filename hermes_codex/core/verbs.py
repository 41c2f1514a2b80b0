"""The whole messages that the bridge acts on itself. Each is defined once, and is light enough for a handshake."""

from __future__ import annotations

import re

from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.typing_slips import as_meant


class Verb:
    """One such message. `/help`, the agent card and what Hermes is taught are all made from this."""

    def __init__(
        self,
        name: str,
        meaning: str,
        placeholder: str = "",
        argument: str = "",
        *,
        guests: bool = True,
        is_task: bool = False,
    ) -> None:
        self.name, self.meaning, self.placeholder = name, meaning, placeholder
        self.guests = guests  # a sidecar's guest may send it too
        self.is_task = is_task  # the exception: it is queued and run like any task
        ending = rf"(?:[\s:：]+({argument}))?" if argument else "()"
        self._pattern = re.compile(rf"/{name}(?:@\w+)?(?:[.!。！]+|{ending})", re.IGNORECASE | re.DOTALL)

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.placeholder}".strip()

    def argument_in(self, text: str) -> str | None:
        """What follows the verb, or None if `text` is not this message."""
        found = self._pattern.fullmatch(as_meant(text))
        return (found[1] or "") if found else None


# These act on the files that a conversation changed. Each is also a command and a route.
CHANGE_VERBS = {
    verb.name: verb
    for verb in (
        Verb("diff", "Show the changes that are not kept yet, or in place the last task's.", "[PATH]", r"[^\n]+"),
        Verb("keep", "Merge the private copy's changes into the checkout, as uncommitted edits."),
        Verb("discard", "Drop the private copy."),
        Verb("undo", "Take back the last keep, or the last task that ran in place."),
        Verb("restore", "Reverse the last undo or discard."),
        Verb("commit", "Commit this context's changes alone, to the branch codex/NAME.", "MESSAGE", r".+"),
        Verb("review", "Start the agent, read-only, to review the changes.", "[FOCUS]", r".+", is_task=True),
    )
}
VERBS = {
    verb.name: verb
    for verb in (
        Verb("wait", "Wait for this context's newest task, and return its answer."),
        Verb("status", "Show this context's running task, and what is queued behind it."),
        Verb("tasks", "List the running, waiting and recent tasks of all contexts."),
        Verb(
            "cancel", "Stop this context's newest task, or one by its id, or all of this context's.", "[ID|all]", r"\S+"
        ),
        Verb("steer", "Correct this context's running task, which then goes on.", "TEXT", ".+"),
        Verb("deny", "Refuse what the running task asks for. It then goes on.", "[REASON]", ".+"),
        Verb("approve", "Refused, since only a person can approve. The reply says how.", "", ".+"),
        Verb("retry", "Try now, for tasks that wait at a limit or after a failure.", guests=False),
        *CHANGE_VERBS.values(),
        Verb("usage", "Show the tokens used, and the plan's quota."),
        Verb("help", "List the options and these messages."),
    )
}


def read_verb(text: str) -> tuple[str, str] | None:
    """The name and the argument of the verb that this whole message is. Otherwise None."""
    if not (text := as_meant(text)).startswith("/"):
        return None
    found = ((name, verb.argument_in(text)) for name, verb in VERBS.items() if not verb.is_task)
    return next(((name, argument) for name, argument in found if argument is not None), None)


def help_text(*, for_guest: bool = False) -> str:
    """What `/help` answers: short lines, for a phone."""
    options = (
        f"/{one.name} {one.placeholder}: {one.meaning.partition('. ')[0].rstrip('.')}" for one in OPTIONS.values()
    )
    verbs = (f"{one.usage}: {one.meaning.rstrip('.')}" for one in VERBS.values() if one.guests or not for_guest)
    return "\n".join(["Lines that may open a task:", *options, "", "Whole messages:", *verbs])
