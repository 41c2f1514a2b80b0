import threading

from hermes_codex.core.events import Event
from hermes_codex.web.protocol import streams
from tests.support.caller import answer_of, envelope, hermes_message, state_of
from tests.support.protocol import Stream, error_of, steps, stream, subscribe
from tests.support.waiting import until

WORK = "@@think a private plan\n@@show make => broken => 2\n@@write notes.txt hi\n@@say 完成\u2028done"


def test_a_stream_carries_the_work_then_the_result_and_no_reasoning(shared):
    first, *middle, result, last = payloads = stream(shared, WORK, "streamed").results()

    assert state_of(first["task"]) == "working" and first["task"]["contextId"] == "streamed"
    assert [kind for kind, _ in steps(middle)] == ["command", "command", "file_change", "message"]
    ended = {"event": "command", "item": "item_1", "status": "failed", "output": "broken", "exitCode": 2}
    assert middle[1]["statusUpdate"]["metadata"] == ended
    assert result["artifactUpdate"]["artifact"]["parts"][0]["text"] == "完成\u2028done"
    assert state_of(last["statusUpdate"]) == "completed"
    assert set(last["statusUpdate"]) == {"taskId", "contextId", "status", "metadata"}
    assert "private plan" not in str(payloads)


def test_reasoning_goes_out_when_the_operator_allows_it(machine):
    assert ("reasoning", "a private plan") in steps(stream(machine.bridge("--reasoning"), WORK).results())


def test_a_versionless_stream_is_0_3_and_only_its_last_update_is_final(shared):
    body = envelope("message/stream", {"message": hermes_message("@@show ls => a\n@@fail 400")})
    first, *updates = Stream(shared, "/", body, version="").results()

    assert first["kind"] == "task" and {update["kind"] for update in updates} == {"status-update"}
    assert [update["final"] for update in updates] == [False] * (len(updates) - 1) + [True]
    assert updates[-1]["status"]["state"] == "failed"


def test_an_error_before_the_first_frame_is_plain_json_in_1_0_and_a_frame_in_0_3(shared):
    [frame] = Stream(shared, "/", envelope("tasks/resubscribe", {"id": "nope"}), version="")

    assert frame["error"]["code"] == error_of(shared, "SubscribeToTask", {"id": "nope"})["code"] == -32001


def test_a_dropped_stream_leaves_the_task_running_and_later_subscribers_see_the_same(shared):
    dropped = stream(shared, "@@hold dropped\n@@show ls => a\n@@say kept", "ctx-dropped")
    task = next(dropped)["result"]["task"]
    dropped.close()
    one, other = subscribe(shared, task), subscribe(shared, task)
    waiting = stream(shared, "/wait", "ctx-dropped")
    *_, looked = stream(shared, "/status", "ctx-dropped").results()
    shared.machine.open_gate("dropped")

    assert state_of(looked["statusUpdate"]) == "working"
    seen = one.results()[1:]
    assert seen == other.results()[1:] and len(seen) == 5
    *progress, result, last = waiting.results()[1:]
    answer, footnote = result["artifactUpdate"]["artifact"]["parts"]
    assert progress == seen[:3] and last["statusUpdate"]["status"] == seen[4]["statusUpdate"]["status"]
    assert answer["text"] == "kept"
    assert "This is the result of" in footnote["text"]
    assert answer_of(shared.task(task)) == "kept"
    assert error_of(shared, "SubscribeToTask", {"id": task["id"]})["code"] == -32004


def test_a_resent_stream_gets_the_first_task_and_runs_nothing(shared):
    first = stream(shared, "@@say streamed once", "ctx-resent", "m-1").results()
    again, last = stream(shared, "@@say streamed once", "ctx-resent", "m-1").results()

    assert again["task"]["id"] == first[0]["task"]["id"] and answer_of(again["task"]) == "streamed once"
    assert state_of(last["statusUpdate"]) == "completed"
    assert len(shared.machine.starts("streamed once")) == 1


def test_a_queued_task_is_seen_to_start_and_a_cancel_ends_its_stream(shared):
    shared.submit("@@hold ahead", "ctx-queue")
    queued = stream(shared, "@@hold never", "ctx-queue")
    task = next(queued)["result"]["task"]
    shared.machine.open_gate("ahead")

    assert (state_of(task), state_of(next(queued)["result"]["statusUpdate"])) == ("submitted", "working")
    shared.cancel(task)
    assert state_of(queued.results()[-1]["statusUpdate"]) == "canceled"


def test_a_subscriber_who_reads_nothing_does_not_hold_the_task_up(shared):
    task = shared.submit("@@hold slow\n@@say despite")
    slow = subscribe(shared, task)
    shared.inside.ledger.note(task["id"], [Event("command", "x" * 19_000, output="y" * 19_000)] * 100)
    shared.machine.open_gate("slow")

    assert answer_of(shared.finished(task)) == "despite"
    assert len(steps(slow.results())) == 101


def test_a_silent_stream_is_kept_alive_and_says_so_when_the_bridge_stops(machine, monkeypatch):
    monkeypatch.setattr(streams, "KEEP_ALIVE", 0.01)
    monkeypatch.setattr(streams, "GLANCE", 0.01)
    bridge = machine.bridge()
    silent = stream(bridge, "@@hold never")
    task = next(silent)["result"]["task"]
    until(lambda: silent.response.readline() == b": keep-alive\n")
    bridge.stop()

    assert f"task {task['id']} goes on" in list(silent)[-1]["error"]["message"]


def test_with_no_room_for_a_stream_its_message_is_not_run(shared, monkeypatch):
    monkeypatch.setattr(shared.server, "waiters", threading.Semaphore(0))
    error = error_of(shared, "SendStreamingMessage", {"message": hermes_message("no room", "ctx-full")})

    assert "Nothing was done" in error["message"]
    assert shared.result("ListTasks", {"contextId": "ctx-full"})["totalSize"] == 0
