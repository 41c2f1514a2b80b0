"""A state directory as 1.1 wrote it, with its repository and its Codex threads. The sample is never changed."""

import json
import re
import subprocess
import time

from tests.store.test_format_1 import holds
from tests.support.caller import answer_of
from tests.support.environment import FIXTURES

SAMPLE = FIXTURES / "state-v1.1"
MADE_IN = "/tmp/sample"


def unpack(machine):
    """The sample, as if it had been made on this machine just now, so that nothing in it has expired."""
    subprocess.run(["tar", "-xmzf", SAMPLE / "machine.tar.gz", "-C", machine.root], check=True)
    for path in filter(lambda path: path.is_file(), machine.root.rglob("*")):
        if MADE_IN.encode() in (data := path.read_bytes()) and b"\0" not in data:
            if path.name == "record.json":
                data = re.sub(rb'"(at|used)": ?[\d.]+', rb'"\1":%d' % time.time(), data)
            path.write_bytes(data.replace(MADE_IN.encode(), bytes(machine.root)))


def test_it_opens_whole_with_its_pause_its_corrections_and_its_private_copies(machine):
    unpack(machine)
    bridge = machine.bridge()
    bridge.send("/retry")

    expected = (SAMPLE / "expected.json").read_text(encoding="utf-8").replace(MADE_IN, str(machine.root))
    for task_id, stored in json.loads(expected).items():
        found = {"task": bridge.get(f"/tasks/{task_id}?diff=1"), "events": bridge.events({"id": task_id})}
        assert holds(found, stored), found
    assert answer_of(bridge.finished(bridge.send("/wait", "ctx-paused"))) == "corrected"
    assert answer_of(bridge.finished(bridge.send("/wait", "ctx-held"))) == "was held"
    for context, verb in (("ctx-unkept", "/keep"), ("ctx-kept", "/undo")):
        bridge.send(verb, context)
    assert sorted(path.name for path in machine.workspace.glob("*.txt")) == ["a.txt", "unkept.txt"]
    assert len(machine.starts()) == 2 and bridge.get("/status")["damaged_files"] == []
