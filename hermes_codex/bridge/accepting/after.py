"""Checks the contexts that a message says it comes after."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.text import one_line
from hermes_codex.base.words import spaced
from hermes_codex.bridge.contexts import Contexts
from hermes_codex.bridge.inheritance import options_expected
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.message import Message
from hermes_codex.core.options import Policy
from hermes_codex.core.sentences import say
from hermes_codex.core.task import conversation_key
from hermes_codex.core.workstream import context_name

MAX_AFTER = 100
_CHOICES, _ROWS_SEARCHED = 12, 200


def resolved(ledger: Ledger, contexts: Contexts, message: Message, names: Sequence[str]) -> tuple[str, ...]:
    """Return the context id that each name means. Raises InvalidParams for one that the sender cannot wait for."""
    if len(names) > MAX_AFTER:
        raise InvalidParams(say("after_too_many", most=MAX_AFTER))
    owner, own = message.owner, contexts.generations_of(message.owner, message.context_id)
    found = []
    for name in names:
        used = (one for one in contexts.generations_of(owner, name) if contexts.is_used(owner, one))
        context_id = next(used, "")
        is_circle = context_name(name) == context_name(own[0]) or _waits_for(ledger, owner, context_id, own)
        if is_circle or not context_id:
            refusal = say("after_circle" if is_circle else "after_unknown", name=one_line(name, 60))
            raise InvalidParams(spaced(refusal, _choices(ledger, contexts, owner, own)))
        found.append(context_id)
    return tuple(dict.fromkeys(found))


def workspace_of(policy: Policy, ledger: Ledger, owner: str, context_id: str) -> str:
    """Return the folder in which a context works, or will once its queued tasks have started."""
    options = options_expected(policy, ledger, owner, context_id, "")
    return options.workspace if options else ""


def _waits_for(ledger: Ledger, owner: str, context_id: str, targets: Sequence[str]) -> bool:
    """Return True if a context has a task that waits for one of `targets`, however indirectly."""
    seen, to_see = set(), [context_id]
    while to_see:
        if (one := to_see.pop()) in targets:
            return True
        if one not in seen:
            seen.add(one)
            to_see += (other for task in ledger.unfinished(conversation_key(owner, one)) for other in task.after)
    return False


def _choices(ledger: Ledger, contexts: Contexts, owner: str, own: Sequence[str]) -> str:
    context_ids = dict.fromkeys(row["context_id"] for row in itertools.islice(contexts.rows_of(owner), _ROWS_SEARCHED))
    fitting = (one_line(context_name(one), 40) for one in context_ids if not _waits_for(ledger, owner, one, own))
    names = list(dict.fromkeys(itertools.islice(fitting, _CHOICES)))
    names = [f'"{name}"' if " " in name or "," in name else name for name in names]
    return say("after_choices", names=", ".join(names)) if names else ""
