import errno
import json
import os

import pytest

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import key_for
from hermes_codex.base.system import host
from hermes_codex.core.task import Direction, State, Task
from hermes_codex.store import index, tasks
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.waiting import until


@pytest.fixture
def disk(monkeypatch):
    """Set `disk.full`, and whatever the bridge tries to make durable fails as on a full disk."""

    class Disk:
        full = False

    def sync_file(descriptor):
        if Disk.full:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(host, "sync_file", sync_file)
    return Disk


def record_of(machine, task):
    return until(lambda: next(machine.state.root.glob(f"tasks/*/{key_for(task['id'])}.json"), None))


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-10])


def add_history(bridge, size):
    for number in range(size):
        task = Task(
            f"t{number}", Direction.OUTBOUND, State.COMPLETED, "ctx-old", "old", number, number, finished=number
        )
        bridge.inside.ledger.put(task)


def test_a_damaged_record_costs_only_itself_is_reported_and_is_not_run_again(machine, bridge):
    damaged, whole = bridge.send("@@say private", "a", "m1"), bridge.send("@@say whole", "b")
    bridge.stop()
    cut_short(record_of(machine, damaged))
    bridge = machine.bridge()

    assert "damaged" in bridge.refusal("@@say private", "a", "m1")["message"] and len(machine.starts()) == 2
    assert answer_of(bridge.task(whole)) == "whole" and len(bridge.get("/status")["damaged_files"]) == 1
    assert bridge.http("DELETE", f"/tasks/{damaged['id']}").status == 200
    until(lambda: not machine.files_holding("private"), "the run's folder to go too")


def test_a_task_is_not_run_again_after_a_kill_just_as_its_damaged_record_was_set_aside(machine, bridge):
    record = record_of(machine, bridge.send("@@say once", "a", "m1"))
    bridge.stop()
    machine.state.damaged.mkdir()
    record.rename(machine.state.damaged / f"{record.stem}.tasks.0000.bad")

    assert "damaged" in machine.bridge().refusal("@@say once", "a", "m1")["message"] and len(machine.starts()) == 1


def test_damaged_conversations_and_workstreams_keep_their_thread_options_and_generation(machine, bridge):
    bridge.send("@@say old", "job")
    bridge.http("POST", "/workstreams/job/rotate")
    bridge.send("/sandbox read-only\n@@say one", "job")
    bridge.stop()
    for folder in ("conversations", "workstreams"):
        for record in (machine.state.root / folder).glob("*/*.json"):
            cut_short(record)
    bridge = machine.bridge()

    assert answer_of(bridge.send("/wait", "job")) == "one"
    task = bridge.send("@@recall", "job")
    assert answer_of(task) == "recall: one"
    assert (task["metadata"]["sandbox"], task["metadata"]["resolvedContextId"]) == ("read-only", "ctx-job#02")


def test_a_bridge_that_starts_on_a_full_disk_is_found_once_there_is_room(machine, monkeypatch):
    def no_room(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    machine.bridge().stop()
    with monkeypatch.context() as patch:
        patch.setattr("hermes_codex.store.ownership.write_json", no_room)
        bridge = machine.bridge()
        assert "that disk is full" in machine.run("stop").stderr

    assert until(machine.state.running_bridge)["url"] == bridge.url


def test_a_task_stays_queued_while_there_is_no_room_for_its_output(machine, bridge, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("hermes_codex.bridge.running.dispatcher.ROOM_TO_RUN", 2**70)
        task = bridge.submit("hi")
        assert state_of(task) == "submitted" and "the disk is full" in shown_to_hermes(task)

    assert answer_of(bridge.finished(task)) == "ok"


@pytest.mark.parametrize("change", [(b"}}}", b""), (b'"task":', b'"tasj":'), (b'"codex"', b'"codey"')])
def test_a_damaged_unfinished_task_costs_only_itself_and_its_run_is_ended(machine, bridge, change):
    running, queued = bridge.submit("@@hold never"), bridge.submit("@@say next")
    machine.await_start("@@hold")
    bridge.stop()
    record = machine.state.root / "live" / f"{key_for(running['id'])}.json"
    record.write_bytes(record.read_bytes().replace(*change))
    bridge = machine.bridge()

    assert answer_of(bridge.finished(queued)) == "next" and bridge.get("/metrics")["damagedRecords"] == 1
    until(lambda: not any(machine.state.runs.iterdir()), "the orphaned run to be cleared away")


def test_a_runs_files_go_later_if_one_is_open_when_it_ends(machine, bridge, monkeypatch):
    def unlink_as_on_windows(path, unlink=os.unlink, **where):
        if os.path.basename(path) == "prompt":
            raise PermissionError(errno.EACCES, "Sharing violation")
        unlink(path, **where)

    with monkeypatch.context() as while_open:
        while_open.setattr(os, "unlink", unlink_as_on_windows)
        assert answer_of(bridge.send("@@say ok")) == "ok"
        until(lambda: not bridge.inside.dispatcher.runs(), "the run to end")
        assert list(machine.state.runs.glob("*/1/prompt"))

    until(lambda: not any(machine.state.runs.iterdir()), "the run's folder to go")


@pytest.mark.parametrize("damage", [cut_short, lambda page: page.write_bytes(b"\0" * 99), lambda page: page.unlink()])
def test_a_damaged_index_is_rebuilt_from_the_records(machine, bridge, damage):
    add_history(bridge, 5)
    before = bridge.listed()
    bridge.stop()
    damage(machine.state.root / "index" / "000000.jsonl")
    bridge = machine.bridge()

    until(lambda: bridge.listed() == before, "the index to be rebuilt")


def test_a_full_disk_gives_a_clear_error_and_the_bridge_recovers_by_itself(machine, disk, bridge):
    running = bridge.submit("@@hold gate\n@@say kept")
    queued = bridge.submit("@@say queued")
    machine.await_start("@@hold")
    disk.full = True
    machine.open_gate("gate")

    assert "the disk is full" in bridge.refusal("@@say refused", "job", "m1")["message"]
    until(lambda: "the disk is full" in shown_to_hermes(bridge.task(running)))
    disk.full = False
    assert [answer_of(bridge.finished(task)) for task in (running, queued)] == ["kept", "queued"]
    assert answer_of(bridge.send("@@say refused", "job", "m1")) == "refused" and len(machine.starts()) == 3


@pytest.mark.parametrize("step", ["hermes_codex.store.index.Index.append", "hermes_codex.store.shelf.Shelf.take_from"])
def test_filing_that_was_cut_off_is_completed_once_by_the_next_bridge(machine, bridge, monkeypatch, step):
    def fail(*_):
        raise tasks.StorageError("cut off")

    with monkeypatch.context() as patch:
        patch.setattr(step, fail)
        task = bridge.send("@@say one", "job")
        bridge.stop()
    bridge = machine.bridge()

    assert answer_of(bridge.send("@@recall", "job")) == "recall: one"
    assert [row["id"] for row in bridge.listed()].count(task["id"]) == 1
    assert bridge.get("/workstreams")["workstreams"][0]["message_count"] == 2


def test_retention_keeps_the_newest_finished_tasks_and_every_unfinished_one(machine, disk, monkeypatch):
    monkeypatch.setattr(index, "PAGE_ROWS", 4)
    bridge = machine.bridge("--max-tasks", 3)
    running = bridge.submit("@@hold never")
    with bridge.inside.ledger._filing:
        add_history(bridge, 11)
        bridge.inside.ledger.delete(["t1", "t9"])

    until(lambda: [row["id"] for row in bridge.listed()] == [running["id"], "t10", "t8", "t7"])
    until(lambda: len(list(machine.state.root.glob("tasks/*/*.json"))) == 4, "three records and one tombstone")
    assert state_of(bridge.task(running)) == "working"


def test_a_listing_pages_through_everything_once(bridge, disk, monkeypatch):
    monkeypatch.setattr(index, "PAGE_ROWS", 4)
    add_history(bridge, 11)
    seen, query = [], "limit=3"
    while query:
        page = bridge.get(f"/tasks?{query}")
        seen += [row["id"] for row in page["tasks"]]
        query = "next" in page and f"limit=3&before={page['next']}"

    assert seen == [f"t{number}" for number in reversed(range(11))]


def test_delete_removes_the_text_and_a_resend_does_not_run_it_again(machine, bridge):
    task = bridge.send("a private prompt\n@@say private answer", "ctx-1", "m1")

    assert bridge.http("DELETE", f"/tasks/{task['id']}").status == 200
    until(lambda: machine.files_holding("private") == [])
    assert "was deleted" in bridge.refusal("a private prompt\n@@say private answer", "ctx-1", "m1")["message"]
    assert bridge.listed() == [] and bridge.get("/metrics")["tasks"]["total"] == 0


def test_a_newer_format_is_refused_untouched(machine):
    machine.state.root.mkdir()
    machine.state.format_file.write_text(json.dumps({"v": 99}))

    with pytest.raises(SetupError, match="storage format 99"):
        machine.bridge()
    assert [path.name for path in machine.state.root.iterdir()] == ["format.json"]


def test_starting_reads_no_finished_record(machine, bridge, disk):
    add_history(bridge, 3)
    bridge.stop()
    for record in machine.state.root.glob("tasks/*/*.json"):
        cut_short(record)
    bridge = machine.bridge()

    assert answer_of(bridge.send("hi")) == "ok" and len(bridge.listed()) == 4
    assert bridge.get("/status")["damaged_files"] == []


def test_the_users_own_files_in_the_state_directory_are_left_alone(machine):
    own = [machine.state.root / name for name in ("runs/experiment/log.txt", "live/a.json", "tasks/work/todo.json")]
    for path in own:
        path.parent.mkdir(parents=True)
        path.write_text("mine")
    bridge = machine.bridge()

    assert answer_of(bridge.send("hi")) == "ok"
    until(lambda: not bridge.inside.ledger.store.index.is_stale())
    assert [path.read_text() for path in own] == ["mine"] * 3
