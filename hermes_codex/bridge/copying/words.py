"""What the agent and the sender are told about copies, and about a conversation's changes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hermes_codex.base.text import clip, count, one_line
from hermes_codex.changes.measured import Measured
from hermes_codex.core.changes import Changes
from hermes_codex.core.options import FULL_ACCESS
from hermes_codex.core.receipt import file_lines
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Task
from hermes_codex.worktree.paths import naming, shown

if TYPE_CHECKING:
    from hermes_codex.copies.results import Outcome

COPY_LEFT_ASIDE, LEFT_THE_COPY = say("left_aside"), say("left_the_copy")
COPY_NOT_SHOWN, REVIEW_THE_COPY = say("copy_not_shown"), say("review_the_copy")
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
    who = f"A {FULL_ACCESS} run" if task.options.sandbox == FULL_ACCESS else task.agent_name
    return who + say("copy_unguarded")


def ran_in_place(reason: str) -> str:
    return say("ran_in_place") + reason.partition(". ")[0] + "."


def ran_read_only(reason: str, repositories: Sequence[str]) -> str:
    if repositories:
        return say("read_only_choose", example=shown(repositories[0]), choices=naming(repositories))
    return f"{say('read_only_no_copy')} {reason}"


def held_read_only(repositories: Sequence[str]) -> str:
    ask = f"ask which repository it is for ({naming(repositories)})" if repositories else "say so"
    return f"You cannot change files in this turn, since no private copy could be made. If the task needs that, {ask}."


def caveats_on(measured: Measured, aside: Path, *, in_copy: bool) -> tuple[str, ...]:
    """Return what a receipt must say of the changes besides their list."""
    named = {
        "put_back": measured.put_back,
        "not_put_back": measured.not_put_back,
        "repository_removed": () if in_copy else measured.removed_repositories,
        "unsaved": () if in_copy else measured.unsaved,
        "lacking_in_copy": measured.lacking,
    }
    said = [say(code, paths=naming(paths)) for code, paths in named.items() if paths]
    said[1:1] = [say("put_back_aside", folder=aside)] if measured.put_back and aside.exists() else []
    return (*said, *measured.authorship_notes())


def since_last_turn(news: Sequence[str]) -> list[str]:
    return ["Since your last turn:", *news] if news else []


def after_review(news: Sequence[str], findings: str) -> list[str]:
    """Return the news for the next turn, with a review's findings, which the conversation's own thread has not seen."""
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
    return " ".join([where, *cautions, f"Next: /diff, /review, /keep{_COMMIT if can_commit else ''} or /discard."])


def next_in_place(changes: Changes, *, can_commit: bool) -> str:
    commit = _COMMIT if can_commit and changes.method == "git" else ""
    return f"Next: /diff, /review{commit} or /undo."


def reply(verb: str, outcome: Outcome) -> str:
    """Return what a verb answers. The patch of a `diff` is not part of it."""
    changes = outcome.changes
    files = file_lines(changes) if changes.total else []
    return "\n".join([_heading(verb, outcome), *files, *outcome.notes, *_next_after(verb, outcome)])


def _heading(verb: str, outcome: Outcome) -> str:
    root, has_changes = outcome.root, bool(outcome.changes.total)
    if verb == "diff" and outcome.path and not has_changes:
        return say("no_diff_at", path=one_line(outcome.path, 80))
    if verb == "commit":
        made = ", ".join(f"{commit[:10]} in {top}" for top, commit in outcome.commits)
        return say("committed" if made else "nothing_to_commit", branch=outcome.branch, commits=made)
    if verb == "discard":
        return say("discarded", root=root) + (say("copy_had") if has_changes else "")
    if verb == "restore" and outcome.of == "copy":
        return say("copy_restored", root=root) + (say("copy_has") if has_changes else "")
    of_task, of_copy = ("diff_of_task", "diff_of_copy") if has_changes else ("no_diff_of_task", "no_diff_of_copy")
    codes = {
        "diff": of_task if outcome.task else of_copy,
        "keep": "kept" if has_changes else "nothing_to_keep",
        "undo": "task_undone" if outcome.task else "keep_undone",
        "restore": "task_restored" if outcome.task else "keep_restored",
    }
    return say(codes[verb], task=outcome.task[:8], root=root)


def _next_after(verb: str, outcome: Outcome) -> list[str]:
    if verb == "keep" and outcome.changes.total:
        return ["/undo takes this back. The conversation can go on, and be kept again."]
    return []
