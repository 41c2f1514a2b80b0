"""The verbs through a bridge, on tasks that ran in place in a folder that is no repository."""

from concurrent.futures import ThreadPoolExecutor

from hermes_codex.a2a.audience import GUEST_HEADER
from hermes_codex.bridge.copying.claims import Claim
from hermes_codex.bridge.copying.custody import address_of, key_of
from hermes_codex.copies import journal
from hermes_codex.worktree import limits
from tests.support.caller import answer_of, envelope, hermes_message, shown_to_hermes, state_of
from tests.support.waiting import until


def names(machine):
    return sorted(path.name for path in machine.workspace.iterdir())


def as_guest(bridge, text, context="job"):
    body = envelope("SendMessage", {"message": hermes_message(text, context)})
    headers = {GUEST_HEADER: '{"owner": "tenant:red"}', "A2A-Version": "1.0"}
    reply = bridge.http("POST", "/guest", body, headers=headers).body
    return reply["error"]["message"] if "error" in reply else shown_to_hermes(reply["result"]["task"])


def test_undo_and_restore_work_from_every_surface_once_each_and_the_agent_is_told(machine, bridge):
    bridge.send("@@write first.txt one", "job")
    second = bridge.send("@@write second.txt two", "job")
    bridge.send("/sandbox read-only\n@@write mine.txt stands for the person's own edit", "job")
    assert shown_to_hermes(second).endswith("Next: /diff, /review or /undo.")

    undone = answer_of(bridge.send("/undo", "job", "same id"))
    assert second["id"][:8] in undone and "- deleted second.txt" in undone
    bridge.stop()
    bridge = machine.bridge()
    assert "not done again" in answer_of(bridge.send("/undo", "job", "same id"))
    assert names(machine) == ["first.txt", "mine.txt"]
    for _ in range(2):
        bridge.send("go on", "job")
    assert ["undid a task" in start["prompt"] for start in machine.starts("go on")] == [True, False]

    assert "Restored task" in machine.run("restore", "--context", "job").stdout and "second.txt" in names(machine)
    pressed = bridge.http("POST", "/changes/undo", {"context": second["contextId"]}).body
    assert [(one["path"], one["kind"]) for one in pressed["files"]] == [("second.txt", "deleted")]


def test_a_verb_is_refused_while_a_run_works_there_and_waits_for_one_that_has_answered(machine, bridge):
    bridge.send("@@write a.txt one", "job")
    other = bridge.submit("@@hold work\n@@linger exit", "other")
    assert f"/cancel {other['id'][:8]}" in bridge.refusal("/undo", "job")["message"] and names(machine) == ["a.txt"]

    machine.open_gate("work")
    bridge.finished(other)
    claims = bridge.inside.dispatcher.workplaces.custody.claims
    with ThreadPoolExecutor() as pool:
        undoing = pool.submit(bridge.send, "/undo", "job")
        until(lambda: claims._held, "the verb to wait")
        assert names(machine) == ["a.txt"]
        machine.open_gate("exit")
        assert "Took back" in answer_of(undoing.result()) and names(machine) == []

    with claims.holding(Claim("a verb under way", [machine.workspace], writes=True)):
        late = bridge.submit("@@say late", "late")
        until(lambda: claims._changed._waiters, "the run to wait")
        assert machine.starts("late") == []
    assert answer_of(bridge.finished(late)) == "late"


def test_what_the_person_edits_during_a_pause_is_not_the_tasks(machine, bridge):
    paused = bridge.send("@@write before.txt x\n@@limit 3600 @@write after.txt y", "job")
    (machine.workspace / "mine.txt").write_text("mine")
    assert "has not finished" in bridge.refusal("/undo", "job")["message"]
    bridge.send("/retry")

    assert [one["path"] for one in bridge.finished(paused)["metadata"]["receipt"]["files"]] == [
        "after.txt",
        "before.txt",
    ]
    bridge.send("/undo", "job")
    assert names(machine) == ["mine.txt"]


def test_the_receipt_says_beforehand_what_undo_cannot_take_back(machine, bridge, monkeypatch):
    monkeypatch.setattr(limits, "SAVING", limits.Allowance(100, 10**6, 60))
    (machine.workspace / "huge").write_text("x" * 200)

    told = shown_to_hermes(bridge.send("@@write huge y\n@@write small y", "job"))
    assert "/undo cannot take back the changes to huge" in told
    assert "- deleted small\nThe changes to huge could not be saved" in answer_of(bridge.send("/undo", "job"))


def test_guests_and_a_read_only_ceiling_cannot_write_where_their_runs_could_not(machine, bridge):
    bridge.send("@@write ours.txt x", "job")
    assert "nothing to undo" in as_guest(bridge, "/undo")
    as_guest(bridge, "@@write theirs.txt x")
    assert "Only the operator" in as_guest(bridge, "/commit Mine now")
    assert "Took back" in (told := as_guest(bridge, "/undo")) and str(machine.workspace) not in told
    assert "is read-only" in bridge.refusal("/undo", "job", metadata={"sandbox": "read-only"})["message"]

    bridge.stop()
    bridge = machine.bridge("--sandbox", "read-only")
    assert "is read-only" in bridge.refusal("/undo", "job")["message"]
    assert "is read-only" in as_guest(bridge, "/restore") and names(machine) == ["ours.txt"]


def test_outside_a_repository_isolate_is_refused_and_the_flag_alone_runs_in_place(machine):
    bridge = machine.bridge("--isolate")
    for text in ("/isolate on\nfix it", "Fix it.\n- /isolate on", "fix it\n/Isolate"):
        assert "not in a git repository" in bridge.refusal(text)["message"]
    assert machine.starts() == []

    told = shown_to_hermes(bridge.send("hi"))
    assert "This ran in place, despite --isolate" in told and "/isolate off" not in told
    assert "in place" not in shown_to_hermes(bridge.send("/isolate off\nhi"))


def test_with_nothing_to_act_on_each_verb_says_so(machine, bridge):
    for verb in ("diff", "keep", "discard", "undo", "restore"):
        assert bridge.http("POST", f"/changes/{verb}", {"context": "new"}).status == 404
    review = bridge.send("/review the locking", "new")

    assert state_of(review) == "failed" and "no changes to show" in shown_to_hermes(review) and machine.starts() == []
    assert "nothing to commit" in bridge.refusal("/commit", "new")["message"]
    assert "No context id" in bridge.refusal("/keep")["message"]
    bad = [("merge", {"context": "new"}), ("keep", {}), ("keep", {"context": "new", "argument": "it"})]
    assert [bridge.http("POST", f"/changes/{verb}", body).status for verb, body in bad] == [404, 400, 400]
    assert bridge.http("GET", "/copies", token="").status == 401 and bridge.get("/copies") == {"copies": []}


def test_generations_share_a_copy_and_other_contexts_do_not():
    assert key_of("", "shop") == key_of("", "ctx-shop#07") != key_of("guest", "shop")
    keys = {key_of("", context) for context in ("ctx-a", "ctx-ctx-a#02", "a")}
    assert len(keys) == 3 and {key_of(*address_of(key)) for key in keys} == keys


def test_a_change_that_a_crash_interrupted_is_dealt_with_before_any_run_starts(machine, bridge, monkeypatch):
    bridge.send("@@write a.txt x\n@@write b.txt y", "job")
    with monkeypatch.context() as patch:  # the files are gone, and nothing has recorded or reversed that
        patch.setattr(journal, "_carry_out", lambda _, under_way: under_way.opened().place() or 1 / 0)
        patch.setattr(journal, "settle", lambda *_, **__: None)
        bridge.refusal("/undo", "job")
    assert "a.txt" not in names(machine)
    bridge.stop()

    machine.bridge()
    assert names(machine) == ["a.txt", "b.txt"]
