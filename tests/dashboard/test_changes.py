"""What the page is told of a conversation's changes, and that a verb applies to nothing else."""

import subprocess

import pytest

JOB = {"context": "job"}


@pytest.fixture
def git(machine, code):
    def git(*words):
        subprocess.run(["git", *words], cwd=machine.workspace, env=machine.env, check=True, capture_output=True)

    (machine.workspace / "old.txt").write_text("line\n" * 20)
    (machine.home / ".gitconfig").write_text("[user]\nname = T\nemail = t@example.com\n")
    for words in (["init"], ["add", "."], ["commit", "-mA"]):
        git(*words)
    return git


def act(bridge, verb, **body):
    return bridge.http("POST", f"/changes/{verb}", JOB | body)


def test_a_keep_and_a_restore_apply_to_what_was_shown_and_act_once(api, bridge, machine, git):
    bridge.send("/isolate on\n@@write a.txt one", "job")
    seen = api.get("diff", of="copy", **JOB)["mark"]
    bridge.send("@@write a.txt two", "job")
    assert act(bridge, "keep", shown=seen).body["error"] == "outdated"
    assert not (machine.workspace / "a.txt").exists()

    keep = {"shown": api.get("diff", of="copy", **JOB)["mark"], "message_id": "m"}
    assert [act(bridge, "keep", **keep).body["file_count"] for _ in range(2)] == [1, 1]
    assert api.get("situation", **JOB)["verbs"] == ["commit", "discard", "undo"]
    act(bridge, "undo")
    before = api.get("situation", **JOB)
    act(bridge, "keep")
    assert [before["restore"]["is_overtaken"], api.get("situation", **JOB)["restore"]["is_overtaken"]] == [False, True]
    assert act(bridge, "restore", shown=before["mark"]).body["error"] == "outdated"

    git("add", ".")
    git("commit", "-mMine")
    assert act(bridge, "commit").body["heading"] == "Nothing new to commit: HEAD has it all."


def test_a_copys_diff_is_what_keep_merges_and_a_discarded_copy_outlasts_its_calls(api, bridge, git):
    first = bridge.send("/isolate on\n@@run git mv old.txt new.txt", "job")
    second = bridge.send("/isolate off\n@@write in-place.txt x", "job")
    [file] = api.get("diff", of="copy", **JOB)["files"]
    assert (file["kind"], file["old_path"], file["path"]) == ("renamed", "old.txt", "new.txt")
    act(bridge, "discard")
    api.post("deletion", calls=[first["id"], second["id"]])
    assert [copy["context"] for copy in api.get("discarded")["copies"]] == ["job"]
    assert act(bridge, "restore", shown=api.get("situation", **JOB)["mark"]).status == 200
    assert api.get("discarded")["copies"] == []


def test_commit_is_not_offered_outside_a_repository(api, bridge):
    bridge.send("@@write a.txt one", "job")
    assert api.get("situation", **JOB)["verbs"] == ["diff", "review", "undo"]
