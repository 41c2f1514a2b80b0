"""Starting Codex and reading what it prints."""

import os

import pytest

from hermes_codex.base.locks import FileLock
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.waiting import leeway, until


def test_a_long_awkward_prompt_arrives_whole_on_stdin_on_both_turns(machine, bridge):
    prompt = '- "quoted" %PATH% & $(x)\r\n中文\u00a0😀\n' * 1_500
    for _ in range(2):
        assert answer_of(bridge.send(prompt, "ctx-1")) == "ok"

    first, second = machine.starts()
    assert first["prompt"].endswith("\n\n" + prompt) and second["prompt"].endswith("\n\n" + prompt)
    assert "Do not call Hermes back" in first["prompt"] and "quoted" not in str(first["arguments"])
    assert second["arguments"][-3:] == ["resume", first["thread"], "-"]


def test_a_follow_up_keeps_its_sandbox_folder_and_model_across_a_restart_with_other_defaults(machine):
    (machine.workspace / "sub").mkdir()
    bridge = machine.bridge("--model", "first", "--sandbox", "read-only", "--workspace", machine.workspace / "sub")
    bridge.send("@@say one", "ctx-1")
    bridge.stop()

    assert answer_of(machine.bridge("--model", "second").send("@@recall", "ctx-1")) == "recall: one"
    arguments = machine.starts()[1]["arguments"]
    before_resume = arguments[: arguments.index("resume")]
    given = {flag: before_resume[before_resume.index(flag) + 1] for flag in ("-C", "-m")}
    assert given == {"-C": str(machine.workspace / "sub"), "-m": "first"}
    assert machine.starts()[1]["sandbox"] == "read-only"


def test_a_huge_line_and_raw_line_separators_are_read_whole(bridge):
    assert answer_of(bridge.send(f"@@show cat => {'y' * 900_000}\n@@say a\u2028b\u0085c")) == "a\u2028b\u0085c"
    assert answer_of(bridge.send("@@big 1000000")) == "x" * 1_000_000
    assert answer_of(bridge.send("@@big 5000000")) == "x" * 1_000_000 + "\n[cut here: 4,000,000 more characters]"


def test_a_reconnecting_error_is_not_the_end(bridge):
    assert answer_of(bridge.send("@@error Reconnecting... 1/2\n@@say fine")) == "fine"


@pytest.mark.parametrize(
    ("script", "reason", "words"),
    [
        ("@@fail 400", "agent_error", "Codex failed: scripted failure"),
        ("@@fail 401", "not_logged_in", "codex login"),
        ("@@fail 429", "rate_limited", "429 Too Many Requests"),
        ("@@replay retrying", "provider_error", "high demand"),
        ("@@exit 3", "crashed", "exited with code 3"),
    ],
)
def test_a_failure_shows_its_real_cause_and_has_no_artifact(bridge, script, reason, words):
    task = bridge.send(script)

    assert (state_of(task), task["metadata"]["reason"]) == ("failed", reason) and "artifacts" not in task
    assert words in shown_to_hermes(task) and "approval" not in shown_to_hermes(task)


def test_an_error_and_then_silence_fails_at_the_deadline_quoting_the_error(machine):
    task = machine.bridge("--limit-wait", 0, "--codex-timeout", leeway(3)).send(
        "@@error Reconnecting... waiting for network\n@@hold never"
    )

    assert task["metadata"]["reason"] == "timeout" and "waiting for network" in shown_to_hermes(task)


def test_a_codex_that_has_moved_is_named_and_works_again_once_it_is_back(machine):
    bridge = machine.bridge("--codex", machine.codex)
    away = machine.codex.rename(machine.root / "away")
    failed = bridge.send("hi", "ctx-1")
    away.rename(machine.codex)

    assert state_of(failed) == "failed" and f"not at {machine.codex}" in shown_to_hermes(failed)
    assert answer_of(bridge.send("hi", "ctx-1")) == "ok"


def test_a_codex_that_is_missing_or_too_old_is_told_with_the_fix(machine):
    bridge = machine.bridge(env={"PATH": str(machine.root)})
    assert "npm install -g @openai/codex" in shown_to_hermes(bridge.send("hi"))
    bridge.stop()

    task = machine.bridge(env={"FAKE_CODEX_LACKS": "--thread-source"}).send("hi")
    assert task["metadata"]["reason"] == "codex_too_old" and "'--thread-source'" in shown_to_hermes(task)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission to execute")
def test_a_program_that_cannot_be_executed_fails_without_having_run(machine):
    machine.codex.chmod(0o644)
    task = machine.bridge("--codex", machine.codex).send("hi")

    assert task["metadata"]["reason"] == "launch_failed" and "Nothing was run" in shown_to_hermes(task)


def test_codex_gets_the_proxy_but_none_of_our_tokens(machine):
    tokens = {"A2A_BRIDGE_TOKEN": "main-secret", "INBOUND_BRIDGE_TOKEN": "in-secret", "COPY": "main-secret"}
    machine.bridge(env=tokens | {"HTTP_PROXY": "http://127.0.0.1:1"}).send("hi")

    [start] = machine.starts()
    assert start["env"]["HTTP_PROXY"] == "http://127.0.0.1:1" and "-secret" not in str(start)


def test_the_prompt_the_events_and_the_answer_open_after_a_restart(machine, bridge):
    task = bridge.send("@@think plan\n@@show make => built => 2\n@@say done")
    before = bridge.events(task)
    bridge.stop()
    bridge = machine.bridge()

    assert bridge.events(task) == before and answer_of(bridge.task(task)) == "done"
    assert [event["kind"] for event in before] == ["prompt", "session", "reasoning", "command", "command", "message"]
    assert (before[4]["output"], before[4]["exit_code"]) == ("built", 2)
    assert bridge.get(f"/tasks/{task['id']}/events?after=4")["events"] == before[5:]


def test_a_follow_up_that_edits_and_fails_runs_once_and_the_thread_goes_on(machine, bridge):
    bridge.send("@@say one", "ctx-1")
    failed = bridge.send("@@write f.txt x\n@@fail 500", "ctx-1")

    assert "added f.txt (+1 -0)" in shown_to_hermes(failed) and (machine.workspace / "f.txt").read_text() == "x\n"
    assert answer_of(bridge.send("@@recall", "ctx-1")) == "recall: one"


def test_a_thread_that_is_gone_is_replaced_with_a_digest_and_the_caller_is_told(machine, bridge):
    first = bridge.send("Name it.\n@@say Call it Ada", "ctx-1")
    machine.transcript(first["metadata"]["sessionId"]).unlink()
    second = bridge.send("@@say two", "ctx-1")

    assert second["metadata"]["resumedFromNew"] is True and "is gone" in shown_to_hermes(second)
    assert "Outcome (completed): Call it Ada" in machine.starts()[1]["prompt"]
    assert bridge.result("GetTask", {"id": second["id"]}, None)["resumed_from_new"] is True
    assert answer_of(bridge.send("@@recall", "ctx-1")) == "recall: two"


def test_an_archived_thread_is_not_replaced(machine, bridge):
    transcript = machine.transcript(bridge.send("hi", "ctx-1")["metadata"]["sessionId"])
    (machine.codex_home / "archived_sessions").mkdir()
    transcript.rename(machine.codex_home / "archived_sessions" / transcript.name)

    assert "codex unarchive" in shown_to_hermes(bridge.send("hi", "ctx-1")) and len(machine.starts()) == 1


def test_a_thread_that_someone_holds_is_waited_for_briefly(machine):
    bridge = machine.bridge(thread_wait=0)
    thread = bridge.send("@@say one", "ctx-1")["metadata"]["sessionId"]
    holder = FileLock(machine.codex_home / "thread-writer-locks" / f"{thread}.lock")
    assert holder.acquire(30)
    failed = bridge.send("@@say never", "ctx-1")
    assert failed["metadata"]["reason"] == "thread_busy" and "has this thread open" in shown_to_hermes(failed)
    bridge.stop()

    (machine.codex_home / "refusals.txt").unlink()
    bridge = machine.bridge()
    waiting = bridge.submit("@@recall", "ctx-1")
    until((machine.codex_home / "refusals.txt").exists)
    holder.release()
    assert answer_of(bridge.finished(waiting)) == "recall: one"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no signals to send")
def test_an_agent_does_not_inherit_pythons_deafness_to_a_broken_pipe(machine):
    machine.codex.write_text("#!/bin/sh\nkill -PIPE $$\n")

    assert "killed by signal 13" in shown_to_hermes(machine.bridge().send("hi"))
