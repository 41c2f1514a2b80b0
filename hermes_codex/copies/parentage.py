"""Chooses the commit on which a conversation's next one is made, and says what else the branch then has."""

from __future__ import annotations

from hermes_codex.base.errors import Conflict
from hermes_codex.base.text import count, one_line
from hermes_codex.copies.branch import Branch
from hermes_codex.copies.record import Copy, Record
from hermes_codex.core.sentences import say


def candidates(record: Record, branch: Branch) -> list[str]:
    """Return the possible parents, the best first. Raises Conflict if the branch holds somebody else's work.

    A new branch starts from HEAD, or from where the copy did. The latter comes first if the person has since switched
    branches, whose commits have nothing to do with the work.
    """
    origin, copy = branch.origin, _copy_for(record, branch)
    starts = [copy.head] if copy and copy.head and origin.commit_at(copy.head) else []
    has_switched = bool(copy and not (copy.head_ref and copy.head_ref == origin.head_ref()))
    head = origin.commit_at("HEAD")
    heads = list(dict.fromkeys([*starts, head] if has_switched else [head, *starts]))
    if not branch.tip:
        return heads
    if _is_own(record, branch):
        return list(dict.fromkeys([*(one for one in starts if origin.has_in_history(one, branch.tip)), branch.tip]))
    if merged_into := [one for one in heads if origin.has_in_history(one, branch.tip)]:
        return merged_into
    raise Conflict(say("branch_taken", branch=branch.name, root=origin.root))


def notes_on(record: Record, branch: Branch, parent: str) -> list[str]:
    """Return sentences on where a branch starts, and on the person's commits that a push of it would take along."""
    origin, copy = branch.origin, _copy_for(record, branch)
    if not parent:
        return []
    notes = []
    if parent != branch.tip:
        ref = copy.head_ref if copy and copy.head == parent else origin.head_ref()
        notes.append(say("commit_base", base=one_line(ref.removeprefix("refs/heads/")) or "HEAD", commit=parent[:10]))
    has_remote = any(name.startswith("remote.") and name.endswith(".url") for name in origin.settings)
    if has_remote and (others := origin.unpushed(parent).difference(record.own_commits)):
        notes.append(say("commit_unpushed", commits=count(len(others), "commit")))
    return notes


def _copy_for(record: Record, branch: Branch) -> Copy | None:
    return record.copy if record.copy and record.copy.checkout == str(branch.origin.root) else None


def _is_own(record: Record, branch: Branch) -> bool:
    """Return True if the branch has the conversation's last commit, or had it before the person rebased or reset it."""
    origin, last = branch.origin, record.tips.get(str(branch.origin.root), "")
    if not last or origin.has_in_history(branch.tip, last):
        return bool(last)
    return last in origin.run("rev-list", "-g", f"refs/heads/{branch.name}", "--").decode().split()
