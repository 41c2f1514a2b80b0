"""Works out a task's options: those of the last task that started before it, with its own on top."""

from __future__ import annotations

from dataclasses import replace

from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.conversation import sets_options
from hermes_codex.core.options import Options, Policy
from hermes_codex.core.task import State, Task, conversation_key


def options_at_start(policy: Policy, ledger: Ledger, task: Task) -> Task:
    """Return the task with the options that it gets if it starts now."""
    remembered = _last_started(ledger, task.owner, task.context_id, task.predecessor)
    return replace(task, options=_inherited(policy, task, remembered))


def options_expected(policy: Policy, ledger: Ledger, owner: str, context_id: str, predecessor: str) -> Options | None:
    """Return what a new task will inherit, if all those queued before it start."""
    options = _last_started(ledger, owner, context_id, predecessor)
    for task in ledger.unfinished(conversation_key(owner, context_id)):
        if task.state is State.QUEUED and not task.one_off and (task.asked != {} or task.limits):
            options = _inherited(policy, task, options)
    return options


def _inherited(policy: Policy, task: Task, remembered: Options | None) -> Options:
    return task.options if task.asked is None else policy.inherit(remembered, task.asked, task.limits)


def _last_started(ledger: Ledger, owner: str, *context_ids: str) -> Options | None:
    """Return the options of the last task that started. A conversation runs its tasks in order, so needs no clock."""
    for context_id in filter(None, context_ids):
        running = list(filter(sets_options, ledger.unfinished(conversation_key(owner, context_id))))
        if options := running[-1].options if running else ledger.conversation(owner, context_id).options:
            return options
    return None
