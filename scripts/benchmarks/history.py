"""Fills a state directory with a long, believable history, far faster than a bridge would."""

from __future__ import annotations

import random
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace

from hermes_codex.base.files import key_for
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.state_dir import StateDir
from hermes_codex.core import records
from hermes_codex.core.changes import Changes
from hermes_codex.core.events import Event
from hermes_codex.core.options import Options
from hermes_codex.core.receipt import Receipt
from hermes_codex.core.task import Direction, ReportedCall, State, Task
from hermes_codex.store.index import PAGE_ROWS, Index, row_of
from hermes_codex.store.ownership import mark_format
from hermes_codex.store.shelf import FORMAT, Shelf
from hermes_codex.store.tasks import Entry

YEAR = 365 * 86_400
OLDEST_WORKSPACE = "/projects/first"  # only the oldest task has it, so a filter for it must read every page
_GOALS = ("Fix the failing date parser test", "修复登录页面的超时问题", "Add paging to the orders endpoint")
_ANSWER = "I changed the parser so that it accepts a trailing Z, added two tests, and ran the whole suite. " * 3


def fill(state: StateDir, count: int) -> None:
    """Write `count` finished tasks, spread over the past year, into an empty state directory that no bridge has open.

    A bridge keeps them only with a --max-tasks of at least `count`.
    """
    state.create()
    mark_format(state)
    shelf, index = Shelf(state, "tasks", Entry), Index(state.root / "index")
    for prefix in range(256):
        (shelf.folder / f"{prefix:02x}").mkdir(exist_ok=True)
    rows = []
    for number, task in enumerate(_tasks(count)):
        shelf.path(key_for(task.id)).write_bytes(encode({"v": FORMAT, "record": records.dump(Entry(task))}))
        rows.append({"n": number} | row_of(task))
        if len(rows) == PAGE_ROWS or number == count - 1:
            index.write_page(number // PAGE_ROWS, rows)
            rows = []


def _tasks(count: int) -> Iterator[Task]:
    """A fifth belong to one endless conversation, a fifth are calls to Hermes, and the rest come about five a topic."""
    chance, began = random.Random(1), time.time() - YEAR
    for number in range(count):
        at, kind = began + YEAR * number / count, chance.random()
        topic = 0 if kind < 0.2 else 1 + number // 8
        task = Task(
            str(uuid.UUID(int=chance.getrandbits(128), version=4)),
            Direction.OUTBOUND,
            State.COMPLETED,
            f"ctx-topic-{topic}",
            f"【目标】{chance.choice(_GOALS)} ({number})\n【交付与验收】The whole test suite passes.",
            at,
            at + 40,
            options=Options(
                f"/projects/app-{topic % 7}" if number else OLDEST_WORKSPACE, "workspace-write", "", "codex"
            ),
            session_id=str(uuid.UUID(key_for(str(topic)), version=4)),
            started=at + 1,
            finished=at + 40,
            events=(Event("command", "pytest -q", at + 20, 1, "item_0", "completed", "12 passed", 0),),
            answer=_ANSWER,
            receipt=Receipt(Changes("git", [], 0), tokens={"input": 12_000, "output": 400}, run_seconds=39),
        )
        if kind > 0.8 and number:
            call, context = ReportedCall("hermes_mcp", task.id), f"question-{number // 10}"
            task = replace(task, direction=Direction.INBOUND, call=call, context_id=context, options=Options())
            task = replace(task, session_id="", events=(), receipt=None)
        elif kind > 0.78:
            task = replace(task, prompt="ping", answer="pong", context_id=f"ctx-ping-{number}")
        elif kind > 0.74:
            task = replace(task, state=State.FAILED, answer="", reason="timeout", status="Stopped at its time limit.")
        yield task
