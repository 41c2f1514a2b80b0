"""The bridge on real Codex, in both versions that we support, with a scripted model."""

import json
import os
import signal
import subprocess

import pytest

from tests.support import real_agents
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.fake_gateway import FakeGateway
from tests.support.fake_hermes_host import FakeHermes
from tests.support.mcp_process import HERMES_MCP_SERVER
from tests.support.waiting import until


def register_call_hermes(machine, gateway, name="hermes", **variables):
    variables["HERMES_A2A_URL"], gateway.plugin = gateway.url, FakeHermes(machine)
    real_agents.add_to_config(machine, real_agents.mcp_server_config(name, HERMES_MCP_SERVER, variables))


def git(folder, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def test_a_request_writes_a_file_and_a_follow_up_remembers(machine, codex):
    bridge = machine.bridge("--codex", codex)
    first = bridge.send("@@run echo hello > hello.txt\n@@say Created 你好", "job")
    second = bridge.send("@@run echo again >> hello.txt\n@@recall", "job")

    assert answer_of(first) == "Created 你好"
    assert "added hello.txt (+1 -0)" in shown_to_hermes(first)
    assert answer_of(second) == "recall: Created 你好"
    assert (machine.workspace / "hello.txt").read_text() == "hello\nagain\n"
    assert second["metadata"]["sessionId"] == first["metadata"]["sessionId"]
    # Each turn makes two model calls of five output tokens, which Codex reports as a running total.
    assert [task["metadata"]["receipt"]["tokens"]["output"] for task in (first, second)] == [10, 10]
    [stream] = bridge.get("/workstreams")["workstreams"]
    assert (
        stream["message_count"] == 2 and stream["file_size"] == machine.transcript(stream["session_id"]).stat().st_size
    )
    assert 1_000 < stream["estimated_tokens"] < second["metadata"]["receipt"]["tokens"]["input"]


def test_two_read_only_turns_cannot_write_though_the_config_allows_it(machine, codex):
    config = machine.codex_home / "config.toml"
    config.write_text('sandbox_mode = "danger-full-access"\n' + config.read_text())
    bridge = machine.bridge("--codex", codex)
    first = bridge.send("/sandbox read-only\n@@run echo x > a.txt\n@@say done", "ctx-1")
    second = bridge.send("@@run echo x > b.txt\n@@say done", "ctx-1")

    assert list(machine.workspace.glob("*.txt")) == []
    assert all("No files changed" in shown_to_hermes(task) for task in (first, second))


def test_a_failed_follow_up_gives_its_cause_and_is_not_run_again(machine, codex):
    bridge = machine.bridge("--codex", codex)
    bridge.send("@@say one", "ctx-1")
    failed = bridge.send("@@run echo x >> once.txt\n@@fail 401", "ctx-1")

    assert state_of(failed) == "failed" and "artifacts" not in failed
    assert "codex login" in shown_to_hermes(failed) and "added once.txt" in shown_to_hermes(failed)
    assert (machine.workspace / "once.txt").read_text() == "x\n"
    assert answer_of(bridge.send("@@recall", "ctx-1")) == "recall: one"


def test_a_new_thread_is_started_when_the_old_one_was_deleted(machine, codex):
    bridge = machine.bridge("--codex", codex)
    first = bridge.send("@@say one", "ctx-1")
    until(lambda: not any(machine.state.runs.iterdir()))
    machine.transcript(first["metadata"]["sessionId"]).unlink()
    second = bridge.send("@@say two", "ctx-1")

    assert answer_of(second) == "two" and second["metadata"]["resumedFromNew"] is True
    assert "is gone" in shown_to_hermes(second)


def test_a_task_survives_kill_9_of_the_bridge(machine, codex):
    script = "@@run echo x >> ran.txt; until [ -e go ]; do sleep 0.05; done\n@@say survived"
    bridge = machine.bridge_process("--codex", codex)
    bridge.submit(script, "job")
    until((machine.workspace / "ran.txt").exists)
    os.kill(bridge.process.pid, signal.SIGKILL)
    bridge.kill()
    (machine.workspace / "go").touch()

    assert answer_of(machine.bridge_process("--codex", codex).send("/wait", "job")) == "survived"
    assert (machine.workspace / "ran.txt").read_text() == "x\n"


def test_cancel_ends_a_grandchild_in_its_own_session(machine, codex):
    bridge = machine.bridge("--codex", codex, "--sandbox", "danger-full-access")
    task = bridge.submit("@@run setsid sh -c 'echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 60' & sleep 60")
    pid = int(until(lambda: (machine.workspace / "pid").exists() and (machine.workspace / "pid").read_text()))
    canceled = bridge.cancel(task)

    assert state_of(canceled) == "canceled" and "added pid" in shown_to_hermes(canceled)
    with pytest.raises(ProcessLookupError):
        until(lambda: os.kill(pid, 0), "the grandchild to go", patience=5)


@pytest.mark.parametrize("entry", ["hermes", "some_other_name"])
def test_a_run_cannot_call_hermes_back_by_default(machine, codex, entry):
    with FakeGateway() as gateway:
        # A state directory of its own, so that only the thread's label can give the run away.
        register_call_hermes(machine, gateway, entry, HERMES_CODEX_STATE_DIR=machine.root / "elsewhere")
        task = machine.bridge("--codex", codex).send('@@tool call_hermes {"message": "@@say called back"}')

        assert ("no such tool" if entry == "hermes" else "--allow-callback") in answer_of(task)
        assert not gateway.tasks


def test_with_allow_callback_both_directions_show_in_the_bridge(machine, codex):
    with FakeGateway() as gateway:
        register_call_hermes(machine, gateway)
        bridge = machine.bridge("--codex", codex, "--allow-callback")
        task = bridge.send('@@tool call_hermes {"message": "@@say from Hermes"}')

    assert "from Hermes" in answer_of(task)
    [call] = until(lambda: bridge.listed("direction=inbound&state=completed"))
    detail = bridge.get(f"/tasks/{call['id']}")
    assert (detail["prompt"], detail["answer"]) == ("@@say from Hermes", "from Hermes")


def test_a_task_handed_back_to_a_waiting_run_is_rejected(machine, codex):
    with FakeGateway() as gateway:
        register_call_hermes(machine, gateway)
        bridge = machine.bridge("--codex", codex, "--allow-callback")
        outer = bridge.submit('@@tool call_hermes {"message": "@@hold"}')
        until(lambda: gateway.tasks)
        inner = bridge.send("@@say never")
        gateway.release()

        assert state_of(inner) == "rejected" and "waiting for Hermes" in shown_to_hermes(inner)
        assert state_of(bridge.finished(outer)) == "completed"


def test_the_receipt_of_a_second_repository_shows_only_the_runs_edits(machine, codex):
    repository = machine.root / "second"
    repository.mkdir()
    for name in ("edited.txt", "dirty.txt", "gone.txt"):
        (repository / name).write_text(f"{name}\n")
    git(repository, "init", "-q")
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "first")
    (repository / "edited.txt").write_text("edited.txt\nby the user\n")
    (repository / "dirty.txt").write_text("only the user was here\n")
    index = (repository / ".git" / "index").read_bytes()
    bridge = machine.bridge("--codex", codex, "--allow-workspace", repository)

    task = bridge.send(
        f"/workspace {repository}\n@@run echo by codex >> edited.txt; rm gone.txt; echo 新 > '新 文件.txt'"
    )

    files = {
        file["path"]: (file["kind"], file["added"], file["removed"]) for file in task["metadata"]["receipt"]["files"]
    }
    assert files == {"edited.txt": ("changed", 1, 0), "gone.txt": ("deleted", 0, 1), "新 文件.txt": ("added", 1, 0)}
    diff = bridge.http("GET", f"/tasks/{task['id']}/diff").raw.decode()
    assert "+by codex\n" in diff and "+by the user" not in diff and "dirty.txt" not in diff
    assert machine.run("show", "--diff", task["id"][:6]).stdout == diff
    assert (repository / ".git" / "index").read_bytes() == index


def test_an_inline_image_reaches_the_model_on_both_turns(machine, codex):
    pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
    bridge = machine.bridge("--codex", codex)
    for turn in (1, 2):
        parts = [{"text": "What is this?"}, {"raw": pixel, "mediaType": "image/png"}]
        assert state_of(bridge.send("", "ctx-1", parts=parts)) == "completed"
        request = json.loads((machine.root / "model.jsonl").read_text().splitlines()[-1])
        assert json.dumps(request).count("data:image/png;base64") == turn
