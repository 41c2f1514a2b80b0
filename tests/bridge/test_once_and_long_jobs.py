import pytest

from tests.support.caller import answer_of, reply_on, shown_to_hermes, state_of
from tests.support.waiting import until

JOB = "@@hold gate\n@@say done"
HEAVY_JOB = f"@@tokens 900000\n{JOB}"


def test_the_same_message_is_one_task_while_it_runs_after_it_ends_and_after_a_restart(machine, bridge):
    ids = [bridge.submit(JOB, "job", "m1")["id"], bridge.submit(JOB, "ctx-job#01", "m1")["id"]]
    machine.open_gate("gate")
    ids.append(bridge.send(JOB, "job", "m1")["id"])
    bridge.stop()
    again = machine.bridge().send(JOB, "job", "m1")

    assert set(ids) == {again["id"]} and answer_of(again) == "done" and len(machine.starts()) == 1


def test_another_text_another_context_or_no_message_id_is_a_new_task(machine, bridge):
    messages = [("a", "x", "m"), ("b", "x", "m"), ("a", "y", "m"), ("a", "x", ""), ("a", "x", "")]

    assert len({bridge.send(*message)["id"] for message in messages}) == len(machine.starts()) == 5


def test_a_retry_joins_the_task_of_a_caller_who_was_cut_off(machine, bridge):
    bridge.begin_send(JOB, "job", "m1").close()
    machine.await_start(JOB)
    retry = bridge.submit(JOB, "job", "m2")
    machine.open_gate("gate")

    assert answer_of(bridge.finished(retry)) == "done"
    assert bridge.send(JOB, "job", "m2")["id"] == retry["id"] and len(machine.starts()) == 1
    assert bridge.send(JOB, "job", "m3")["id"] != retry["id"]


def test_a_retry_joins_across_a_restart(machine, bridge):
    with bridge.begin_send(JOB, "job"):
        machine.await_start(JOB)
        bridge.stop()
    bridge = machine.bridge()

    assert [bridge.submit(JOB, "job")["id"]] == [row["id"] for row in bridge.listed()]


def finish_unseen(machine, bridge, job=JOB):
    bridge.begin_send(job, "job").close()
    machine.await_start(job)
    machine.open_gate("gate")
    return until(lambda: bridge.listed("state=completed"))[0]


def test_a_retry_that_comes_just_after_the_end_gets_the_unseen_answer_once(machine, bridge):
    first = finish_unseen(machine, bridge)
    bridge.stop()
    bridge = machine.bridge()
    retry = bridge.send(JOB, "job", "m2")

    assert retry["id"] == first["id"] and "it was not run again" in shown_to_hermes(retry)
    assert bridge.send(JOB, "job", "m2")["id"] == first["id"] and len(machine.starts()) == 1
    assert bridge.send(JOB, "job", "m3")["id"] != first["id"]


def move_on(bridge, how):
    if how != "by itself":
        assert bridge.http("POST", f"/workstreams/job/{how}").status == 200


@pytest.mark.parametrize("how", ["by itself", "rotate", "close"])
def test_a_retry_gets_the_unseen_answer_though_the_workstream_has_moved_on(machine, how):
    bridge = machine.bridge(auto_rotate=how == "by itself")
    first = finish_unseen(machine, bridge, HEAVY_JOB)
    move_on(bridge, how)

    assert bridge.send(HEAVY_JOB, "job", "m2")["id"] == first["id"] and len(machine.starts()) == 1
    assert bridge.send(HEAVY_JOB, "job", "m3")["metadata"]["resolvedContextId"] == "ctx-job#02"


@pytest.mark.parametrize("how", ["by itself", "rotate", "close"])
def test_an_unseen_answer_is_told_once_though_the_workstream_has_moved_on(machine, how):
    bridge = machine.bridge(auto_rotate=how == "by itself")
    finish_unseen(machine, bridge, HEAVY_JOB)
    move_on(bridge, how)

    assert "nobody waiting for it:\ndone" in shown_to_hermes(bridge.send("next", "job"))
    assert "nobody waiting" not in shown_to_hermes(bridge.send("and the next", "job"))


def test_a_refused_request_for_an_unseen_answer_does_not_collect_it(machine, bridge):
    first = finish_unseen(machine, bridge)

    assert bridge.rpc("GetTask", {"id": first["id"], "historyLength": -1}).body["error"]["code"] == -32602
    assert "nobody waiting for it" in shown_to_hermes(bridge.send("next", "job"))


def test_the_same_text_is_new_once_the_answer_was_fetched_or_has_grown_old(machine, bridge, monkeypatch):
    first = finish_unseen(machine, bridge)
    monkeypatch.setattr("hermes_codex.bridge.accepting.admission.RETRY_WINDOW", 0)
    assert bridge.submit(JOB, "job")["id"] != first["id"]
    bridge.task(first)

    assert "An earlier task" not in shown_to_hermes(bridge.send("next", "job"))


def test_an_answer_that_a_newer_task_would_hide_comes_with_that_tasks_reply(machine, bridge):
    bridge.begin_send("Long job\n@@hold gate\n@@say the long answer", "job").close()
    machine.await_start("Long job")
    bridge.submit("Are you there?\n@@say yes", "job")
    machine.open_gate("gate")
    reply = bridge.send("/wait", "job")

    assert answer_of(reply) == "yes" and 'the result of "Are you there?' in shown_to_hermes(reply)
    assert "nobody waiting for it:\nthe long answer" in shown_to_hermes(reply)
    again = shown_to_hermes(bridge.send("/cancel", "job"))
    assert "nothing was canceled" in again and "the long answer" not in again


def test_the_same_text_is_new_while_its_caller_waits_or_never_meant_to(machine, bridge):
    with bridge.begin_send(JOB, "job"):
        machine.await_start(JOB)
        bridge.submit(JOB, "job")
        bridge.submit(JOB, "job")

        assert len(bridge.listed()) == 3


def test_a_blocking_send_is_kept_alive_with_whitespace(machine, bridge, monkeypatch):
    monkeypatch.setattr("hermes_codex.web.http.server.KEEP_ALIVE", 0.01)
    connection = bridge.begin_send(JOB)
    until(lambda: connection.recv(4096, 2).count(b"1\r\n \r\n") >= 2, "two blanks")  # 2 is MSG_PEEK
    machine.open_gate("gate")

    reply = reply_on(connection)
    assert reply.raw.startswith(b"  ") and answer_of(reply.body["result"]["task"]) == "done"


def test_a_job_that_outlasts_the_wait_is_collected_with_wait(machine):
    bridge = machine.bridge("--sync-wait", 0.2)
    working = bridge.send(f"@@show make test => fine\n{JOB}", "job")
    until(lambda: "command: make test" in shown_to_hermes(bridge.send("/status", "job")))

    assert state_of(working) == "working" and 'send the message /wait on the same context ("job")' in shown_to_hermes(
        working
    )
    assert "still working, after" in shown_to_hermes(bridge.send("/wait", "job"))
    machine.open_gate("gate")
    bridge.finished(working)
    bridge.stop()
    assert answer_of(machine.bridge().send(" /wait\n", "job")) == "done" and len(machine.starts()) == 1


def test_cancel_as_a_message_stops_the_newest_task_first(machine, bridge):
    running, queued = bridge.submit(JOB, "job"), bridge.submit("later", "job")
    machine.await_start(JOB)
    replies = [bridge.send("/cancel", "job") for _ in range(2)]

    assert [(task["id"], state_of(task)) for task in replies] == [
        (queued["id"], "canceled"),
        (running["id"], "canceled"),
    ]
    assert "1 unfinished task left" in shown_to_hermes(replies[0])


def test_a_control_word_with_nothing_to_act_on_says_so_and_within_a_sentence_is_text(machine, bridge):
    assert "has no task" in bridge.refusal("/wait", "unknown")["message"]
    assert "context id" in bridge.refusal("/status")["message"]
    assert bridge.listed() == [] and bridge.get("/workstreams") == {"workstreams": []}
    assert answer_of(bridge.send("Have the script /wait for the build to end")) == "ok"
