"""Says whether a verdict still holds. It belongs to the files that it saw, and turns stale once those differ."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from hermes_codex.base.errors import BridgeError
from hermes_codex.bridge.copying.custody import key_of
from hermes_codex.bridge.copying.workplaces import Workplaces
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.checks import COULD_NOT_RUN, Check
from hermes_codex.core.options import Options
from hermes_codex.core.task import Task


def as_it_stands(workplaces: Workplaces, task: Task) -> Task:
    """Return a task whose receipt says so if its verdict has turned stale."""
    if not (task.receipt and task.receipt.check):
        return task
    check = _judged(workplaces, task.owner, task.context_id, task.receipt.check, in_checkout=False)
    return replace(task, receipt=replace(task.receipt, check=check))


def verdict_of(
    workplaces: Workplaces, ledger: Ledger, owner: str, context_ids: Sequence[str], *, in_checkout: bool = False
) -> Check | None:
    """Return the last verdict among these generations, as it stands. With `in_checkout`, for the person's own files."""
    checks = (ledger.conversation(owner, context_id).check for context_id in context_ids)
    check = next(filter(None, checks), None)
    return check and _judged(workplaces, owner, context_ids[0], check, in_checkout=in_checkout)


def _judged(workplaces: Workplaces, owner: str, context_id: str, check: Check, *, in_checkout: bool) -> Check:
    if check.verdict == COULD_NOT_RUN:
        return check
    key, now = key_of(owner, context_id), ""
    with contextlib.suppress(BridgeError):
        in_copy = check.in_copy and not in_checkout and workplaces.custody.copies.has_copy(key)
        now = workplaces.fingerprint(key, check.workspace, in_copy=in_copy)
    return replace(check, is_stale=now not in check.files)
