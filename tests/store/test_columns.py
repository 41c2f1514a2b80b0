"""A page's columns are only a copy: whatever becomes of them, the right rows are chosen."""

from unittest.mock import Mock

import pytest

from hermes_codex.core.task import Direction, State, Task
from hermes_codex.store import index as index_module
from hermes_codex.store.index import Index, among, row_of

FAILED = [among("state", ["failed"])]


def add(index, number):
    state = State.FAILED if number % 2 else State.COMPLETED
    index.append(row_of(Task(f"t{number}", Direction.OUTBOUND, state, f"topic-{number}", "asked", number, number)))


def chosen(index):
    return [row["id"] for row in index.select(FAILED)]


@pytest.fixture
def index(tmp_path, monkeypatch):
    monkeypatch.setattr(index_module, "PAGE_ROWS", 4)
    index = Index(tmp_path / "index")
    for number in range(6):
        add(index, number)
    return index


def test_only_the_chosen_rows_of_a_full_page_are_parsed(index, monkeypatch):
    monkeypatch.setattr(index_module, "parse_line", parse := Mock(wraps=index_module.parse_line))

    assert [row["id"] for row in index.select(FAILED, [0])] == ["t3", "t1"] and parse.call_count == 2


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:99], lambda data: data.replace(b"failed", b"fai1ed"), lambda data: None],
    ids=["emptied", "cut", "changed", "absent"],
)
def test_damaged_or_absent_columns_are_made_again(index, damage):
    path = index.folder / "000000.jsonl.columns"
    whole = path.read_bytes()
    path.unlink() if damage(whole) is None else path.write_bytes(damage(whole))

    assert (chosen(index), path.read_bytes(), index.is_stale()) == (["t5", "t3", "t1"], whole, False)


def test_columns_follow_each_change_and_keep_nothing_of_a_task_that_is_gone(index):
    assert chosen(index) == ["t5", "t3", "t1"]
    add(index, 7)
    index.blank(["t5"])
    index.drop_oldest(2, lambda task_id: None)
    stored = b"".join(path.read_bytes() for path in index.folder.iterdir())

    assert (chosen(index), b"topic-5" in stored, b"topic-1" in stored) == (["t7", "t3"], False, False)


def test_rows_are_chosen_when_the_columns_cannot_be_saved(index, monkeypatch):
    monkeypatch.setattr(index_module, "write_atomic", Mock(side_effect=OSError("no room")))

    assert chosen(index) == ["t5", "t3", "t1"]


def test_a_page_that_shifts_between_its_columns_and_its_lines_gives_the_right_rows(index, monkeypatch):
    def shift_then_read(page):
        monkeypatch.setattr(index, "lines", lines)
        index.drop_oldest(1, lambda task_id: None)
        return lines(page)

    lines = index.lines
    monkeypatch.setattr(index, "lines", shift_then_read)

    assert [row["id"] for row in index.select(FAILED, [0])] == ["t3", "t1"]


def test_a_row_with_a_damaged_key_costs_only_itself(index):
    page, key = index.folder / "000000.jsonl", index.all_rows(0)[1]["conversation"].encode()
    page.write_bytes(page.read_bytes().replace(key, b"z" + key))

    assert (chosen(index), index.is_stale()) == (["t5", "t3"], True)
