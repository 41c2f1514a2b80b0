"""The routes from which the page reads."""

from __future__ import annotations

import functools
import itertools
import time
from collections import deque
from collections.abc import Iterator

from hermes_codex.base.errors import InvalidParams, NotFound
from hermes_codex.base.files import Json
from hermes_codex.bridge.accepting.usual_commands import UsualCommands
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.history import overview
from hermes_codex.bridge.history.concerns import count_concerns, count_unchecked
from hermes_codex.bridge.history.conversations import ConversationList
from hermes_codex.bridge.history.search import search
from hermes_codex.bridge.history.shown_text import without_escapes
from hermes_codex.bridge.usage import report
from hermes_codex.bridge.verdicts import as_it_stands
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.options import AGENTS
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import codex_home
from hermes_codex.core.task import OPERATOR, Direction, State, Task
from hermes_codex.executors.codex.home import CodexHome
from hermes_codex.store.index import row_of
from hermes_codex.web.dashboard import export, stream
from hermes_codex.web.dashboard.changes import write_patches
from hermes_codex.web.dashboard.needs import write_needs
from hermes_codex.web.dashboard.reading import checked_key, read_filter
from hermes_codex.web.dashboard.shapes import write_activity, write_call, write_group, write_row
from hermes_codex.web.http.messages import EVENT_STREAM, JSON_TYPE, Request, Response, worded_response

CONVERSATIONS, MAX_CONVERSATIONS = 40, 200
CALLS = 10
RECENT = 8
MAX_QUERY = 500
MAX_USAGE_ROWS = 100_000


class Queries:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge, self._ledger, self._conversations = bridge, bridge.ledger, ConversationList(bridge.ledger)
        self._threads = CodexHome(codex_home(bridge.settings.environ)).thread_ids

    def choices(self, request: Request) -> Response:
        """Return the choices for the filters, and for a new task."""
        policy = self._bridge.settings.policy
        options = [
            {"name": name, "meaning": one.meaning, "choices": policy.choices(name), "files": name == "attach"}
            | {"is_wide": one.is_command or one.is_list}
            for name, one in OPTIONS.items()
        ]
        found = {"workspaces": overview.workspaces(self._ledger), "sandboxes": policy.sandboxes, "agents": AGENTS}
        return worded_response(found | {"options": options})

    def forecast(self, request: Request) -> Response:
        """Return the options that a new task on a context gets if it chooses none."""
        contexts = self._bridge.contexts
        with contexts.lock:
            options = contexts.place(OPERATOR, request.query.get("context", ""), {}).options
        return worded_response(vars(options) | UsualCommands(self._bridge.settings.state).lacking_in(options))

    def overview(self, request: Request) -> Response:
        tally, now = overview.tally(self._ledger, as_shown=True), time.time()
        finished = itertools.islice(self._ledger.store.index.rows(), RECENT)
        return worded_response(
            {
                "tally": [{"direction": way, "state": state, "calls": calls} for (way, state), calls in tally.items()],
                "concerns": count_concerns(self._ledger),
                "unchecked": count_unchecked(self._ledger),
                "activity": write_activity(overview.activity(self._ledger, now)),
                "minutes": write_activity(overview.last_day(self._ledger, now)),
                "recent": [write_row(self._with_notes(row)) for row in finished],
            }
        )

    def _with_notes(self, row: Json) -> Json:
        """Return a row with the notes of its `reply`, which the index lacks, if that is the bridge's and is shown."""
        may_be_ours = row["state"] == State.CANCELED or (row["direction"] == Direction.OUTBOUND and not row["tokens"])
        tasks = self._ledger.find([row["id"]]) if may_be_ours else []
        return row | row_of(tasks[0]) if tasks else row

    def needs(self, request: Request) -> Response:
        return worded_response(write_needs(self._bridge))

    def usage(self, request: Request) -> Response:
        """Return the usage report, with each conversation under the title that the list gives it."""
        limit = request.number("limit", report.CONVERSATIONS, 1, MAX_USAGE_ROWS)
        found = report.usage_report(self._bridge.settings, self._ledger, limit=limit)
        titles = self._conversations.titles([row["key"] for row in found["by_conversation"]])
        rows = [row | {"title": without_escapes(titles.get(row["key"], ""))} for row in found["by_conversation"]]
        return worded_response(found | {"by_conversation": rows})

    def conversations(self, request: Request) -> Response:
        threads = functools.cache(self._threads)
        wanted, limit = read_filter(request, threads), request.number("limit", CONVERSATIONS, 1, MAX_CONVERSATIONS)
        page = self._conversations.page(
            wanted, request.optional_number("before"), limit, only_noise="noise" in request.query
        )
        groups = [write_group(self._bridge, group, threads()) for group in page.groups]
        return worded_response({"conversations": groups, "next": page.next, "noise": page.noise})

    def conversation(self, request: Request, key: str) -> Response:
        """Return the latest calls; or if the one named by `call` is older, those that lead up to it.

        `later` is then the call to name for the next few.
        """
        rows = self._conversations.rows(checked_key(key), request.optional_number("before"))
        page = _take_page(rows)
        if not page:  # no error: a page that has the conversation open asks again after each deletion
            return worded_response({"conversation": None, "calls": [], "next": None, "newer": False})
        latest, wanted = page[0], request.query.get("call")
        later = None
        if wanted and all(row["id"] != wanted for row in page):
            page, later = _page_ending_at(wanted, itertools.chain(page, rows)) or (page, None)
        oldest = page[-1].get("n")
        has_older = oldest is not None and next(self._conversations.rows(key, oldest), None)
        return worded_response(
            {
                "conversation": write_group(self._bridge, self._conversations.group(latest), self._threads()),
                "calls": [
                    write_call(self._as_it_stands(task)) | {"n": row.get("n")}
                    for row in page
                    for task in self._ledger.find([row["id"]])
                ],
                "next": oldest if has_older else None,
                "newer": later is not None,
                "later": later,
            }
        )

    def _as_it_stands(self, task: Task) -> Task:
        """Return the task, with its verdict marked as stale if it is its conversation's last and the files differ."""
        has_verdict = task.receipt and task.receipt.check
        is_last = has_verdict and self._ledger.conversation(task.owner, task.context_id).checked_by == task.id
        return as_it_stands(self._bridge.dispatcher.workplaces, task) if is_last else task

    def diff(self, request: Request, task_id: str) -> Response:
        return worded_response({"patches": write_patches(self._ledger.get(task_id).diff or "")})

    def export(self, request: Request, key: str) -> Response:
        writers = {"markdown": (export.as_markdown, "text/markdown"), "json": (export.as_json, JSON_TYPE)}
        if request.query.get("format") not in writers:
            raise InvalidParams('"format" must be markdown or json.')
        write, media_type = writers[request.query["format"]]
        latest = next(self._conversations.rows(checked_key(key)), None)
        if latest is None:
            raise NotFound(say("no_calls"))
        order = sorted((row["created"], row["id"]) for row in self._conversations.rows(key))
        tasks = (task for _, task_id in order for task in self._ledger.find([task_id]))
        return Response(
            write(self._conversations.group(latest).opening, tasks), content_type=f"{media_type}; charset=utf-8"
        )

    def search(self, request: Request) -> Response:
        text = request.query.get("q", "").strip()
        if not 0 < len(text) <= MAX_QUERY:
            raise InvalidParams(say("search_length", most=MAX_QUERY))
        wanted, before = read_filter(request, self._threads), request.optional_number("before")
        newest = next(self._ledger.store.index.select([]), {"n": -1})["n"]
        after, codes = request.number("after", -1, -1, 2**62), frozenset(request.query.get("codes", "").split())
        # One that has finished since is left to the search that goes on from `newest`, or it would count twice.
        examined = search(self._ledger, text, wanted, before, after, codes)
        examined = (one for one in examined if one.row.get("n", -1) <= newest)
        return Response(stream.results(examined, newest), content_type=EVENT_STREAM)

    def changes(self, request: Request) -> Response:
        return Response(stream.changes(self._bridge), content_type=EVENT_STREAM)


def _page_ending_at(task_id: str, rows: Iterator[Json]) -> tuple[list[Json], str] | None:
    """Return the page that ends at this task, which is not the first of `rows`, and the id that ends the next page."""
    passed: deque[str] = deque(maxlen=CALLS)
    for row in rows:
        if row["id"] == task_id:
            return _take_page(itertools.chain([row], rows)), passed[0]
        passed.append(row["id"])
    return None


def _take_page(rows: Iterator[Json]) -> list[Json]:
    """Take one page of rows. It ends on a finished one if it can, since only those have a place to go on from."""
    page = []
    for row in rows:
        page.append(row)
        if len(page) >= CALLS and "n" in row:
            break
    return page
