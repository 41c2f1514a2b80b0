"""The routes from which the page reads a conversation's changes, and which verbs apply to them."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from hermes_codex.a2a.standard import write_check, write_receipt
from hermes_codex.base.files import Json
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.copying.custody import address_of, key_of
from hermes_codex.bridge.copying.workplaces import may_push
from hermes_codex.bridge.history.concerns import last_to_change
from hermes_codex.bridge.history.conversations import ConversationList
from hermes_codex.bridge.verdicts import verdict_of
from hermes_codex.core.changes import Changes
from hermes_codex.core.task import OPERATOR, conversation_key
from hermes_codex.core.verbs import CHANGE_VERBS
from hermes_codex.core.workstream import context_name
from hermes_codex.web.http.messages import Request, Response, worded_response
from hermes_codex.worktree.limits import DIFF_BYTES
from hermes_codex.worktree.patches import by_file

if TYPE_CHECKING:
    from hermes_codex.copies.situation import Reversible, Situation

_DISCARDED_LISTED = 200


class ChangeQueries:
    """Answers the page's questions about a conversation's changes.

    Each route names its conversation by `owner` and `context`, since a copy outlasts the calls that made it.
    """

    def __init__(self, bridge: Bridge) -> None:
        self._bridge, self._workplaces = bridge, bridge.dispatcher.workplaces

    def situation(self, request: Request) -> Response:
        from hermes_codex.copies.branch import branch_for  # not at once: the idle bridge's memory counts

        owner, context = _address(request)
        found = self._workplaces.custody.copies.situation(key_of(owner, context))
        return worded_response(
            {
                "mark": found.mark,
                "verbs": self._offered(found, owner, context),
                "unkept": found.unkept and _write_files(found.unkept),
                "landed": _write_files(found.landed),
                "undo": _write_reversible(found.undo),
                "restore": _write_reversible(found.restore),
                "has_conflict": found.has_conflict,
                "branch": branch_for(context_name(context)),
                "has_commit": found.has_commit,
            }
            | self._soundness(owner, context)
        )

    def diff(self, request: Request) -> Response:
        """Return all that a keep would merge if `of` is "copy", and otherwise what the last task changed in place."""
        owner, context = _address(request)
        copies, in_copy = self._workplaces.custody.copies, request.query.get("of") == "copy"
        shown = copies.diff(key_of(owner, context), isolated=in_copy, limit=DIFF_BYTES)
        facts = {"mark": shown.mark, "root": str(shown.root), "notes": shown.notes}
        patches = {"patches": write_patches(shown.changes.diff)}
        return worded_response(_write_files(shown.changes) | facts | patches | self._soundness(owner, context))

    def discarded(self, request: Request) -> Response:
        custody, listed = self._workplaces.custody, []
        found = {} if custody.is_empty else custody.copies.upkeep.discarded()
        for key in sorted(found, key=found.__getitem__, reverse=True)[:_DISCARDED_LISTED]:
            owner, context = address_of(key)
            conversation = conversation_key(owner, self._bridge.contexts.generations_of(owner, context)[0])
            listed.append({"owner": owner, "context": context, "conversation": conversation, "at": found[key]})
        return worded_response({"copies": listed})

    def _soundness(self, owner: str, context: str) -> Json:
        """Return the verdict on a conversation's changes, and the warnings of the work that made them."""
        ledger, generations = self._bridge.ledger, self._bridge.contexts.generations_of(owner, context)
        check = verdict_of(self._workplaces, ledger, owner, generations)
        made = last_to_change(ConversationList(ledger).rows(conversation_key(owner, generations[0])))
        receipts = (task.receipt for task in ledger.find([made["id"]] if made else []) if task.receipt)
        return {
            "check": check and write_check(check),
            "blocked": [one for receipt in receipts for one in write_receipt(receipt)["blocked"]],
            "carried": ledger.conversation(owner, generations[0]).carried,
        }

    def _offered(self, found: Situation, owner: str, context: str) -> list[str]:
        """Return the verbs whose definition fits the conversation, and that have something to act on."""
        bridge, has_unkept = self._bridge, bool(found.unkept and found.unkept.total)
        standing = "unkept" if has_unkept else "copy" if found.unkept else "in-place"
        options = bridge.ledger.conversation(owner, bridge.contexts.generations_of(owner, context)[0]).options
        can_show = has_unkept or bool(found.undo and found.undo.of == "task")
        applies = {
            "diff": can_show,
            "review": can_show,
            "check": options and options.command("check"),
            "commit": has_unkept or (found.undo and (found.landed.total or found.has_commit)),
            "push": found.has_commit and may_push(bridge.settings, OPERATOR),
            "undo": found.undo,
            "restore": found.restore,
        }
        fitting = (name for name, verb in CHANGE_VERBS.items() if verb.button and standing in verb.button.where.split())
        return [*(["resolve"] if found.has_conflict else []), *(name for name in fitting if applies.get(name, True))]


def write_patches(diff: str) -> list[Json]:
    """Return each file's part of a diff. Every line of content has a sign, so a last line with none marks a cut."""
    patches = []
    for path, part in by_file(diff).items():
        before, _, last = part.removesuffix("\n").rpartition("\n")
        patches.append({"path": path, "text": before if last.startswith("[") else part, "is_cut": last.startswith("[")})
    return patches


def _address(request: Request) -> tuple[str, str]:
    return request.query.get("owner", OPERATOR), request.query.get("context", "")


def _write_files(changes: Changes) -> Json:
    return {"files": list(map(asdict, changes.files)), "file_count": changes.total}


def _write_reversible(one: Reversible | None) -> Json | None:
    return {"of": one.of, "at": one.at, "is_overtaken": one.is_overtaken} | _write_files(one.changes) if one else None
