from concurrent.futures import ThreadPoolExecutor

from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.waiting import until


def test_fifty_tasks_sent_at_once_all_complete_with_their_own_answers(machine):
    bridge = machine.bridge("--max-concurrent", 4)
    with ThreadPoolExecutor(50) as pool:
        tasks = list(pool.map(lambda number: bridge.send(f"@@say {number}", f"ctx-{number % 20}"), range(50)))

    assert list(map(answer_of, tasks)) == list(map(str, range(50))) and len(machine.starts()) == 50


def test_tasks_start_in_order_and_a_conversation_runs_one_at_a_time(machine):
    bridge = machine.bridge("--max-concurrent", 2)
    plan = [("a1", "a"), ("a2", "a"), ("b1", "b"), ("c1", "c")]
    tasks = {name: bridge.submit(f"@@hold {name}", context) for name, context in plan}

    def running():
        return {name for name, task in tasks.items() if state_of(bridge.task(task)) == "working"}

    assert running() == {"a1", "b1"} and "behind 3 tasks" in shown_to_hermes(bridge.task(tasks["c1"]))
    machine.open_gate("b1")
    until(lambda: running() == {"a1", "c1"})
    machine.open_gate("a1")
    until(lambda: running() == {"a2", "c1"})


def test_a_lingering_codex_frees_its_slot_but_holds_its_conversation(machine, bridge):
    assert answer_of(bridge.send("@@say one\n@@linger exit", "ctx-1")) == "one"
    follow_up = bridge.submit("@@recall", "ctx-1")

    assert answer_of(bridge.send("@@say other", "ctx-2")) == "other"
    assert state_of(bridge.task(follow_up)) == "submitted"
    machine.open_gate("exit")
    assert answer_of(bridge.finished(follow_up)) == "recall: one"
    assert not (machine.codex_home / "refusals.txt").exists()


def test_a_codex_that_never_exits_is_ended_after_its_answer(machine, monkeypatch):
    monkeypatch.setattr("hermes_codex.bridge.running.run.LINGER", 0.1)
    bridge = machine.bridge()
    bridge.send("@@say one\n@@linger never", "ctx-1")

    assert answer_of(bridge.send("@@recall", "ctx-1")) == "recall: one"


def test_a_full_queue_rejects_at_once_and_the_same_message_is_taken_later(machine):
    bridge = machine.bridge("--max-queue", 1)
    bridge.submit("@@hold gate")
    queued = bridge.submit("@@say queued", "ctx-1")
    rejected = bridge.send("@@say third", "ctx-1", "m3")

    assert state_of(rejected) == "rejected" and "--max-queue" in shown_to_hermes(rejected)
    assert bridge.send("/status", "ctx-1")["id"] == queued["id"]
    machine.open_gate("gate")
    bridge.finished(queued)
    assert answer_of(bridge.send("@@say third", "ctx-1", "m3")) == "third"


def test_a_task_that_could_only_wait_for_runs_that_wait_for_hermes_is_rejected(machine):
    bridge = machine.bridge("--allow-callback", "--max-concurrent", 2)

    def call_hermes(context):
        task = bridge.submit("@@hermes reply", context)
        until(lambda: bridge.events(task)[-1]["kind"] == "tool")
        return task

    first = call_hermes("ctx-1")
    assert bridge.send("hi", "ctx-1")["metadata"]["reason"] == "would_deadlock"
    assert answer_of(bridge.send("hi", "ctx-free")) == "ok"
    call_hermes("ctx-2")
    assert "waiting for Hermes" in shown_to_hermes(bridge.send("hi", "ctx-new"))
    machine.open_gate("reply")
    bridge.finished(first)
    assert answer_of(bridge.send("hi", "ctx-1")) == "ok"
    assert "enabled=false" not in str(machine.starts()[0]["arguments"])
