"""A short row for each finished task, in finishing order, so that lists need not open the records.

Rows are numbered (`n`) and a row's number gives its page. Pages are appended to or replaced whole, so reading needs
no lock; the caller serialises changes. Beside each page are its columns, from which rows are chosen and added up.
The columns can be rebuilt from the page, and the pages from the records.
"""

from __future__ import annotations

import contextlib
import itertools
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from hermes_codex.base.files import KEY_PATTERN, Json, append_line, parse_line, write_atomic
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.system import host
from hermes_codex.base.text import one_line
from hermes_codex.core.message import CONNECTION_CHECK
from hermes_codex.core.task import DELIVERY, Direction, State, Task
from hermes_codex.store import columns

PAGE_ROWS = 500
# A whole message from this list only checks that the line works.
PROBES = frozenset({"hi", "hello", "ping", "test", "测试", "收到", CONNECTION_CHECK.lower()})
T = TypeVar("T")
Condition = tuple[str, Callable[[Any], object]]  # the name of a column, and a test of its value
_Version = tuple[int, int, int] | None  # of a page; None if there is no such page


def row_of(task: Task) -> Json:
    """Return the task as lists show it, and as the index stores it."""
    call, receipt = task.call, task.receipt
    return (
        {
            "id": task.id,
            "direction": task.direction.value,
            "state": task.shown_state.value,
            "owner": task.owner,
            "conversation": task.conversation,
            "context_id": task.context_id,
            "title": task.title,
            "reply": one_line(task.answer or task.status),
            "probe": task.prompt.strip().lower() in PROBES,
            "created": task.created,
            "started": task.started,
            "updated": task.updated,
            "finished": task.finished,
            "agent": task.options.agent,
            "workspace": task.options.workspace,
            "session_id": task.session_id,
            "reason": task.reason,
            "tokens": receipt.total_tokens if receipt else 0,
            "files": receipt.changes.total if receipt else 0,
            "sender": call.profile if call and call.source == DELIVERY else task.sender,
            "source": call.source if call else "",
            "gateway_task_id": call.gateway_task_id if call else "",
            "gateway_state": call.gateway_state if call else "",
        }
        | ({"verdict": receipt.check.verdict} if receipt and receipt.check else {})
        | ({"flaw": receipt.flaw} if receipt and receipt.flaw else {})
        | _usage_of(task)
    )


def _usage_of(task: Task) -> Json:
    """Return the fields on usage, which a row from release 1.0 lacks."""
    model, tokens = (task.receipt.model, task.receipt.tokens) if task.receipt else ("", {})
    return {
        "model": model or task.options.model,
        "output_tokens": tokens.get("output", 0),
        "cached_tokens": tokens.get("cached_input", 0),
    }


def among(name: str, values: Iterable[object]) -> Condition:
    """Return the condition that a field has one of these values."""
    return name, frozenset(values).__contains__


def meets(row: Json, conditions: Iterable[Condition]) -> bool:
    return all(test(row[name]) for name, test in conditions)


class Index:
    """The pages of rows in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self._stale_file = folder / "stale"
        self._columns_lock = threading.Lock()  # or a reader could put back the columns of a deleted task
        self._summaries: dict[tuple[int, object], tuple[object, object]] = {}
        self._changes, self._counted = 0, (-1, 0)
        self._pages = sorted(int(path.stem) for path in folder.glob("*.jsonl") if path.stem.isdecimal())
        self._next = self._pages[-1] * PAGE_ROWS if self._pages else 0
        if self._pages and (newest := next(self._parse(reversed(self.lines(self._pages[-1]))), None)):
            self._next = newest["n"] + 1

    def pages(self, before: int | None = None) -> list[int]:
        """Return the pages' numbers, newest first. With `before`, only those that can hold a lower row number."""
        return [page for page in self._pages[::-1] if before is None or page * PAGE_ROWS < before]

    def read(self, page: int) -> bytes:
        try:
            return host.read_bytes(self._path(page))
        except FileNotFoundError:
            return b""

    def lines(self, page: int) -> list[bytes]:
        return self.read(page).split(b"\n")[:-1]  # a line counts once its newline is there

    def select(self, conditions: Sequence[Condition], pages: Iterable[int] | None = None) -> Iterator[Json]:
        """Yield the rows that meet every condition, newest first. Only those are parsed, as they are taken."""
        for page in self.pages() if pages is None else pages:
            version = self._version(page)
            if (places := self._lines_meeting(conditions, page, version)) is None:
                continue
            lines = self.lines(page)
            if self._version(page) == version:
                yield from self.rows_in(lines[place] for place in places)
            else:  # it changed meanwhile, so the places may be wrong
                yield from (row for row in self.rows_in(reversed(lines)) if meets(row, conditions))

    def rows(self) -> Iterator[Json]:
        """Yield every row, newest first."""
        return (row for page in self.pages() for row in self.rows_in(reversed(self.lines(page))))

    def columns(self, page: int, *names: str) -> list[list[Any]]:
        """Return each named field's values in a page, oldest first, without those of deleted tasks."""
        return list(self._columns(page, self._version(page), names))

    def rows_in(self, lines: Iterable[bytes]) -> Iterator[Json]:
        """Return the rows on these lines, without those of deleted tasks. A damaged line gets the index rebuilt."""
        return (row for row in self._parse(lines) if "state" in row)

    def summary(self, page: int, summarise: Callable[[Index, int], T]) -> T:
        """Return `summarise(index, page)`, which is worked out again only after the page has changed."""
        if (version := self._version(page)) is None:
            return summarise(self, page)
        if self._summaries.get(key := (page, summarise), (None,))[0] != version:
            self._summaries[key] = (version, summarise(self, page))
        return self._summaries[key][1]  # type: ignore[return-value]

    def count(self) -> int:
        """Return the number of tasks. This is called every second, so it reads the pages only after a change."""
        if self._counted[0] != (changes := self._changes):
            self._counted = (changes, sum(self.summary(page, _count_tasks) for page in self.pages()))
        return self._counted[1]

    def append(self, row: Json) -> None:
        page = self._next // PAGE_ROWS
        append_line(self._path(page), {"n": self._next} | row)
        self._next += 1
        if page not in self._pages[-1:]:
            self._pages.append(page)
        self._changes += 1
        if self._next % PAGE_ROWS == 0:
            self.columns(page, "n")  # it is full: make them now, and not when someone waits for a list

    def blank(self, task_ids: Collection[str]) -> None:
        """Cut these tasks' rows down to the id, which stays so that retention finds their tombstones."""
        self._change(task_ids, _blanked)

    def replace(self, row: Json) -> None:
        """Put `row` in the place of its task's row."""
        self._change([row["id"]], lambda old: old | row)

    def complete(self, page: int, fresh: Mapping[str, Json]) -> None:
        """Give a page's rows from release 1.0 the fields that they lack, from `fresh` rows by id or as blanks."""
        blank = _usage_of(_NO_TASK)
        rows = self.all_rows(page)
        for row in (row for row in rows if "state" in row and "model" not in row):
            row.update({name: fresh.get(row["id"], blank)[name] for name in blank})
        self.write_page(page, rows)

    def drop_oldest(self, tasks: int, forget: Callable[[str], None]) -> int:
        """Drop the oldest `tasks` rows, at most a page, giving each id to `forget` first. Only those are parsed."""
        page, dropped = self._pages[0], 0
        lines = self.lines(page)
        while dropped < len(lines) and tasks > 0:
            for row in self._parse([lines[dropped]]):
                tasks -= "state" in row
                forget(row["id"])
            dropped += 1
        self._write_lines(page, lines[dropped:])
        return dropped

    def all_rows(self, page: int) -> list[Json]:
        """Return a page's rows, oldest first, with those of deleted tasks."""
        return list(self._parse(self.lines(page)))

    def write_page(self, page: int, rows: list[Json]) -> None:
        self._write_lines(page, list(map(encode, rows)))
        self._save_columns(page, self._version(page), ((line, row) for line, row in enumerate(rows) if "state" in row))

    def rewrite(self, rows: Iterable[Json]) -> None:
        self.mark_stale()  # until the last page is written
        ordered = sorted(rows, key=lambda row: row.get("updated", 0))
        ordered = [{"n": 0} | row | {"n": number} for number, row in enumerate(ordered)]
        for page in sorted({*self._pages, *range(len(ordered) // PAGE_ROWS + 1)}):
            self.write_page(page, ordered[page * PAGE_ROWS : (page + 1) * PAGE_ROWS])
        self._next = len(ordered)
        self._stale_file.unlink()

    def is_stale(self) -> bool:
        return self._stale_file.exists()

    def mark_stale(self) -> None:
        with contextlib.suppress(OSError):  # then the next reader notices again
            self._stale_file.touch()

    def _change(self, task_ids: Iterable[str], change: Callable[[Json], Json]) -> None:
        missing = set(task_ids)
        for page in self.pages():
            if missing and (found := missing.intersection(*self.columns(page, "id"))):
                self.write_page(page, [change(row) if row["id"] in found else row for row in self.all_rows(page)])
                missing -= found

    def _lines_meeting(self, conditions: Sequence[Condition], page: int, version: _Version) -> Iterator[int] | None:
        """Return the places of a page's lines that meet the conditions, last first, or None if there is none."""
        fields = self._columns(page, version, [*(name for name, _ in conditions), "line"])
        places: Iterator[int] | None = None
        for (_, test), values in zip(conditions, fields, strict=False):
            places = _passing(places, test, values)
            if (first := next(places, None)) is None:
                return None  # with the other columns unparsed
            places = itertools.chain([first], places)
        lines = next(fields)
        return reversed(lines) if places is None else map(lines.__getitem__, places)

    def _columns(self, page: int, version: _Version, names: Sequence[str]) -> Iterator[list[Any]]:
        with contextlib.suppress(OSError, ValueError):
            return columns.unpack(host.read_bytes(self._columns_path(page)), names, version)
        rows = ((place, row) for place, line in enumerate(self.lines(page)) for row in self.rows_in([line]))
        return columns.unpack(self._save_columns(page, version, rows), names, version)

    def _save_columns(self, page: int, version: _Version, rows: Iterable[tuple[int, Json]]) -> bytes:
        packed = columns.pack(rows, version)
        with self._columns_lock, contextlib.suppress(OSError):  # on a full disk, lists are only slower
            if version and self._version(page) == version:
                write_atomic(self._columns_path(page), packed, durable=False)
        return packed

    def _write_lines(self, page: int, lines: list[bytes]) -> None:
        with self._columns_lock:
            self._columns_path(page).unlink(missing_ok=True)
            if lines:
                write_atomic(self._path(page), b"\n".join([*lines, b""]))
            else:
                self._path(page).unlink(missing_ok=True)
                self._summaries = {key: kept for key, kept in self._summaries.copy().items() if key[0] != page}
        self._pages = sorted({*self._pages, page} if lines else set(self._pages) - {page})
        self._changes += 1

    def _path(self, page: int) -> Path:
        return self.folder / f"{page:06d}.jsonl"

    def _columns_path(self, page: int) -> Path:
        return self.folder / f"{page:06d}.jsonl.columns"

    def _version(self, page: int) -> _Version:
        try:
            status = self._path(page).stat()
        except FileNotFoundError:
            return None
        return status.st_size, status.st_mtime_ns, status.st_ino

    def _parse(self, lines: Iterable[bytes]) -> Iterator[Json]:
        for line in lines:
            row = parse_line(line)
            if row and _is_whole(row):
                yield row
            elif line.strip():
                self.mark_stale()


_KEY = re.compile(KEY_PATTERN)
_BLANK_FIELDS = {"n", "id", "updated", "deleted"}
_NO_TASK = Task("", Direction.OUTBOUND, State.QUEUED, "", "", 0, 0)
_ROW_FIELDS = {"n", *row_of(_NO_TASK)} - _usage_of(_NO_TASK).keys()


def _is_whole(row: Json) -> bool:
    if "state" not in row:
        return row.keys() >= _BLANK_FIELDS
    return row.keys() >= _ROW_FIELDS and bool(_KEY.fullmatch(str(row["conversation"])))


def _passing(places: Iterator[int] | None, test: Callable[[Any], object], values: list[Any]) -> Iterator[int]:
    """Yield those of `places`, or else of all places from the last, whose value passes the test."""
    if places is None:
        return itertools.compress(reversed(range(len(values))), map(test, reversed(values)))
    return (place for place in places if test(values[place]))


def _blanked(row: Json) -> Json:
    return {"n": row["n"], "id": row["id"], "updated": row["updated"], "deleted": True}


def _count_tasks(index: Index, page: int) -> int:
    """Count a page's tasks without parsing it, since this runs after each task. A cut page marks the index stale."""
    data = index.read(page)
    if not data.count(b'{"n":') == data.count(b"}\n") == data.count(b"\n") > 0:
        index.mark_stale()
    return data.count(b'"state":')
