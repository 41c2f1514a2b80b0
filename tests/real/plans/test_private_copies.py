"""Isolated tasks and the verbs, through a bridge, with real git and the stand-in Codex."""

import json
import os
from pathlib import Path

import pytest

from hermes_codex.copies import limits
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.checkout import TEN, posix_only
from tests.support.machine import install_program
from tests.support.waiting import until


@pytest.fixture
def shop(machine, code):
    """The workspace, as a repository with an uncommitted edit."""
    shop = code.at(machine.workspace).init()
    shop.git("config", "user.name", "The Person")
    shop.git("config", "user.email", "person@example.com")
    shop.commit(a=TEN, **{"sub/c": "c\n", ".gitignore": "build/\n"})
    shop.edit("a", "line 0", "mine")
    return shop


def test_isolated_runs_have_slots_of_their_own_and_a_conversation_keeps_its_order(machine, shop):
    bridge = machine.bridge("--isolate", "--max-isolated", 2)
    tasks = [bridge.submit(f"@@write {name} x\n@@hold copies", name) for name in ("one", "two", "three")]
    behind = bridge.submit("/isolate off\n@@say behind", "three")
    assert answer_of(bridge.send("/isolate off\n@@write here x", "in place")) == "ok"
    assert [state_of(bridge.task(task)) for task in (*tasks, behind)] == ["working"] * 2 + ["submitted"] * 2
    machine.open_gate("copies")

    receipts = [bridge.finished(task)["metadata"]["receipt"] for task in tasks]
    assert [[file["path"] for file in one["files"]] for one in receipts] == [["one"], ["two"], ["three"]]
    assert all(
        one["summary"].endswith("/keep, /commit MESSAGE or /discard.") and not one["caveats"] for one in receipts
    )
    assert "still has changes to /keep" in shown_to_hermes(bridge.finished(behind))
    assert sorted(os.listdir(shop.root)) == [".git", ".gitignore", "a", "here", "sub"]


def test_a_task_whose_inherited_isolation_was_canceled_waits_for_a_slot_in_place(machine, shop):
    bridge = machine.bridge()
    first = bridge.submit("@@hold first", "job")
    dropped, last = bridge.submit("/isolate on\nnever", "job"), bridge.submit("@@write last x", "job")
    bridge.cancel(dropped)
    machine.open_gate("first")

    assert [answer_of(bridge.finished(task)) for task in (first, last)] == ["ok", "ok"]
    assert (shop.root / "last").exists() and not bridge.get(f"/tasks/{last['id']}")["isolated"]


@posix_only
def test_a_conflict_is_resolved_in_the_copy_and_then_kept_undone_and_committed(machine, shop):
    bridge = machine.bridge()
    bridge.send(f"/isolate on\n@@run perl -pi -e s/line.5/theirs/ '{shop.root}/a'\nNot {shop.root}.old", "my shop")
    assert f"Not {shop.root}.old" in machine.starts()[0]["prompt"]
    assert "+theirs" in answer_of(bridge.send("/diff a", "my shop")) and "+mine" not in answer_of(
        bridge.send("/diff", "my shop")
    )
    assert 'No changed file is at "sub"' in answer_of(bridge.send("/diff sub", "my shop"))
    shop.edit("a", "line 5", "ours")
    before = shop.contents()
    assert "resolve the conflicts" in bridge.refusal("/keep", "my shop")["message"] and shop.contents() == before

    assert "Conflicts are left in a." in shown_to_hermes(bridge.send("@@say later", "my shop"))
    bridge.send("@@run perl -ni -e 'print unless /^([<=>|]|ours|line 5)/' a", "my shop")
    assert "these conflict: a" in machine.starts()[-1]["prompt"]
    assert "Kept in" in machine.run("keep", "--context", "my shop").stdout
    assert (shop.root / "a").read_text() == TEN.replace("line 0", "mine").replace("line 5", "theirs")
    assert bridge.get("/copies")["copies"] == []
    assert "copy has those changes, unkept" in answer_of(bridge.send("/undo", "my shop"))
    assert shop.contents() == before and bridge.get("/copies")["copies"][0]["files"] == ["a"]

    bridge.send("/isolate on\n@@write new x", "other job")
    assert "Committed to codex/other-job" in answer_of(bridge.send("/commit Add it\n\nWith a body.", "other job"))
    assert (
        shop.git("show", "--name-only", "--format=%an %s", "codex/other-job").split()
        == b"The Person Add it new".split()
    )


def test_a_job_is_kept_undone_and_committed(machine, shop):
    bridge = machine.bridge()
    bridge.send("/isolate on\n@@write new.txt hello", "job")

    assert "Kept in" in answer_of(bridge.send("/keep", "job")) and (shop.root / "new.txt").exists()
    assert "Took back" in answer_of(bridge.send("/undo", "job")) and not (shop.root / "new.txt").exists()
    assert "Committed to codex/job" in answer_of(bridge.send("/commit Add a file", "job"))
    assert shop.git("show", "codex/job:new.txt") == b"hello\n"


def test_no_reply_passes_over_work_that_is_in_the_copy(machine, shop):
    bridge = machine.bridge()
    ignored = bridge.send("/isolate on\n@@run mkdir build; echo x > build/report", "job")
    assert "Build output stays in the copy: build/." in shown_to_hermes(ignored)
    bridge.send("@@run seq 9000 > long", "job")
    assert "so do not apply it" in machine.run("diff", "--context", "job").stderr

    bridge.send("/isolate off\nonly a question", "job")
    assert f"You work in the user's own folder, {shop.root}." in machine.starts()[-1]["prompt"]
    assert "/isolate on above /review" in shown_to_hermes(bridge.send("/review", "job"))
    assert answer_of(bridge.send("/isolate on\n/review\n@@say fine", "job")) == "fine"
    bridge.send("@@write here x", "job")
    assert "private copy has other changes" in answer_of(bridge.send("/diff", "job"))
    assert "The copy had, unkept:\n1 file changed:\n- added long" in answer_of(bridge.send("/discard", "job"))


def test_a_copy_that_cannot_be_read_is_not_said_to_have_nothing_to_keep(machine, shop):
    task = machine.bridge("--isolate").send(f"@@write new x\n@@run rm {machine.state.copies}/saved/*/1/*.snapshot")

    assert "private copy. The bridge could not look through the copy" in shown_to_hermes(task)


def test_a_review_is_read_only_in_its_own_thread_and_the_next_turn_hears_of_it(machine, shop):
    bridge = machine.bridge("--isolate")
    bridge.send("@@write new fresh\n@@say made", "job")
    reviewed = machine.run("review", "--context", "job", "naming\n@@say Rename it.")
    follow_up = bridge.send("@@recall", "job")

    work, review, after = machine.starts()
    assert reviewed.stdout == "Rename it.\n" and review["arguments"][-2:] == ["review", "-"]
    assert (review["sandbox"], review["cwd"], after["sandbox"]) == ("read-only", work["cwd"], "workspace-write")
    assert "+fresh" in review["prompt"] and "mine" not in review["prompt"] and "naming" in review["prompt"]
    assert answer_of(follow_up) == "recall: made" and "said: Rename it." in after["prompt"]
    shop.git("apply", feed=machine.run("diff", "--context", "job").stdout.encode())
    assert (shop.root / "new").read_text() == "fresh\n"


def test_unkept_work_outlasts_a_kill_retention_deletion_tidying_and_a_purge(machine, shop, monkeypatch):
    bridge = machine.bridge_process("--isolate")
    task = bridge.submit("@@write precious x\n@@hold kill", "job")
    precious = Path(machine.await_start("precious")["cwd"], "precious")
    bridge.kill()
    machine.open_gate("kill")
    bridge = machine.bridge("--isolate", "--max-tasks", 1)
    assert "added precious" in shown_to_hermes(bridge.finished(task))
    assert bridge.http("DELETE", f"/tasks/{task['id']}").status == 200
    bridge.send("only a question", "idle")
    idle = Path(machine.starts()[-1]["cwd"])
    bridge.stop()

    monkeypatch.setattr(limits, "IDLE_SECONDS", 0)
    bridge = machine.bridge()
    assert [(one["context"], one["files"]) for one in bridge.get("/copies")["copies"]] == [("job", ["precious"])]
    until(lambda: not idle.parent.exists() or bridge.inside.dispatcher.tidy_copies(), "the idle copy to go")
    bridge.stop()
    assert f"{precious.parent} was kept" in machine.run("uninstall", "--purge").stdout
    assert os.listdir(machine.state.root) == ["copies"] and "1 file: precious" in machine.run("copies").stdout
    assert json.loads(machine.run("copies", "--json").stdout)[0]["size"] > len(TEN)

    machine.bridge().send("/keep", "job")
    assert (shop.root / "precious").exists()


def test_a_copy_that_cannot_be_made_fails_its_task_alone(machine, shop, monkeypatch):
    shop.write("build/out", "x")
    bridge = machine.bridge("--isolate")
    assert "ignores" in bridge.refusal("/workspace build\n/isolate on\nhi")["message"]
    assert "ran read-only" in shown_to_hermes(bridge.send("/workspace build\nhi"))
    monkeypatch.setattr(limits, "COPIED_FILES", 1)
    failed = bridge.send("@@say never")

    assert failed["metadata"]["reason"] == "no_copy" and "/isolate off" in shown_to_hermes(failed)
    assert machine.starts("never") == [] and answer_of(bridge.send("/isolate off\nhi")) == "ok"


def test_under_isolate_a_folder_of_repositories_is_only_read_until_one_is_named(machine, code):
    code.at(machine.workspace / "org/shop").init().commit(a=TEN)
    bridge = machine.bridge("--isolate")
    asked = bridge.send("@@blocked touch org/shop/a => touch: Read-only file system\n@@say an answer", "job")
    named = bridge.send("/workspace org/shop\n@@write new x", "job")

    assert answer_of(asked) == "an answer" and "a line such as /workspace org/shop." in shown_to_hermes(asked)
    assert "name one repository" in shown_to_hermes(asked) and "was asked for" not in shown_to_hermes(asked)
    assert [start["sandbox"] for start in machine.starts()] == ["read-only", "workspace-write"]
    assert "1 changed file not yet in the checkout" in shown_to_hermes(named)


def test_a_commit_that_is_sent_twice_commits_once(machine, shop):
    bridge = machine.bridge()
    bridge.send("@@write first x", "job")
    made = answer_of(bridge.send("/commit Work", "job", "same id")).partition("\n")[0]
    bridge.send("@@write second x", "job")

    assert answer_of(bridge.send("/commit Work", "job", "same id")).startswith(made)
    assert shop.git("rev-list", "--count", "main..codex/job") == b"1\n"


def test_claude_code_without_its_sandbox_is_said_not_to_be_held_in_its_copy(machine, shop):
    install_program(machine.codex.parent, "claude", "tests.support.fake_claude")
    flags = ("--agent", "claude", "--allow-unconfined", "claude", "--isolate")
    task = machine.bridge(*flags, env={"FAKE_CLAUDE_SURVEY": "survey_no_socat"}).send("hi", "job")

    assert state_of(task) == "completed"
    assert "Claude Code has no sandbox. It was started in the private copy" in shown_to_hermes(task)
