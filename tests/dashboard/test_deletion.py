from hermes_codex.bridge.history import deletion
from hermes_codex.bridge.history.conversations import ConversationList
from hermes_codex.core.task import State
from tests.support.caller import answer_of

THREAD = "01234567-89ab-4cde-8f01-23456789abcd"


def plan_for(api, **choice):
    plan = api.post("deletion-plan", **choice)
    return plan, *([item for doomed in plan["to_delete"] for item in doomed[name]] for name in ("task_ids", "threads"))


def test_only_what_the_plan_named_is_deleted(api, past):
    first = past("named", "ctx-a")
    past("bystander")
    plan, ids, _ = plan_for(api, conversations=[first.conversation])
    assert (ids, plan["to_delete"][0]["title"]) == ([first.id], "named")
    past("came while the dialog was open", "ctx-a")
    assert api.post("deletion", calls=ids)["tasks"] == 1
    assert api.titles() == ["came while the dialog was open", "bystander"]


def test_cleaning_up_noise_spares_everything_else(api, past):
    noise = {past("hi").id, past("收到", source="hermes_mcp").id}
    past("hi", "ctx-a")
    past("real work", "ctx-a")
    _, ids, _ = plan_for(api, noise=True)
    api.post("deletion", calls=ids)
    assert set(ids) == noise
    assert (api.get("conversations")["noise"], api.groups()[0]["calls"]) == (0, 2)


def test_a_deleted_conversation_starts_afresh_and_its_thread_stays_unless_chosen(api, bridge, machine):
    bridge.send("@@say secret-answer", "ctx-a")
    _, ids, threads = plan_for(api, conversations=[api.groups()[0]["key"]])
    api.post("deletion", calls=ids)
    assert machine.transcript(*threads).exists()
    assert answer_of(bridge.send("@@recall", "ctx-a")).strip() == "recall:"
    assert machine.files_holding("secret-answer") == []


def test_a_thread_goes_only_with_its_whole_conversation(api, bridge, machine):
    first, second = (bridge.send(text, "ctx-a")["id"] for text in ("one", "two"))
    thread = machine.starts()[0]["thread"]
    transcript = machine.transcript(thread)
    plan, _, offered = plan_for(api, calls=[first])
    assert (offered, plan["to_delete"][0]["staying"]) == ([], 1)
    deleted = api.post("deletion", calls=[first], threads=[thread])
    assert ([*deleted["kept_threads"]], deleted["in_use"], deleted["emptied"]) == ([thread], [thread], [])
    assert transcript.exists()
    assert plan_for(api, calls=[second])[2] == [thread]
    assert api.post("deletion", calls=[second], threads=[thread])["threads"] == [thread]
    assert not transcript.exists()


def test_a_thread_that_the_bridge_did_not_make_is_never_removed(api, past, machine):
    transcript = machine.codex_home / "sessions/2026/12/25" / f"rollout-2026-12-25T10-00-00-{THREAD}.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.touch()
    delivered = past("note", THREAD, source="deliver", session_id=THREAD)
    assert plan_for(api, calls=[delivered.id])[2] == []
    assert api.post("deletion", calls=[delivered.id], threads=[THREAD])["threads"] == []
    assert transcript.exists()


def test_a_refusal_by_codex_is_reported(api, past):
    deleted = api.post("deletion", calls=[past("work", session_id=THREAD).id], threads=[THREAD])
    assert (deleted["tasks"], deleted["threads"]) == (1, [])
    assert "failed to delete session" in deleted["kept_threads"][THREAD]


def test_an_unfinished_call_stays(api, past):
    done = past("done", "topic", source="hermes_mcp")
    running = past("running", "topic", source="hermes_mcp", state=State.RUNNING)
    plan, ids, _ = plan_for(api, conversations=[done.conversation])
    assert (ids, plan["unfinished"], plan["to_delete"][0]["staying"]) == ([done.id], 1, 1)
    assert api.attempt("deletion", calls=[done.id, running.id]).status == 409
    assert api.groups()[0]["calls"] == 2


def test_a_call_that_finishes_during_the_plan_still_counts(api, bridge, past, monkeypatch):
    done = past("done", "topic", source="hermes_mcp")
    running = past("running", "topic", source="hermes_mcp", state=State.RUNNING)
    sizes = ConversationList.sizes

    def finish_just_after(listing, conversations):
        counted = sizes(listing, conversations)
        bridge.inside.ledger.move(running.id, State.COMPLETED)
        return counted

    monkeypatch.setattr(ConversationList, "sizes", finish_just_after)
    assert plan_for(api, calls=[done.id])[0]["to_delete"][0]["staying"] == 1


def test_a_plan_says_when_it_is_capped(api, past, monkeypatch):
    monkeypatch.setattr(deletion, "MAX_TASKS", 2)
    tasks = [past("work", "ctx-a") for _ in range(3)]
    plan, ids, _ = plan_for(api, conversations=[tasks[0].conversation])
    assert (plan["capped"], len(ids), plan["to_delete"][0]["staying"]) == (True, 2, 1)


def test_bad_ids_delete_nothing(api, past):
    past("work")
    assert api.attempt("deletion", calls="all").status == 400
    assert api.post("deletion", calls=["unknown"])["tasks"] == 0
    assert api.titles() == ["work"]
