import json
import shutil
import sys

import pytest

from hermes_codex.base.state_dir import StateDir
from tests.support import fake_codex
from tests.support.caller import answer_of, shown_to_hermes
from tests.support.environment import FIXTURES, ROOT

SAMPLE = FIXTURES / "original" / "state"
RECORDS = json.loads((SAMPLE / "tasks.json").read_text(encoding="utf-8"))["tasks"]


@pytest.fixture
def old(machine):
    folder = shutil.copytree(SAMPLE, machine.root / "clone" / ".codex-a2a", copy_function=shutil.copyfile)
    (folder / "bridge.token").write_bytes(b"\xef\xbb\xbfold-token\r\n")
    (folder / "inbound.env").write_bytes(b"\xef\xbb\xbfINBOUND_REPORT_URL=x\r\nINBOUND_REPORT_TOKEN=old-inbound\r\n")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_pointed_at_the_originals_directory_the_bridge_takes_it_over_once(machine, old):
    before = contents(old)
    machine.state = StateDir(old)
    thread = "01a2acc8-9a24-71f2-a8c2-dff2a554bc27"
    fake_codex.append(
        str(machine.codex_home / f"sessions/2026/12/25/rollout-2026-12-25T10-00-00-{thread}.jsonl"),
        '{"payload": {"said": "earlier"}}',
    )
    bridge = machine.bridge_process("--state-dir", old)
    bridge.token = "old-token"

    for record in RECORDS:
        task = bridge.result("tasks/get", {"id": record["id"]}, None)
        for name in record.keys() - {"status", "artifacts", "_resultExternal", "last_heartbeat"}:
            assert task[name] == record[name], name
        assert task["status"]["state"] == record["status"]["state"]
        if "artifacts" in record:
            assert answer_of(task) == (SAMPLE / "results" / f"{record['id']}.txt").read_text(encoding="utf-8")
    assert answer_of(bridge.send("/wait", "ctx-sample-1")) == "recall: Created hello.txt"
    assert answer_of(bridge.send("@@recall", "demo-project")) == "recall: earlier"
    assert machine.state.inbound_token_file.read_text().strip() == "old-inbound"
    bridge.http("DELETE", f"/tasks/{RECORDS[0]['id']}")
    bridge.kill()

    assert len(machine.bridge_process("--state-dir", old).listed()) == len(RECORDS)  # one more, one fewer
    assert {path: path.read_bytes() for path in before} == before


def test_a_first_start_finds_the_originals_directory_beside_the_script(machine, old):
    shutil.copytree(ROOT / "hermes_codex", old.parent / "hermes_codex", copy_function=shutil.copyfile)
    for name in ("codex_a2a_bridge.py", "monitor_ui.html"):
        shutil.copy(ROOT / name, old.parent)
    before = contents(old)

    bridge = machine.bridge_process(command=(sys.executable, str(old.parent / "codex_a2a_bridge.py")))

    assert len(bridge.listed()) == len(RECORDS) and machine.state.token_file.read_text().strip() == "old-token"
    assert contents(old) == before


def test_import_on_request_can_be_repeated_and_fails_what_was_unfinished(machine, old):
    unfinished = RECORDS[3] | {"id": "task-unfinished", "status": {"state": "TASK_STATE_WORKING"}}
    (old / "tasks.json").write_text("\ufeff" + json.dumps({"tasks": [*RECORDS, unfinished]}), encoding="utf-8")

    first, second = machine.run("import", old), machine.run("import", old)

    assert "11 tasks, 6 threads, 1 workstream, 2 tokens" in first.stdout
    assert "0 tasks, 0 threads, 0 workstreams, 0 tokens" in second.stdout
    assert "not run again" in shown_to_hermes(machine.bridge().task(unfinished)) and machine.starts() == []
    assert "Stop it first" in machine.run("import", old).stderr


def test_a_damaged_task_file_is_named_and_the_threads_still_come_over(machine, old):
    (old / "tasks.json").write_bytes((old / "tasks.json").read_bytes()[:-10])
    done = machine.run("import", old)

    assert done.returncode == 1 and "tasks.json was skipped" in done.stdout and "6 threads" in done.stdout
    assert "no tasks.json" in machine.run("import", machine.workspace).stderr
