"""State directories as releases wrote them, with their repositories and Codex threads. No sample is ever changed."""

import json
import re
import subprocess
import time

from tests.store.test_format_1 import holds
from tests.support.caller import answer_of, shown_to_hermes
from tests.support.environment import FIXTURES

MADE_IN = "/tmp/sample"


def unpack(machine, sample):
    """The sample, as if it had been made on this machine just now, so that nothing in it has expired."""
    subprocess.run(["tar", "-xmzf", FIXTURES / sample / "machine.tar.gz", "-C", machine.root], check=True)
    for path in filter(lambda path: path.is_file(), machine.root.rglob("*")):
        if MADE_IN.encode() in (data := path.read_bytes()) and b"\0" not in data:
            if path.name == "record.json":
                data = re.sub(rb'"(at|used)": ?[\d.]+', rb'"\1":%d' % time.time(), data)
            path.write_bytes(data.replace(MADE_IN.encode(), bytes(machine.root)))


def assert_tasks_are_whole(machine, bridge, sample):
    expected = (FIXTURES / sample / "expected.json").read_text(encoding="utf-8").replace(MADE_IN, str(machine.root))
    for task_id, stored in json.loads(expected).items():
        found = {"task": bridge.get(f"/tasks/{task_id}?diff=1"), "events": bridge.events({"id": task_id})}
        assert holds(found, stored), found


def test_1_1_opens_whole_with_its_pause_its_corrections_and_its_private_copies(machine):
    unpack(machine, "state-v1.1")
    bridge = machine.bridge()
    bridge.send("/retry")

    assert_tasks_are_whole(machine, bridge, "state-v1.1")
    assert answer_of(bridge.finished(bridge.send("/wait", "ctx-paused"))) == "corrected"
    assert answer_of(bridge.finished(bridge.send("/wait", "ctx-held"))) == "was held"
    for context, verb in (("ctx-unkept", "/keep"), ("ctx-kept", "/undo")):
        bridge.send(verb, context)
    assert sorted(path.name for path in machine.workspace.glob("*.txt")) == ["a.txt", "unkept.txt"]
    assert len(machine.starts()) == 2 and bridge.get("/status")["damaged_files"] == []


def test_1_2_opens_whole_with_its_verdicts_its_join_and_the_job_that_a_failed_check_holds(machine):
    unpack(machine, "state-v1.2")
    bridge = machine.bridge()

    assert_tasks_are_whole(machine, bridge, "state-v1.2")
    assert "did not pass its check" in shown_to_hermes(bridge.send("/status", "waiting"))
    bridge.send("@@write rate 1", "failed")
    assert answer_of(bridge.finished(bridge.send("/wait", "waiting"))) == "went on"
    for context, verb in (("joined", "/keep"), ("in-place", "/undo")):
        bridge.send(verb, context)
    assert sorted(path.name for path in machine.workspace.glob("*.txt")) == ["other.txt", "repaired.txt"]
    assert (machine.workspace / ".env").read_text() == "MODE=sample\n"
    assert len(machine.starts()) == 2 and bridge.get("/status")["damaged_files"] == []
