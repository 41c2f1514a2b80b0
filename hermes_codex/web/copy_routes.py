"""The routes for private copies, and for the verbs on a conversation's changes."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from hermes_codex.a2a.standard import write_check
from hermes_codex.base.errors import InvalidParams, NotFound
from hermes_codex.base.files import Json
from hermes_codex.base.text import iso_time, one_line
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.copying.custody import address_of
from hermes_codex.bridge.verbs.turf import SHOWN
from hermes_codex.bridge.verdicts import verdict_of
from hermes_codex.core.message import PERSON, Message
from hermes_codex.core.task import OPERATOR, conversation_key
from hermes_codex.core.verbs import CHANGE_VERBS, VerbCall
from hermes_codex.web.dashboard.reading import OUTDATED, read_text
from hermes_codex.web.http.messages import Request, Response, error_response, json_response, worded_response

if TYPE_CHECKING:
    from hermes_codex.copies.results import Listed

_FILES_LISTED = 10


class CopyRoutes:
    """Serves `/copies` and `/changes/VERB`."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    def listing(self, _: Request) -> Response:
        unkept = self._bridge.dispatcher.workplaces.custody.unkept()
        return worded_response({"copies": [write_copy(self._bridge, copy) for copy in unkept]})

    def act(self, request: Request, name: str) -> Response:
        from hermes_codex.copies.results import Outdated  # not at once: the idle bridge's memory counts

        try:
            return self._carry_out(request, name)
        except Outdated as error:
            return error_response(409, OUTDATED, str(error))

    def _carry_out(self, request: Request, name: str) -> Response:
        if name not in CHANGE_VERBS:
            raise NotFound(f'There is no verb "{one_line(name, 40)}". Use one of: {", ".join(CHANGE_VERBS)}.')
        body, verb = request.json(), CHANGE_VERBS[name]
        context, owner, message_id = (read_text(body, field) for field in ("context", "owner", "message_id"))
        envelope: Json = {"context_id": context, "message_id": message_id, "owner": owner, "sender": PERSON}
        if (shown := read_text(body, SHOWN)) and not verb.is_task:
            envelope["options"] = {SHOWN: shown}
        message = Message.read(f"/{name} {read_text(body, 'argument')}".strip(), blocking=False, **envelope)
        if not (context and (isinstance(message.intent, VerbCall) or message.intent.call)):
            raise InvalidParams(f'Give a "context", and an "argument" only as in {verb.usage}.')
        with self._bridge.service.send(message, request.caller.still_there, by=OPERATOR) as sent:
            if not (outcome := sent.reply.outcome):
                return json_response({"task": sent.ticket.task.id})
            self._bridge.service.reply(sent, sent.ticket.task)
        return worded_response(
            {
                "message": sent.reply.words,
                "heading": sent.reply.heading,
                "of": outcome.of,
                "root": str(outcome.root),
                "file_count": outcome.changes.total,
                "files": list(map(asdict, outcome.changes.files)),
                "patch": outcome.changes.diff,
                "notes": outcome.notes,
                "branch": outcome.branch,
                "commits": [{"repository": str(top), "id": commit} for top, commit in outcome.commits],
            }
        )


def write_copy(bridge: Bridge, copy: Listed) -> Json:
    owner, context = address_of(copy.key)
    newest, *_ = generations = bridge.contexts.generations_of(owner, context)
    check = verdict_of(bridge.dispatcher.workplaces, bridge.ledger, owner, generations)
    return {
        "context": context,
        "owner": owner,
        "conversation": conversation_key(owner, newest),
        "checkout": str(copy.checkout),
        "folder": str(copy.folder),
        "used_at": iso_time(copy.used),
        "file_count": len(copy.unkept),
        "files": copy.unkept[:_FILES_LISTED],
        "check": check and write_check(check),
        "busy": bool(bridge.ledger.unfinished(conversation_key(owner, newest))),
    }
