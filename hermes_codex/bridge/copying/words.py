"""What the agent and the sender are told about copies, and about a conversation's changes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from hermes_codex.base.text import count
from hermes_codex.base.words import parts_of, spaced
from hermes_codex.changes.measured import Measured
from hermes_codex.changes.putting_back import EARLIER
from hermes_codex.core.changes import Changes
from hermes_codex.core.options import FULL_ACCESS
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Task
from hermes_codex.worktree.paths import naming, shown

COPY_LEFT_ASIDE, LEFT_THE_COPY = say("left_aside"), say("left_the_copy")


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
    return say("ran_in_place") + parts_of(reason)[0]  # without its advice, since the work is done


def ran_read_only(reason: str, repositories: Sequence[str]) -> str:
    if repositories:
        return say("read_only_choose", example=shown(repositories[0]), choices=naming(repositories))
    return spaced(say("read_only_no_copy"), reason)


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
        "lost_in_check": measured.lost,
        "changed_in_check": measured.in_check,
        "lacking_in_copy": measured.lacking,
    }
    said = [say(code, paths=naming(paths)) for code, paths in named.items() if paths]
    said[1:1] = [say("put_back_aside", folder=aside)] if measured.put_back and aside.exists() else []
    said += measured.authorship_notes()
    if saved := measured.replaced.keys() - measured.not_aside:
        said.append(say("earlier_aside", paths=naming(saved), folder=aside / EARLIER))
    if gone := set(measured.not_aside) - measured.lost.keys():
        said.append(say("not_aside", paths=naming(gone)))
    return tuple(said)


def since_last_turn(news: Sequence[str]) -> list[str]:
    return ["Since your last turn:", *news] if news else []


def next_for_copy(unkept: int, cautions: Sequence[str], branch_verbs: str) -> str:
    if not unkept:
        return spaced(say("copy_has_nothing"), *cautions)
    where = say("copy_has_unkept", files=count(unkept, "changed file"))
    return spaced(where, *cautions, say("next_for_copy", more=branch_verbs))


def next_in_place(changes: Changes, branch_verbs: str) -> str:
    commit = branch_verbs if changes.method == "git" else ""
    return say("next_in_place", more=commit)
