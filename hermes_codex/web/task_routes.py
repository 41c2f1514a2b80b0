"""Plain routes that list, show and delete tasks."""

from __future__ import annotations

import base64
import contextlib
import itertools

from hermes_codex.a2a import legacy, reading
from hermes_codex.a2a.standard import write_receipt, write_remarks, write_request, write_wait
from hermes_codex.base.errors import InvalidParams, NotFound
from hermes_codex.base.files import Json
from hermes_codex.base.text import iso_time
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.authority import PassphraseUnset, PassphraseWanted, Proof
from hermes_codex.bridge.history.deletion import delete_tasks
from hermes_codex.bridge.history.filters import Filter
from hermes_codex.bridge.history.lookup import full_id
from hermes_codex.core.asking import APPROVED, DENIED, PASSPHRASE_WANTED
from hermes_codex.core.events import PIECES
from hermes_codex.core.sentences import from_outside, say
from hermes_codex.core.task import OPERATOR, Direction, Task
from hermes_codex.store.index import row_of
from hermes_codex.store.tasks import DamagedTask, Gone
from hermes_codex.web.http.messages import Request, Response, error_response, json_response, worded_response

DEFAULT_ROWS, MAX_ROWS = 500, 5_000
MAX_EVENT_WAIT_MS = 5_000


class TaskRoutes:
    """Answers the routes under `/tasks`, and takes uploads."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    def listing(self, request: Request) -> Response:
        query, limit = request.query, request.number("limit", DEFAULT_ROWS, 1, MAX_ROWS)
        if query.get("direction") not in (None, *Direction):
            raise InvalidParams('"direction" must be outbound (Hermes to Codex) or inbound (Codex to Hermes).')
        equal = {"direction": query["direction"]} if "direction" in query else {}
        states = legacy.states_named(query["state"]) if "state" in query else ()
        context = query.get("context")
        contexts = () if context is None else {context, *self._bridge.contexts.generations_of(OPERATOR, context)}
        chosen = Filter(equal, states=states, contexts=contexts)
        rows = chosen.rows(self._bridge.ledger, request.optional_number("before"))
        page = list(itertools.islice(rows, limit))
        following = next(rows, None)
        while following and "n" not in following:  # unfinished tasks have no place to go on from, so all come at once
            page.append(following)
            following = next(rows, None)
        listed = [legacy.write_row(row) for row in sorted(page, key=lambda row: -row["created"])]
        return json_response({"tasks": listed} | ({"next": following["n"] + 1} if following else {}))

    def show(self, request: Request, id_or_prefix: str) -> Response:
        service = self._bridge.service
        try:
            task = service.get(id_or_prefix)
        except Gone:
            raise
        except NotFound:
            task = service.get(full_id(self._bridge.ledger, id_or_prefix))
        return json_response(write_detail(task) | ({"diff": task.diff} if "diff" in request.query else {}))

    def delete(self, request: Request, task_id: str) -> Response:
        with contextlib.suppress(DamagedTask):  # its remains still hold text
            task_id = self._bridge.ledger.get(task_id).id
        delete_tasks(self._bridge.settings.state, self._bridge.ledger, [task_id])
        return json_response({"ok": True, "message": "deleted", "deleted": task_id})

    def events(self, request: Request, task_id: str) -> Response:
        """Return a task's events past `after`. With `wait_ms`, hold the reply that long while there is nothing new."""
        after, wait = request.number("after", -1, -1, 2**62), request.number("wait_ms", 0, 0, MAX_EVENT_WAIT_MS)
        ticket = self._bridge.service.ticket(task_id)
        with contextlib.closing(self._bridge.ledger.feed.subscribe(ticket.task.id)) as changes:
            if not ticket.task.is_final and ticket.task.timeline()[-1].seq <= after:
                changes.next(wait / 1000)
        task = ticket.task
        timeline = task.timeline()
        events = [legacy.write_event(event) for event in timeline if event.seq > after]
        standing: Json = {"latest": timeline[-1].seq, "state": task.shown_state.value, "final": task.is_final}
        standing |= {"waiting": write_wait(task), "request": write_request(task), "remarks": len(task.remarks)}
        return json_response({"taskId": task.id, "events": events} | standing)

    def conversation(self, request: Request, task_id: str) -> Response:
        task = self._bridge.service.get(task_id)
        steps = (event for event in task.timeline() if event.kind not in PIECES)
        latest = {event.item or event.seq: event for event in steps}  # a command once, where it began
        messages = [legacy.write_event(event) for event in latest.values()]
        source = "inbound-report" if task.call else "memory" if not task.is_final else "file"
        return json_response({"taskId": task.id, "messages": messages, "source": source})

    def diff(self, request: Request, task_id: str) -> Response:
        task = self._bridge.service.get(task_id)
        if task.diff is None:
            why = "its workspace was not measured with git" if task.receipt else "it has not run to an end"
            raise NotFound(f"Task {task.id} has no diff, because {why}.")
        return Response(task.diff.encode("utf-8", "replace"), content_type="text/plain; charset=utf-8")

    def decide(self, request: Request, task_id: str) -> Response:
        body = from_outside(request.json())
        verdict = {"approve": APPROVED, "deny": DENIED}.get(reading.name_field(body, "decision"))
        if not verdict:
            raise InvalidParams('"decision" must be "approve" or "deny".')
        by, reason = reading.name_field(body, "by") or say("by_http"), reading.field(body, str, "reason") or ""
        proof = Proof(reading.field(body, str, "passphrase") or "", reading.name_field(body, "permit"))
        request_id = reading.name_field(body, "request")
        try:
            taken = self._bridge.service.decisions.decide(task_id, verdict, by, reason, request_id, proof)
        except PassphraseWanted as error:
            return error_response(403, PASSPHRASE_WANTED, str(error))
        except PassphraseUnset as error:
            return error_response(412, "no passphrase is set", str(error))
        return worded_response({"ok": True, "request": taken.id, "message": taken.line()})

    def upload(self, request: Request) -> Response:
        """Take one piece of a file, since a whole one may be larger than a request."""
        body = request.json()
        try:
            data = base64.b64decode(reading.field(body, str, "data") or "", validate=True)
        except ValueError:
            raise InvalidParams('"data" must be base64.') from None
        upload_id, name = reading.name_field(body, "id"), reading.name_field(body, "name")
        if not (upload_id and name):
            raise InvalidParams('An upload needs an "id" of your own choice, and the file\'s "name".')
        self._bridge.service.attachments.receive(upload_id, name, reading.field(body, int, "offset") or 0, data)
        return json_response({"ok": True})

    def internal(self, request: Request, task_id: str) -> Response:
        task = self._bridge.service.get(task_id)
        row = legacy.write_row(row_of(task))
        fields = {name: row[name] for name in ("id", "contextId", "created_at", "finished_at", "summary")}
        direction = task.direction.value if task.call else None
        return json_response(fields | {"state": f"TASK_STATE_{row['state']}", "direction": direction})


def write_detail(task: Task) -> Json:
    moments = {
        "created_at": task.created,
        "started_at": task.started,
        "finished_at": task.finished,
        "last_heartbeat": task.heartbeat,
        "last_activity": task.last_activity,
    }
    return {
        "id": task.id,
        "direction": task.direction.value,
        "state": task.shown_state.value,
        "final": task.is_final,
        "context_id": task.context_id,
        "owner": task.owner,
        "title": task.title,
        "prompt": task.prompt,
        "answer": task.answer,
        "reason": task.reason,
        "status": task.status,
        "standing": task.standing or task.status,
        "notices": list(task.notices),
        "waiting": write_wait(task),
        "request": write_request(task),
        "remarks": write_remarks(task),
        "corrections": [{"id": one.id, "text": one.text, "seen": one.id in task.heard} for one in task.corrections],
        "follows": task.follows,
        "followed_by": task.late_corrections[0].id if task.late_corrections else "",
        "inbox": task.inbox or "",
        **vars(task.options),
        "isolated": task.isolated,
        "session_id": task.session_id,
        "attachments": [one.name for one in task.attachments],
        "open_command": task.open_command,
        "resumed_from_new": task.thread_replaced,
        "source": task.call.source if task.call else "",
        "profile": task.call.profile if task.call else "",
        "gateway_task_id": task.call.gateway_task_id if task.call else "",
        "receipt": task.receipt and write_receipt(task.receipt),
    } | {name: moment and iso_time(moment) for name, moment in moments.items()}
