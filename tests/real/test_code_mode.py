"""Real Codex with the tools of today's models: scripts, remarks that do not wait, and subagents."""

import datetime
import json
import os
import subprocess
import time

import pytest

from hermes_codex.base.files import read_lines
from tests.support import real_agents
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.scripted_model import DIRECT_MODEL, MODEL
from tests.support.waiting import until

ASK = ("--approvals", "ask")
URGENT = '@@tool send_message_to_user_async {"message": "The backup is corrupt."}'
BOTH_KINDS_OF_RUN = pytest.mark.parametrize("flags", [(), ASK], ids=["plain", "two-way"])


def receipt_of(task):
    return task["metadata"]["receipt"]


def blocked_in(task):
    return [(one["what"], one["need"]) for one in receipt_of(task)["blocked"]]


def test_the_tests_use_the_tool_mode_of_the_model_that_codex_offers_first(machine, codex):
    printed = subprocess.check_output([codex, "debug", "models", "--bundled"], env=machine.env)
    listed = {one["slug"]: one for one in json.loads(printed)["models"] if one["visibility"] == "list"}
    default = min(listed.values(), key=lambda one: one["priority"])

    for trait in ("tool_mode", "multi_agent_version", "experimental_supported_tools"):
        assert default[trait] == listed[MODEL][trait], f"{default['slug']} differs: make it the tests' MODEL."
    assert {one.get("tool_mode") for one in listed.values()} == {
        listed[name].get("tool_mode") for name in (MODEL, DIRECT_MODEL)
    }


def test_a_question_and_an_urgent_message_are_in_the_reply_apart_from_the_answer(machine, codex):
    task = machine.bridge("--codex", codex).send(f"@@ask Which colour?\n{URGENT}\n@@say I chose red.")

    assert answer_of(task) == "I chose red."
    assert "asked:\n| Which colour?\n| - Red\n| - Blue\nWhile it worked, Codex said:\n| The backup" in shown_to_hermes(
        task
    )


def test_in_a_two_way_run_the_sender_hears_at_once_and_a_plain_reply_reaches_the_turn(machine, codex):
    bridge = machine.bridge("--codex", codex, *ASK)
    task = bridge.send("@@ask Which colour?\n@@stream 1 " + "word " * 60, "job")
    assert state_of(task) == "working" and "| Which colour?" in shown_to_hermes(task)

    done = bridge.send("@@say Blue it is.", "job")

    assert (done["id"], answer_of(done)) == (task["id"], "Blue it is.")
    assert shown_to_hermes(done).count("| Which colour?") == 1 and len(bridge.listed()) == 1


@pytest.mark.parametrize("model", [MODEL, DIRECT_MODEL])
@BOTH_KINDS_OF_RUN
def test_a_blocked_line_names_the_command_or_the_file(machine, codex, model, flags):
    script = "@@run touch made.txt\n@@run sleep 0.5; touch slow.txt\n@@run true\n"
    script += "" if flags else "@@write new.txt hi\n"  # a two-way run would ask
    task = machine.bridge("--codex", codex, *flags).send(f"/sandbox read-only\n/model {model}\n{script}@@say done")

    expected = ["touch made.txt", "sleep 0.5; touch slow.txt", *([] if flags else ["an edit of new.txt"])]
    assert sorted(blocked_in(task)) == sorted((what, "write") for what in expected)
    assert sorted(one["exitCode"] for one in receipt_of(task)["commands"]) == [0, 1, 1]
    assert "danger-full-access" not in shown_to_hermes(task)
    assert ("tell the agent to ask for approval" in shown_to_hermes(task)) == bool(flags)


def test_a_refusal_that_the_script_computes_and_swallows_is_named(machine, codex):
    script = 'for (const name of ["a", "b"]) await tools.exec_command({cmd: `touch ${name}`}); text("fine");'
    task = machine.bridge("--codex", codex).send(f"/sandbox read-only\n@@js {script}")

    assert blocked_in(task) == [("touch a", "write"), ("touch b", "write")]


def test_a_blocked_commit_is_told_to_send_commit(machine, codex, code):
    code.at(machine.workspace).init()
    task = machine.bridge("--codex", codex).send("@@run touch a; git add a\n@@escalate git commit -m x")

    assert [need for _, need in blocked_in(task)] == ["git", "git"]
    assert "/commit MESSAGE" in receipt_of(task)["blocked"][0]["remedy"] and "danger" not in shown_to_hermes(task)


def test_an_approval_clears_only_its_own_blocked_line(machine, codex):
    bridge = machine.bridge("--codex", codex, *ASK)
    task = bridge.send("/sandbox read-only\n@@run mkdir made\n@@run touch made\n@@escalate touch made\n@@say done")
    bridge.decide(task, "approve")

    assert blocked_in(bridge.finished(task)) == [("mkdir made", "write")]


@pytest.mark.parametrize("theirs", ["", "exclude = ['MINE']", "filters = { MINE = 'exclude' }"])
@pytest.mark.parametrize("level", [{}, {"RUST_LOG": "warn"}])
def test_commands_get_the_users_own_log_level_and_exclusions(machine, codex, theirs, level):
    real_agents.add_to_config(machine, f"[shell_environment_policy]\n{theirs}")
    task = machine.bridge("--codex", codex, env={"MINE": "mine", **level}).send('@@run echo "<$RUST_LOG,$MINE>"')

    assert f"<{level.get('RUST_LOG', '')},{'' if theirs else 'mine'}>" in answer_of(task)


@BOTH_KINDS_OF_RUN
def test_a_subagents_commands_refusals_and_tokens_count(machine, codex, flags):
    child = "@@run false child-step ;; @@run touch made ;; @@say x"
    script = f'/sandbox read-only\n@@spawn {child}\n@@tool wait_agent {{"timeout_ms": 30000}}\n@@say done'
    task = machine.bridge("--codex", codex, *flags).send(script)

    receipt, model_calls = receipt_of(task), len(read_lines(machine.root / "model.jsonl"))
    assert "false child-step" in str(receipt["commands"]) and blocked_in(task) == [("touch made", "write")]
    assert (model_calls, receipt["tokens"]["output"]) == (6, 30) and "cut off" not in shown_to_hermes(task)


@BOTH_KINDS_OF_RUN
def test_a_subagent_that_was_cut_off_is_named(machine, codex, flags):
    script = (
        "@@spawn @@run touch began; sleep 60\n@@run until [ -e began ]; do sleep .1; done; sleep .5\n@@say All done."
    )
    task = machine.bridge("--codex", codex, *flags).send(script)

    assert answer_of(task) == "All done." and 'The subagent "child_' in shown_to_hermes(task)
    assert [one["exitCode"] for one in receipt_of(task)["commands"] if "sleep 60" in one["command"]] == [None]


@pytest.mark.release
def test_a_subagent_that_was_stopped_on_purpose_is_not_called_cut_off(machine, codex):
    child = '{"task_name": "kid", "message": "@@sleep 20", "fork_turns": "none"}'
    script = f'@@tool spawn_agent {child}\n@@run sleep 1\n@@tool interrupt_agent {{"target": "kid"}}\n@@say Stopped.'
    task = machine.bridge("--codex", codex).send(script)

    assert answer_of(task) == "Stopped." and "cut off" not in shown_to_hermes(task)


def test_efforts_are_those_that_the_model_lists(machine, codex):
    bridge = machine.bridge("--codex", codex)
    bridge.send("/effort Ultra\nhi", "job")
    lesser = bridge.send(f"/model {DIRECT_MODEL}\nhi", "job")
    refusal = bridge.refusal("/effort ultra\nhi", "job")["message"]
    usual = bridge.send("/model Default\nhi", "job")

    assert refusal.endswith("Use one of: low, medium, high, xhigh.") and 'no effort "ultra"' in shown_to_hermes(lesser)
    assert "minimal" in bridge.refusal("/effort minimal\nhi")["message"] and "model" not in usual["metadata"]
    contexts = [
        one["payload"]
        for one in read_lines(machine.transcript(usual["metadata"]["sessionId"]))
        if one["type"] == "turn_context"
    ]
    assert [(one["model"], one.get("effort") == "ultra") for one in contexts] == [
        (MODEL, True),
        (DIRECT_MODEL, False),
        (MODEL, True),
    ]


@pytest.mark.parametrize("seconds", [600, 2 * 86_400])
def test_a_stated_reset_time_is_used_though_no_window_is_full(machine, codex, seconds):
    reset = int(time.time()) + seconds
    error = {"type": "usage_limit_reached", "message": "Reached", "plan_type": "plus", "resets_at": reset}
    task = machine.bridge("--codex", codex, "--limit-wait", 3 * 86_400).send(f"@@fail 429 {json.dumps(error)}")

    paused_until = datetime.datetime.fromisoformat(task["metadata"]["waiting"]["until"].replace("Z", "+00:00"))
    assert 0 <= paused_until.timestamp() - reset < 60


def test_a_compressed_transcript_is_resumed_and_forked(machine, codex):
    def compress():
        subprocess.run(["zstd", "--quiet", "--rm", machine.transcript(thread)], check=True)

    (shop := machine.workspace / "shop").mkdir()
    bridge = machine.bridge("--codex", codex)
    thread = bridge.send("/workspace shop\n/sandbox read-only\n@@sleep 1.1\n@@say one", "job")["metadata"]["sessionId"]
    until(lambda: not list(machine.state.runs.iterdir()), "Codex to exit")
    compress()
    resumed = bridge.send("/sandbox workspace-write\n@@recall", "job")
    until(lambda: not list(machine.state.runs.iterdir()), "Codex to exit")
    compress()
    forked = bridge.send("@@recall", "fork", metadata={"fromThread": thread})

    assert answer_of(resumed) == answer_of(forked) == "recall: one" and forked["metadata"]["workspace"] == str(shop)
    assert receipt_of(resumed)["inForce"]["sandbox"] == "workspace-write"


@pytest.mark.skipif(os.name == "nt" or os.geteuid(), reason="only root can give a folder away")
def test_a_workspace_of_another_user_is_named_as_the_cause(machine, codex):
    os.chown(machine.workspace, 1234, 1234)
    task = machine.bridge("--codex", codex).send("@@run true")

    assert "belongs to another user" in shown_to_hermes(task) and "denial" not in shown_to_hermes(task)
