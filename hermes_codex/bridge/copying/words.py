"""What the agent and the sender are told about copies, and about a conversation's changes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hermes_codex.core.changes import Changes
from hermes_codex.core.options import FULL_ACCESS
from hermes_codex.core.receipt import file_lines
from hermes_codex.core.task import Task
from hermes_codex.text import clip, count, one_line

if TYPE_CHECKING:
    from hermes_codex.copies import Outcome

COPY_LEFT_ASIDE = "This ran in place. The conversation's private copy still has changes to /keep or /discard."
LEFT_THE_COPY = "What was approved ran outside the sandbox. If it changed the checkout, that is not shown here."
COPY_NOT_SHOWN = "The conversation's private copy has other changes, which /keep would merge. They are not shown here."
REVIEW_THE_COPY = "To review its private copy, send the line /isolate on above /review."
_COMMIT = ", /commit MESSAGE"
_FINDINGS, _FINDINGS_TOLD = "A review of the changes said: ", 4_000


def about_the_copy(root: Path, checkout: Path) -> str:
    return (
        f"You work in {root}, a private copy of the user's checkout, {checkout}. Edit only the copy, and do not "
        "commit: the user decides what to keep. Where the task named a path in the checkout, it now names the "
        "copy's, but a path that you write into a file should be the checkout's. Most files that git ignores are "
        "only in the checkout, where you may read them."
    )


def not_in_a_copy(workspace: str) -> str:
    return (
        f"You work in the user's own folder, {workspace}. If you had a private copy before, leave it alone: "
        "what the user did not keep of it is not here."
    )


def without_a_sandbox(task: Task) -> str:
    who = f"A {FULL_ACCESS} run" if task.options.agent == "codex" else task.agent_name
    return (
        f"{who} has no sandbox. It was started in the private copy and told to stay there, but nothing stops a "
        "command from changing the checkout, and the receipt would not show that."
    )


def ran_in_place(reason: str) -> str:
    return f"This ran in place, despite --isolate. {reason.partition('. ')[0]}."


def since_last_turn(news: Sequence[str]) -> list[str]:
    return ["Since your last turn:", *news] if news else []


def after_review(news: Sequence[str], findings: str) -> list[str]:
    """The news for the next turn, with a review's findings, which the conversation's own thread has not seen."""
    others = [one for one in news if not one.startswith(_FINDINGS)]
    return [*others, _FINDINGS + clip(findings, _FINDINGS_TOLD)] if findings else list(news)


def review_prompt(task: Task, focus: str, changes: Changes) -> str:
    opening = (
        f"This is task {task.id[:8]}. Review the changes in the patch below, which are already made in this folder. "
        "Other uncommitted edits here are not part of it. Change nothing. Report each fault that the patch brings "
        "in, the gravest first, with its file and line."
    )
    parts = [opening, focus and f"The user asks you to focus on this:\n{focus}", "\n".join(file_lines(changes))]
    return "\n\n".join(filter(None, [*parts, changes.diff]))


def next_for_copy(unkept: int, cautions: Sequence[str], *, can_commit: bool) -> str:
    if not unkept:
        return " ".join(["It ran in a private copy, which has nothing to keep.", *cautions])
    where = f"It ran in a private copy, with {count(unkept, 'changed file')} not yet in the checkout."
    return " ".join([where, *cautions, f"Next: /diff, /review, /keep{_COMMIT * can_commit} or /discard."])


def next_in_place(changes: Changes, *, can_commit: bool) -> str:
    commit = _COMMIT * (can_commit and changes.method == "git")
    return f"Next: /diff, /review{commit} or /undo." * bool(changes.total)


def reply(verb: str, outcome: Outcome) -> str:
    """What a verb answers. The patch of a `diff` is not part of it."""
    changes = outcome.changes
    files = file_lines(changes) if changes.total else []
    return "\n".join([_heading(verb, outcome), *files, *outcome.notes, *_next_after(verb, outcome)])


def _heading(verb: str, outcome: Outcome) -> str:
    root, has_changes = outcome.root, bool(outcome.changes.total)
    what = f"task {outcome.task[:8]}" if outcome.task else "the last keep"
    if verb == "diff" and outcome.path and not has_changes:
        return f'No changed file is at "{one_line(outcome.path, 80)}". Send /diff alone to see all the changes.'
    if verb == "diff" and outcome.task:
        return f"What {what} changed in {root}:" if has_changes else f"Nothing there was changed by {what}."
    if verb == "diff" and not has_changes:
        return f"The private copy of {root} has nothing left to keep."
    if verb == "diff":
        return f"In the private copy of {root}, and not kept yet:"
    if verb == "keep":
        return f"Kept in {root}, as uncommitted edits." if has_changes else f"Nothing to keep: {root} has it all."
    if verb == "discard":
        return f"Discarded the private copy, and changed nothing in {root}." + " The copy had, unkept:" * has_changes
    if verb == "undo":
        return f"Took back {what} in {root}."
    if verb == "restore" and outcome.of == "copy":
        return f"Restored the private copy, and changed nothing in {root}." + " The copy has, unkept:" * has_changes
    if verb == "restore":
        return f"Restored {what} in {root}."
    made = ", ".join(f"{commit[:10]} in {top}" for top, commit in outcome.commits)
    if not made:
        return f"Nothing new to commit: {outcome.branch} has it all."
    return f"Committed to {outcome.branch}, as {made}. Your HEAD and files are as they were, and nothing was pushed."


def _next_after(verb: str, outcome: Outcome) -> list[str]:
    if verb == "keep" and outcome.changes.total:
        return ["/undo takes this back. The conversation can go on, and be kept again."]
    return []
