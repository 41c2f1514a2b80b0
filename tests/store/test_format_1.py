"""A state directory as format 1 wrote it. The sample is never changed, and must always open whole."""

import json
import shutil

from tests.support.caller import answer_of
from tests.support.environment import FIXTURES
from tests.support.waiting import until

SAMPLE = FIXTURES / "state-v1"
SAMPLE_WORKSPACE = "/tmp/sample/work space"


def holds(found, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict):
        return all(name in found and holds(found[name], value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


def test_a_format_1_directory_opens_whole_and_its_unfinished_work_goes_on(machine):
    shutil.copytree(SAMPLE / "state", machine.state.root, copy_function=shutil.copyfile)
    for record in machine.state.root.glob("live/*.json"):  # the queued task needs a folder that exists here
        here = json.dumps(str(machine.workspace)).encode()
        record.write_bytes(record.read_bytes().replace(json.dumps(SAMPLE_WORKSPACE).encode(), here))
    bridge = machine.bridge()

    expected = json.loads((SAMPLE / "expected.json").read_bytes())
    for task_id, stored in expected.items():
        found = {"task": bridge.get(f"/tasks/{task_id}?diff=1"), "events": bridge.events({"id": task_id})}
        assert holds(found, stored), found
    assert answer_of(bridge.send("/wait", "ctx-running")) == "answered while no bridge ran"
    assert answer_of(bridge.send("/wait", "ctx-queued")) == "was queued"
    assert answer_of(bridge.send("@@hold joined\n@@say joined", "ctx-joined", "m-retry")) == "joined"
    assert "was deleted" in bridge.refusal("@@say deleted", "ctx-deleted", "m-deleted")["message"]
    until(lambda: len(bridge.listed()) == len(expected) + 3, "the call in the outbox")
    streams = {row["context_id"]: (row["status"], row["model"]) for row in bridge.get("/workstreams")["workstreams"]}
    assert streams == {"ctx-shop#01": ("archived", ""), "ctx-shop#02": ("active", "m1")}
    assert len(machine.starts()) == 1 and bridge.get("/status")["damaged_files"] == []
