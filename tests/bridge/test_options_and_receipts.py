import os

import pytest

from tests.support.caller import answer_of, shown_to_hermes


@pytest.fixture
def other(machine):
    (machine.root / "other repo" / "sub").mkdir(parents=True)
    return machine.root / "other repo"


def test_option_lines_are_taken_off_the_prompt_and_remembered_even_by_a_queued_task(machine, other):
    bridge = machine.bridge("--allow-workspace", other)
    bridge.submit(
        f'/workspace "{other / "sub"}"\r\n/sandbox read-only\n/model gpt-x\n\n/usr/bin is text\n/model too', "c"
    )
    follow_up = bridge.send("next", "c")

    first, second = machine.starts()
    assert first["prompt"].partition("\n\n")[2] == "/usr/bin is text\n/model too"
    assert first["cwd"] == second["cwd"] == str(other / "sub") and "gpt-x" in second["arguments"]
    assert follow_up["metadata"]["sandbox"] == "read-only"
    assert bridge.send("hi", "c", metadata={"sandbox": "workspace-write"})["metadata"]["sandbox"] == "workspace-write"
    assert bridge.send("hi", "d")["metadata"]["workspace"] == str(machine.workspace)


def test_a_model_can_be_set_back_and_a_sender_can_name_itself(machine, bridge):
    bridge.send("/model mistyped\nhi", "job")
    bridge.send("/model default\nhi", "job", metadata={"sender": "a build\nscript"})

    first, second = machine.starts()
    assert "-m" in first["arguments"] and "-m" not in second["arguments"]
    assert "comes from Hermes," in first["prompt"] and "comes from a build script," in second["prompt"]


def test_a_refusal_names_what_is_allowed_and_runs_nothing(machine, other):
    bridge = machine.bridge("--allow-workspace", other / "sub")
    refusals = {
        f"/workspace {other}\nhi": str(other / "sub"),
        "/workspace ..\nhi": "outside the allowed folders",
        f"/workspace {machine.workspace}-sibling\nhi": "outside the allowed folders",
        "/workspace missing\nhi": "not an existing folder",
        "/sandbox danger-full-access\nhi": "read-only, workspace-write.",
        "/agent gemini\nhi": "codex, claude",
        "/model a b\nhi": "not a model name",
        "/model\nhi": "needs a value",
        "/sandbox read-only": "holds no task",
        "/sandbox read-only\n/wait": "alone",
    }
    for message, words in refusals.items():
        assert words in bridge.refusal(message, "job")["message"], message
    assert bridge.listed() == []


@pytest.mark.skipif(os.name == "nt", reason="making a symlink needs a privilege there")
def test_a_symlink_cannot_lead_out_of_the_allowed_folders(machine, bridge, other):
    (machine.workspace / "link").symlink_to(other)

    assert "outside the allowed folders" in bridge.refusal("/workspace link\nhi")["message"]


def test_the_receipt_has_shell_writes_exit_codes_and_this_turns_tokens(machine, bridge):
    (machine.workspace / "old.txt").write_text("there before\n")
    bridge.send("first", "job")
    task = bridge.send("@@run echo hi> new.txt\n@@show pytest => 1 failed => 1\n@@say all done", "job")

    receipt = task["metadata"]["receipt"]
    assert [(file["path"], file["kind"], file["added"]) for file in receipt["files"]] == [("new.txt", "added", 1)]
    assert [command["exitCode"] for command in receipt["commands"]] == [0, 1]
    assert receipt["tokens"] == {"input": 10_000, "cachedInput": 0, "output": 5}
    assert answer_of(task) == "all done" and "- exit 1: pytest" in shown_to_hermes(task)
    assert bridge.http("GET", f"/tasks/{task['id']}/diff").status == 404


def test_runs_that_shared_a_folder_say_so_and_others_do_not(machine, other):
    bridge = machine.bridge("--allow-workspace", other, "--max-concurrent", 3)
    tasks = [bridge.submit(f"/workspace {place}\n@@hold gate") for place in (other, other / "sub", machine.workspace)]
    machine.open_gate("gate")

    assert ["shared this folder" in shown_to_hermes(bridge.finished(task)) for task in tasks] == [True, True, False]
