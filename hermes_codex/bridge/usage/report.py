"""The usage report, which the route, the command and the chat message all show."""

from __future__ import annotations

import heapq
import itertools
import time
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta

from hermes_codex.base.files import Json
from hermes_codex.base.text import iso_time
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.bridge.usage.totals import Totals
from hermes_codex.core.settings import Settings, codex_home
from hermes_codex.core.task import OPERATOR
from hermes_codex.core.workstream import workstream_name
from hermes_codex.executors.codex.home import CodexHome
from hermes_codex.executors.codex.quota import last_quota
from hermes_codex.store.index import among

DAYS, CONVERSATIONS = 30, 10
_FIGURES = ("tasks", "tokens", "input", "cached_input", "output")
_THREADS_READ = 3


def usage_report(
    settings: Settings, ledger: Ledger, reader: str = OPERATOR, days: int = DAYS, limit: int = CONVERSATIONS
) -> Json:
    """Return tokens by day, model and conversation, and the plan's quota. A guest gets only their own, and no quota.

    The report covers the last `days` days by this machine's clock, today included, and the `limit` largest
    conversations.
    """
    ledger.live()  # this puts a task that has only just ended into the index
    dates = [date.today() - timedelta(back) for back in reversed(range(days))]
    midnights = [datetime(day.year, day.month, day.day).timestamp() for day in dates]
    totals = Totals(ledger.store.index, midnights, None if reader == OPERATOR else reader)
    total: Counter[str] = Counter()
    by_day: defaultdict[int, Counter[str]] = defaultdict(Counter)
    by_model: defaultdict[tuple[str, str | None], Counter[str]] = defaultdict(Counter)
    for (day, agent, model), (tasks, tokens, output, cached) in totals.by_day_and_model.items():
        kinds = {} if model is None else {"input": tokens - output, "cached_input": cached, "output": output}
        for figures in (total, by_day[day], by_model[agent, model]):
            figures.update(kinds, tasks=tasks, tokens=tokens)
    models = sorted(by_model.items(), key=lambda item: -item[1]["tokens"])
    largest = heapq.nlargest(limit, totals.by_conversation, key=totals.by_conversation.__getitem__)
    return {
        "days": days,
        "since": iso_time(midnights[0]),
        "total": _written(total),
        "by_day": [{"day": str(dates[day])} | _written(by_day[day]) for day in sorted(by_day, reverse=True)],
        "by_model": [{"agent": agent, "model": model} | _written(figures) for (agent, model), figures in models],
        "by_conversation": [found for key in largest if (found := _conversation(ledger, totals, key))],
        "conversations": len(totals.by_conversation),
        "quota": _quota(settings, ledger) if reader == OPERATOR else None,
    }


def _written(figures: Counter[str]) -> Json:
    return {name: figures[name] for name in _FIGURES}


def _conversation(ledger: Ledger, totals: Totals, key: str) -> Json | None:
    """Return one conversation's entry in the report, or None if it was deleted just now."""
    tokens, tasks, page = totals.by_conversation[key]
    row = next(ledger.store.index.select([among("conversation", [key])], [page]), None)
    return row and {
        "key": key,
        "context_id": row["context_id"],
        "workstream": workstream_name(row["context_id"])[0],
        "owner": row["owner"],
        "title": row["title"],
        "tasks": tasks,
        "tokens": tokens,
    }


def _quota(settings: Settings, ledger: Ledger) -> list[Json]:
    index = ledger.store.index
    rows = index.select([among("agent", ["codex"]), ("session_id", bool)], index.pages()[:2])
    threads = {row["session_id"] for row in itertools.islice(rows, _THREADS_READ)}
    threads |= {task.session_id for task in ledger.running() if task.options.agent == "codex"}
    return [
        {
            "limit": window.limit,
            "window_minutes": window.minutes or None,
            "used_percent": window.used_percent,
            "resets_at": iso_time(window.resets_at) if window.resets_at else None,
            "has_reset": 0 < window.resets_at <= time.time(),
            "reported_at": iso_time(window.reported_at),
        }
        for window in last_quota(CodexHome(codex_home(settings.environ)), threads)
    ]
