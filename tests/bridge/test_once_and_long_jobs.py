from tests.support.caller import answer_of, reply_on, shown_to_hermes, state_of
from tests.support.waiting import until

JOB = "@@hold gate\n@@say done"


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


def test_the_same_text_is_new_while_its_caller_waits_or_never_meant_to(machine, bridge):
    with bridge.begin_send(JOB, "job"):
        machine.await_start(JOB)
        bridge.submit(JOB, "job")
        bridge.submit(JOB, "job")

        assert len(bridge.listed()) == 3


def test_a_blocking_send_is_kept_alive_with_whitespace(machine, bridge, monkeypatch):
    monkeypatch.setattr("hermes_codex.web.server.KEEP_ALIVE", 0.01)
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


def test_a_control_word_with_nothing_to_act_on_says_so_and_within_a_sentence_is_text(machine, bridge):
    assert "has no task" in bridge.refusal("/wait", "unknown")["message"]
    assert "context id" in bridge.refusal("/status")["message"]
    assert bridge.listed() == [] and bridge.get("/workstreams") == {"workstreams": []}
    assert answer_of(bridge.send("/wait for the build")) == "ok"
