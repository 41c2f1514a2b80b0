"""Running the bridge from a chat, with messages that start no agent."""

from hermes_codex.bridge.verbs.scope import HANDLERS
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.verbs import VERBS
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.machine import BRIDGE_COMMAND
from tests.support.mcp_process import McpProcess


def busy(machine, bridge):
    tasks = [bridge.submit(text, "shop") for text in ("Runaway job\n@@hold never", "A correction", "One more")]
    machine.await_start("Runaway")
    return tasks


def test_tasks_lists_running_waiting_and_recent_ones_with_their_contexts_on_a_small_screen(machine, bridge):
    done = bridge.send("Earlier work " + "long " * 50, "blog")
    running, *_ = busy(machine, bridge)
    for _ in range(20):
        bridge.submit("later", "ctx-many")
    listing = answer_of(bridge.send("/Tasks"))

    assert listing.startswith(f"{running['id'][:8]} running") and "on shop\n  Runaway job" in listing
    assert "and 15 more queued" in listing and f"Recent:\n{done['id'][:8]} completed" in listing
    assert len(lines := listing.splitlines()) < 30 and max(map(len, lines)) < 60
    assert len(bridge.listed()) == 24 and len(machine.starts()) == 2


def test_help_names_every_option_and_verb_and_every_verb_has_a_handler(machine, bridge):
    told = answer_of(bridge.send("/help"))

    assert (
        all(f"\n/{name}" in told for name in (*OPTIONS, *VERBS)) and machine.run("send", "/help").stdout == told + "\n"
    )
    assert HANDLERS.keys() == {name for name, verb in VERBS.items() if not verb.is_task}


def test_status_shows_the_running_task_and_what_is_queued_behind_it(machine, bridge):
    running, correction, _ = busy(machine, bridge)
    status = bridge.send("/status", "shop")

    assert status["id"] == running["id"] and "Queued behind it: 2" in shown_to_hermes(status)
    assert f"{correction['id'][:8]} queued" in shown_to_hermes(status)


def test_a_bare_cancel_names_the_task_that_still_runs_and_an_id_stops_that_one(machine, bridge):
    running, correction, newest = busy(machine, bridge)
    bare = bridge.send("/cancel", "shop")
    assert bare["id"] == newest["id"] and f"send /cancel {running['id'][:8]}" in shown_to_hermes(bare)

    assert state_of(bridge.send(f"/cancel {running['id'][:8]}", "another chat")) == "canceled"
    assert answer_of(bridge.finished(correction)) == "ok"
    assert "nothing was canceled" in shown_to_hermes(bridge.send(f"/cancel {correction['id']}", "shop"))
    assert "/tasks lists" in bridge.refusal("/cancel nonsense", "shop")["message"]
    assert "Send /cancel [ID|all]" in bridge.refusal("/cancel the old order flow", "shop")["message"]


def test_cancel_all_stops_this_conversation_and_no_other(machine, bridge):
    tasks, other = busy(machine, bridge), bridge.submit("@@say other", "blog")

    assert answer_of(bridge.send("/cancel all", "shop")).startswith("Canceled 3 tasks.")
    assert [state_of(bridge.task(task)) for task in tasks] == ["canceled"] * 3
    assert answer_of(bridge.finished(other)) == "other" and len(machine.starts()) == 2


def test_ask_codex_has_the_same_messages(machine, bridge):
    running, *_ = busy(machine, bridge)
    with McpProcess(machine.env, [*BRIDGE_COMMAND, "mcp"]) as server:
        server.initialize()
        texts = ("/tasks", "/help", "/status", f"/cancel {running['id'][:6]}", "/cancel all")
        tasks, told, status, by_id, rest = (server.use("ask_codex", text=text, context_id="shop") for text in texts)

        assert "Runaway job" in tasks.text and "/attach" in told.text and "Queued behind it: 2" in status.notes
        assert by_id.text.startswith("[canceled]") and "anceled" in rest.text
        assert server.use("get_messages").text == "No finished answer is waiting."
