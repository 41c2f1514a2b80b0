"""The tool `codex_send`, and the calls that the plugin carries out in the same way."""

import pytest

from hermes_codex.plugin.sender import PROMISE, SHOWN
from tests.support.fake_hermes_host import TOPIC
from tests.support.waiting import until


def test_one_call_starts_its_jobs_side_by_side_with_their_prompts_unaltered(machine, start_hermes):
    machine.bridge("--max-concurrent", 3)  # with the usual --sync-wait
    hermes, prompt = (
        start_hermes(),
        "Mail ada@example.com the key sk-abcdefghijklmnop1234, not [redacted].\n@@hold gate",
    )
    assert hermes.send(a=prompt, b="@@hold gate").count(PROMISE) == 2 and PROMISE in hermes.ask(prompt, "c")
    until(lambda: len(machine.starts()) == 3)
    assert len(machine.starts(prompt)) == 2


def test_a_call_that_a_turn_repeats_runs_once_even_if_it_has_ended(machine, hermes, patient):
    hermes.turn(TOPIC, "Do it")
    assert "\nquick\n" in hermes.send(a="@@say quick")
    assert "not run again" in hermes.send(a="@@say quick") and len(machine.starts()) == 1
    hermes.turn(TOPIC, "Once more")
    assert "not run again" not in hermes.send(a="@@say quick") and len(machine.starts()) == 2


def test_an_answer_that_is_ready_is_returned_and_the_person_gets_it_word_for_word(phone, patient):
    assert "\nquick\n" in (reply := phone.send(a="@@say quick")) and SHOWN in reply
    assert "```\nquick\n```" in phone.posted().text


def test_a_refused_message_stops_the_rest_of_a_plan(machine, bridge, hermes):
    reply = hermes.send(a="@@hold gate", b="/workspace /nowhere\nwork", c="/after a\nmore")
    assert 'The message for "b" failed' in reply and 'The messages for "c" were not sent' in reply
    assert len(bridge.listed()) == 1


def test_the_files_of_the_persons_message_go_with_its_tasks_and_with_no_later_one(machine, bridge, hermes):
    (photo := machine.home / "photo.csv").write_text("1,2")
    hermes.turn_with_files([photo])
    hermes.send(a="@@say first")
    hermes.turn(TOPIC, "Next")
    hermes.send(b="@@say second")
    assert ["photo.csv" in machine.await_start(word)["prompt"] for word in ("first", "second")] == [True, False]


@pytest.mark.parametrize("chat", ["agent:main:a2a:dm:codex", "agent:main:webhook:x", "agent:main:api_server:x"])
def test_it_is_refused_to_programs(bridge, hermes, chat):
    assert "is refused" in hermes.send(chat, a="work") and bridge.listed() == []


def test_a_call_of_another_shape_is_refused_whole(bridge, hermes):
    good = {"context_id": "a", "message": "work"}
    for messages in (None, "work", [], [good, "work"], [good, {"message": " "}], [good | {"sandbox": "read-only"}]):
        assert "Nothing was sent" in hermes.call(TOPIC, "codex_send", messages=messages)
    assert bridge.listed() == []


def test_where_no_chat_can_be_told_it_waits_as_long_as_hermes_allows(machine, hermes):
    hermes.open_terminal(for_one_query=True)
    assert "\nlate\n" in hermes.send("", a="@@sleep 0.2\n@@say late")
    hermes.timeouts["sequential_call"] = 0.05
    assert 'send the message /wait on "b"' in hermes.send("", b="@@hold gate\n@@say later")
    machine.open_gate("gate")
    hermes.timeouts.clear()
    assert "\nlater\n" in hermes.send("", b="/wait")


def test_the_persons_own_hooks_still_decide_about_a2a_call(bridge, hermes):
    hermes.forbidden["a2a_call"] = "Not on Sundays."
    assert "Not on Sundays." in hermes.ask("work") and bridge.listed() == []


def test_a_bridge_that_is_down_is_named_with_its_cure(machine, bridge, hermes):
    bridge.stop()
    for reply in (hermes.send(a="work"), hermes.ask("work"), hermes.command("/codex")):
        assert "No bridge is running" in reply and "hermes-codex-bridge start" in reply
    assert not list(machine.state.root.glob("chats/*"))
