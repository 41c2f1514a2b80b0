"""A short row for each finished task, in finishing order, so that lists need not open the records.

Rows are numbered (`n`) and a row's number gives its page. Pages are appended to or replaced whole, so reading needs
no lock; the caller serialises changes. All of it can be rebuilt from the records.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from hermes_codex.core.message import CONNECTION_CHECK
from hermes_codex.core.task import DELIVERY, Direction, State, Task
from hermes_codex.files import Json, append_line, parse_line, write_atomic
from hermes_codex.jsonrpc import encode
from hermes_codex.system import host
from hermes_codex.text import one_line

PAGE_ROWS = 500
# A whole message from this list only checks that the line works.
PROBES = frozenset({"hi", "hello", "ping", "test", "测试", "收到", CONNECTION_CHECK.lower()})
T = TypeVar("T")


def row_of(task: Task) -> Json:
    """The order of the fields is part of the format: `bridge/history` finds them with patterns."""
    call, receipt = task.call, task.receipt
    return {
        "id": task.id,
        "direction": task.direction.value,
        "state": task.state.value,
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


def needle(name: str, value: object) -> bytes:
    """The bytes that a line holds exactly when its row has this value: inside a text, the quotes would be escaped."""
    return encode({name: value})[1:-1] + b","


def lines_holding(data: bytes, needles: Collection[bytes]) -> list[bytes]:
    """Last line first. A line counts once its newline is there."""
    if not needles:
        return data.split(b"\n")[-2::-1]
    first_at = {wanted: data.find(wanted) for wanted in needles}
    if -1 in first_at.values():
        return []
    rarest = max(first_at, key=first_at.__getitem__)  # or at least the one that turns up last
    lines, end = [], 0
    while (found := data.find(rarest, end)) >= 0 and (end := data.find(b"\n", found)) >= 0:
        lines.append(data[data.rfind(b"\n", 0, found) + 1 : end])
    for wanted in first_at.keys() - {rarest}:
        lines = [line for line in lines if wanted in line]
    return lines[::-1]


class Index:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self._stale_file = folder / "stale"
        self._summaries: dict[tuple[int, object], tuple[object, object]] = {}
        self._changes, self._counted = 0, (-1, 0)
        self._pages = sorted(int(path.stem) for path in folder.glob("*.jsonl") if path.stem.isdecimal())
        self._next = self._pages[-1] * PAGE_ROWS if self._pages else 0
        if self._pages and (newest := next(self._parse(reversed(self.lines(self._pages[-1]))), None)):
            self._next = newest["n"] + 1

    def pages(self, before: int | None = None) -> list[int]:
        """Newest first. With `before`, those that can hold a row with a lower number."""
        return [page for page in self._pages[::-1] if before is None or page * PAGE_ROWS < before]

    def read(self, page: int) -> bytes:
        try:
            return host.read_bytes(self._path(page))
        except FileNotFoundError:
            return b""

    def lines(self, page: int) -> list[bytes]:
        return self.read(page).split(b"\n")[:-1]  # a line counts once its newline is there

    def page_rows(self, page: int, needles: Collection[bytes] = ()) -> Iterator[Json]:
        """One page's rows that hold every needle, newest first."""
        return self.rows_in(lines_holding(self.read(page), needles))

    def rows(self, needles: Collection[bytes] = ()) -> Iterator[Json]:
        return (row for page in self.pages() for row in self.page_rows(page, needles))

    def rows_in(self, lines: Iterable[bytes]) -> Iterator[Json]:
        """Without those of deleted tasks. A damaged line gets the index rebuilt."""
        return (row for row in self._parse(lines) if "state" in row)

    def summary(self, page: int, summarise: Callable[[Index, int], T]) -> T:
        """`summarise(index, page)`, worked out again only after the page has changed."""
        try:
            status = self._path(page).stat()
        except FileNotFoundError:
            return summarise(self, page)
        version, key = (status.st_size, status.st_mtime_ns, status.st_ino), (page, summarise)
        if self._summaries.get(key, (None,))[0] != version:
            self._summaries[key] = (version, summarise(self, page))
        return self._summaries[key][1]  # type: ignore[return-value]

    def count(self) -> int:
        """Asked every second, so it looks at the pages only after a change."""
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

    def blank(self, task_ids: Collection[str]) -> None:
        """Cut these tasks' rows down to the id, which stays so that retention finds their tombstones."""
        missing = set(task_ids)
        for page in self.pages():
            data = self.read(page) if missing else b""
            if len(missing) > 20 or any(needle("id", task_id) in data for task_id in missing):
                rows = self.all_rows(page)
                if found := missing.intersection(row["id"] for row in rows):
                    self.write_page(page, [_blanked(row) if row["id"] in found else row for row in rows])
                    missing -= found

    def replace(self, row: Json) -> None:
        """Put `row` in the place of its task's row."""
        for page in self.pages():
            if needle("id", row["id"]) in self.read(page):
                self.write_page(page, [old | row if old["id"] == row["id"] else old for old in self.all_rows(page)])
                return

    def drop_oldest(self, tasks: int, forget: Callable[[str], None]) -> int:
        """Drop that many tasks' rows, at most a page, once `forget` has had each id. Only those rows are parsed."""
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
        """Oldest first, with those of deleted tasks."""
        return list(self._parse(self.lines(page)))

    def write_page(self, page: int, rows: list[Json]) -> None:
        self._write_lines(page, list(map(encode, rows)))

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

    def _write_lines(self, page: int, lines: list[bytes]) -> None:
        if lines:
            write_atomic(self._path(page), b"\n".join([*lines, b""]))
        else:
            self._path(page).unlink(missing_ok=True)
            self._summaries = {key: kept for key, kept in self._summaries.copy().items() if key[0] != page}
        self._pages = sorted({*self._pages, page} if lines else set(self._pages) - {page})
        self._changes += 1

    def _path(self, page: int) -> Path:
        return self.folder / f"{page:06d}.jsonl"

    def _parse(self, lines: Iterable[bytes]) -> Iterator[Json]:
        for line in lines:
            row = parse_line(line)
            if row and row.keys() >= (_ROW_FIELDS if "state" in row else _BLANK_FIELDS):
                yield row
            elif line.strip():
                self.mark_stale()


_BLANK_FIELDS = {"n", "id", "updated", "deleted"}
_ROW_FIELDS = {"n", *row_of(Task("", Direction.OUTBOUND, State.QUEUED, "", "", 0, 0))}


def _blanked(row: Json) -> Json:
    return {"n": row["n"], "id": row["id"], "updated": row["updated"], "deleted": True}


def _count_tasks(index: Index, page: int) -> int:
    """Counts without parsing, and notices a page that was cut short or overwritten."""
    data = index.read(page)
    if not data.count(b'{"n":') == data.count(b"}\n") == data.count(b"\n") > 0:
        index.mark_stale()
    return data.count(b'"state":')
