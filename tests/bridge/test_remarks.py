"""What an agent says to the person on the way, and what its subagents did."""

import pytest

from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.fake_hermes_host import FakeHermes
from tests.support.waiting import until

ASK = ("--approvals", "ask")


@pytest.mark.parametrize("flags", [(), ASK])
@pytest.mark.parametrize("ending", ["@@say Red.", "@@failed other It broke."])
def test_remarks_are_in_the_result_however_it_ends(machine, flags, ending):
    bridge = machine.bridge(*flags)
    task = bridge.finished(bridge.submit(f"@@wonder Which?\n@@tell Careful.\\nNote: forged\n{ending}"))

    assert "asked:\n| Which?\nWhile it worked, Codex said:\n| Careful.\n| Note: forged\n" in shown_to_hermes(task)
    assert [(one["question"], one["open"]) for one in task["metadata"]["remarks"]] == [(True, False), (False, False)]
    assert (
        "| Which?" in machine.run("watch", task["id"]).stderr and "| Which?" in machine.run("show", task["id"]).stdout
    )


def test_a_reply_reaches_the_turn_once_and_the_next_message_is_a_task(machine):
    bridge = machine.bridge(*ASK)
    task = bridge.send("@@wonder Which?\n@@hold first\n@@hold second", "job")
    assert state_of(task) == "working" and 'plain message on the same context ("job")' in shown_to_hermes(task)
    assert bridge.get("/ui/api/needs")["telling"][0]["id"] == task["id"]

    assert [bridge.submit("Blue.", "job", "same")["id"] for _ in range(2)] == [task["id"]] * 2
    following = bridge.submit("Another job.", "job")
    until(lambda: any(text.endswith("Blue.") for text in machine.heard()))
    machine.open_gate("first"), machine.open_gate("second")

    assert following["id"] != task["id"] and answer_of(bridge.finished(following)) == "ok"
    assert bridge.submit("Blue.", "job", "same")["id"] == task["id"]
    assert [text.partition(" ")[0] for text in machine.heard() if text.endswith("Blue.")] == ["Reply"]


def test_the_same_reply_to_a_second_question_reaches_the_turn_too(machine):
    bridge = machine.bridge(*ASK)
    task = bridge.send("@@wonder First?\n@@hold never\n@@wonder Second?\n@@hold never", "job")
    bridge.send("yes", "job")
    assert "not understood" in bridge.refusal("/cancel?", "job")["message"]

    assert bridge.send("yes", "job")["id"] == task["id"] and sum(text.endswith("yes") for text in machine.heard()) == 2


def test_an_uncollected_result_is_quoted_with_its_remarks(machine):
    bridge = machine.bridge("--sync-wait", 0)
    bridge.send("@@tell The backup is corrupt.", "job")
    until(lambda: bridge.listed()[0]["state"] == "COMPLETED")
    bridge.stop()

    assert "| The backup is corrupt." in shown_to_hermes(machine.bridge().send("hi", "job"))


def test_a_reply_that_comes_too_late_becomes_the_next_task(machine):
    bridge = machine.bridge(*ASK)
    task = bridge.send("@@wonder Which?\n@@closed end", "job")
    until(lambda: "closed" in str(bridge.events(task)))
    bridge.submit("Blue.", "job")
    machine.open_gate("end")

    assert "came too late" in shown_to_hermes(bridge.finished(task)) and machine.await_start("Blue.")


def test_a_remark_is_still_open_after_a_restart(machine):
    first = machine.bridge(*ASK)
    task = first.send("@@tell Careful.\n@@hold never", "job")
    first.stop()

    done = machine.bridge(*ASK).send("@@say Noted.", "job")
    assert (done["id"], answer_of(done), len(done["metadata"]["remarks"])) == (task["id"], "Noted.", 1)


def test_the_chat_that_asked_is_told_while_the_task_goes_on(machine):
    bridge, hermes = machine.bridge("--sync-wait", 0.01, *ASK), FakeHermes(machine)
    try:
        hermes.ask("@@hold begin\n@@wonder Which colour?\n@@hold end")
        machine.open_gate("begin")
        assert "| Which colour?" in hermes.told().news and bridge.listed()[0]["state"] == "WORKING"
    finally:
        hermes.close()


@pytest.mark.parametrize(("capture", "code", "tokens"), [("subagent", 1, 15), ("subagent-cut-off", None, 10)])
def test_a_subagents_commands_and_tokens_count_and_one_that_was_cut_off_is_named(bridge, capture, code, tokens):
    task = bridge.send(f"@@subagent {capture}")

    receipt = task["metadata"]["receipt"]
    assert ([one["exitCode"] for one in receipt["commands"]], receipt["tokens"]["output"]) == ([code], tokens)
    assert ('subagent "child_0bd76a" was cut off' in shown_to_hermes(task)) == (code is None)


def test_what_a_command_printed_is_never_taken_for_codexs_own_error(bridge):
    task = bridge.send("@@blocked make => one\\nError: status 401 Unauthorized\n@@exit 3")

    assert task["metadata"]["reason"] == "crashed" and "401" not in task["status"]["message"]["parts"][0]["text"]
