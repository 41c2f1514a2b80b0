"""The whole messages that the bridge acts on itself. Each is defined once, and is light enough for a handshake."""

from __future__ import annotations

import enum
import re
from typing import NamedTuple

from hermes_codex.base.words import Note, join, stacked
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.typing_slips import as_meant

RESOLVE = "resolve"


class Waits(enum.Enum):
    """How long the sender of a verb waits for the task that it is about."""

    NEVER = "the reply comes at once"
    FOR_NEWS = "until the task ends, pauses, or has something for a person"
    FOR_END = "until the task has ended, which takes a few seconds at most"


class Button(NamedTuple):
    """How the dashboard offers a verb on a conversation's changes."""

    where: str = "unkept copy in-place"  # with unkept work, with a copy that has none, and without a copy
    asks_first: bool = False
    kind: str = ""  # "primary" or "danger"
    shows_first: bool = False  # from the page it acts only on the changes that its dialog has shown


class Verb(NamedTuple):
    """The definition of one verb. Its help, and what Hermes is taught, are made from this.

    A verb with a `button` acts on a conversation's changes, and is also a command and a route.
    """

    name: str
    meaning: str
    placeholder: str = ""
    argument: str = ""  # a pattern for what may follow the name
    button: Button | None = None
    waits: Waits | None = None  # if it is about one task; any other verb is answered in words
    is_task: bool = False  # it has no handler, and is queued like any task: a step of its run takes it up
    is_aside: bool = False  # as a task it only reads, in a thread of its own, and takes no correction
    means_oldest: bool = False  # it is about the context's running task, and not its newest
    is_for_a_run: bool = False  # it tells a running agent something, so a message may name the task
    carries_prompt: bool = False  # its argument becomes a task if it comes too late
    shows_patch: bool = False
    switches: tuple[tuple[str, str], ...] = ()  # each word such as --no-verify that may open its argument, explained

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.placeholder}".strip()

    @property
    def only_looks(self) -> bool:
        """Return True if it shows a task as it stands, so that not even a stream follows that task."""
        return self.waits is Waits.NEVER and not self.is_for_a_run

    def argument_in(self, text: str) -> str | None:
        """Return what follows the verb, or None if `text` is not this message."""
        ending = rf"(?:[\s:：]+({self.argument}))?" if self.argument else "()"
        found = re.fullmatch(rf"(?is)/{self.name}(?:@\w+)?(?:[.!。！]+|{ending})", text)
        return (found[1] or "") if found else None


class VerbCall(NamedTuple):
    """A verb as it was sent."""

    verb: Verb
    argument: str = ""


_ALL = (
    Verb("wait", "Wait for this context's newest task, and return its answer.", waits=Waits.FOR_NEWS),
    Verb(
        "status",
        "Show this context's running task, and what is queued behind it.",
        waits=Waits.NEVER,
        means_oldest=True,
    ),
    Verb("tasks", "List the running, waiting and recent tasks of all contexts."),
    Verb(
        "cancel",
        "Stop this context's newest task, or one by its id, or all of this context's.",
        "[ID|all]",
        r"\S+",
        waits=Waits.FOR_END,
    ),
    Verb(
        "steer",
        "Correct this context's running task, which then goes on.",
        "TEXT",
        ".+",
        waits=Waits.NEVER,
        means_oldest=True,
        is_for_a_run=True,
        carries_prompt=True,
    ),
    Verb(
        "deny",
        "Refuse what the running task asks for. It then goes on.",
        "[REASON]",
        ".+",
        waits=Waits.FOR_NEWS,
        means_oldest=True,
        is_for_a_run=True,
    ),
    Verb("approve", "Refused, since only a person can approve. The reply says how.", "", ".+"),
    Verb("retry", "Try now, for tasks that wait at a limit. Let those go on that a failure on this context holds."),
    Verb(
        "diff",
        "Show the changes that are not kept yet, or in place the last task's.",
        "[PATH]",
        r"[^\n]+",
        Button("unkept in-place"),
        shows_patch=True,
    ),
    Verb("get", "Return a file from this context's folder or private copy.", "PATH", r"[^\n]+"),
    Verb(
        "keep",
        "Merge the private copy's changes into the checkout, as uncommitted edits.",
        button=Button("unkept", kind="primary", shows_first=True),
    ),
    Verb(RESOLVE, "Resolve a conflict that /keep met, and check.", button=Button(where=""), is_task=True),
    Verb("check", "Run this context's check again now, with no agent.", button=Button(), is_task=True),
    Verb(
        "review",
        "Start the agent, read-only, to review the changes.",
        "[FOCUS]",
        ".+",
        Button("unkept in-place", asks_first=True),
        is_task=True,
        is_aside=True,
    ),
    Verb(
        "commit",
        "Commit this context's changes alone, to the branch codex/NAME.",
        "[MESSAGE]",
        ".+",
        Button(shows_first=True),
        switches=(("no-verify", "skip your hooks"), ("with-edits", "take whole the files that you have edited too")),
    ),
    Verb("push", "Push that branch, if the operator allows it.", button=Button(asks_first=True)),
    Verb("discard", "Drop the private copy.", button=Button("unkept copy", kind="danger", shows_first=True)),
    Verb("undo", "Take back the last keep, or the last task that ran in place.", button=Button(shows_first=True)),
    Verb("restore", "Reverse the last undo or discard.", button=Button(shows_first=True)),
    Verb("usage", "Show the tokens used, and the plan's quota."),
    Verb("help", "List the options and these messages."),
)
VERBS = {verb.name: verb for verb in _ALL}
CHANGE_VERBS = {verb.name: verb for verb in _ALL if verb.button}


def read_verb(text: str) -> VerbCall | None:
    """Return the verb that this whole text is, or None if it is none."""
    if not (text := as_meant(text)).startswith("/"):
        return None
    found = ((verb, verb.argument_in(text)) for verb in _ALL)
    return next((VerbCall(verb, argument) for verb, argument in found if argument is not None), None)


def help_text() -> str:
    """Return what `/help` answers: short lines, for a phone. Each meaning is a note, so that the page can word it."""

    def line(opening: str, code: str, meaning: str) -> str:
        return join("", [opening, Note.of(meaning.rstrip("."), f"help_{code}", {})])

    options = (
        line(f"/{one.name} {one.placeholder}: ", f"option_{one.name}", one.meaning.partition(". ")[0])
        for one in OPTIONS.values()
    )
    verbs = (line(f"{one.usage}: ", f"verb_{one.name}", one.meaning) for one in _ALL)
    first, second = line("", "options", "Lines that may open a task:"), line("", "verbs", "Whole messages:")
    return join("\n\n", [stacked(first, *options), stacked(second, *verbs)])
