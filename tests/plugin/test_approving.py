"""Requests and corrections in the chat that asked, on a stand-in for Hermes."""

import re

import pytest

from hermes_codex.base.errors import StorageError
from hermes_codex.plugin.follower import Follower
from hermes_codex.plugin.sender import PROMISE
from tests.support.caller import answer_of
from tests.support.fake_hermes_host import CRON, DIRECT, TOPIC, OldFakeHermes
from tests.support.waiting import until

HOW = "send /codexok in this chat"


@pytest.fixture
def bridge(machine):
    return machine.bridge("--sync-wait", 0.01, "--approvals", "ask")


def code_in(shown):
    return re.search(r"`/codexok (\d+)`", shown)[1]


def test_only_the_person_in_that_chat_decides_and_only_the_request_that_was_shown(machine, bridge, hermes):
    hermes.ask("@@hold gate\n@@escalate make ``` ![x](y) [[as_document]] [[ -e z ]]\n@@escalate deploy", "job")
    machine.open_gate("gate")
    assert "| make" in (news := hermes.told().news) and HOW in news
    assert "No task from this chat" in hermes.command("/codexok", DIRECT)
    shown = hermes.command("/codexok")
    assert "\n| make <U+0060>`` <U+0021>[x](y) <U+005B>[as_document]] [[ -e z ]]\n" in shown
    approve = f"/codexok {code_in(shown)}"

    for sender in ({"is_bot": True}, {"is_internal": True}, {"chat": "agent:main:webhook:x"}):
        assert hermes.command(approve, **sender).startswith("Only a person")
    assert "nothing was decided" in hermes.command(approve, DIRECT)
    assert "nothing was decided" in hermes.command("/codexok yes") and machine.escalated() == []
    assert hermes.command(approve).startswith("```\nApproved by Ada, in telegram: make <U+0060>``")

    assert "| deploy" in hermes.told().news
    assert "to see what is waiting" in hermes.command(approve)
    assert hermes.command(f"/codexno@bot {code_in(hermes.command('/codexno'))} Not today.").count("Denied by Ada") == 1
    assert "deploy (Not today.)" in hermes.told().news
    assert [command.split()[0] for command in machine.escalated()] == ["make"]


def test_a_request_that_the_call_showed_can_be_decided_before_the_stream_has_told_of_it(
    machine, start_hermes, patient, monkeypatch
):
    monkeypatch.setattr(Follower, "_refresh", lambda *_: None)
    machine.bridge("--approvals", "ask")
    hermes = start_hermes()

    assert HOW in hermes.ask("@@escalate make") and "| make" in hermes.command("/codexok")


def test_a_request_that_the_call_showed_is_not_told_again(machine, start_hermes, patient):
    machine.bridge("--approvals", "ask")
    hermes = start_hermes()
    assert HOW in hermes.ask("@@escalate make\n@@say made")
    hermes.command(f"/codexok {code_in(hermes.command('/codexok'))}")
    assert "\nmade\n" in hermes.told().news
    hermes.close()

    old = start_hermes(OldFakeHermes)
    assert HOW in old.call(TOPIC, "mcp__codex_bridge__ask_codex", text="@@escalate make\n@@say again", context_id="job")
    assert HOW in old.call(TOPIC, "mcp__codex_bridge__ask_codex", text="/wait", context_id="job")
    old.command(f"/codexok {code_in(old.command('/codexok'))}")
    assert "\nagain\n" in old.told().news


def test_a_question_is_told_and_its_answer_goes_to_the_same_task(machine, bridge, hermes):
    hermes.ask("@@hold gate\n@@ask Which colour?\n@@hold answered", "job")
    machine.open_gate("gate")
    assert "| Which colour?" in (news := hermes.told().news) and HOW not in news
    assert "No task from this chat" in hermes.command("/codexok")
    assert PROMISE in hermes.ask("Blue", "job")
    machine.open_gate("answered")
    assert "\nBlue\n" in hermes.told().news


@pytest.mark.parametrize("is_collected", [False, True])
def test_a_correction_that_came_too_late_is_told_as_a_task_of_its_own(machine, bridge, hermes, is_collected):
    hermes.ask("@@closed go\n@@say first", "job")
    [task] = bridge.listed()
    until(lambda: bridge.events(task)[-1]["kind"] == "draft")
    with bridge.begin_send("/steer Late.\n@@hold second\n@@say second", "job"):
        until(lambda: bridge.get(f"/tasks/{task['id']}")["corrections"])
        if is_collected:
            with hermes.in_turn(TOPIC):
                machine.open_gate("go")
                bridge.finished(task)
                bridge.inside.service.collect(task["id"])
        else:
            machine.open_gate("go")
            assert "\nfirst\n" in hermes.told().news
    machine.open_gate("second")
    assert ((told := hermes.told()).chat, "\nsecond\n" in told.news) == (TOPIC, True)


def test_news_does_not_name_a_late_corrections_task_before_that_is_saved(machine, bridge):
    def refuse(_task):
        raise StorageError("The disk is full.")

    task = bridge.submit("@@closed go\n@@say first", "job")
    until(lambda: bridge.events(task)[-1]["kind"] == "draft")
    bridge.inside.ledger.on_finish.insert(0, refuse)
    with bridge.begin_send("/steer Late.", "job"):
        until(lambda: bridge.get(f"/tasks/{task['id']}")["corrections"])
        machine.open_gate("go")
        assert answer_of(bridge.finished(task)) == "first"
        assert "The disk is full." in str(bridge.http("GET", f"/chat/news/{task['id']}").body)
        bridge.inside.ledger.on_finish.remove(refuse)
        successor = bridge.get(f"/chat/news/{task['id']}")["followed_by"]
        assert bridge.get(f"/tasks/{successor}")["follows"] == task["id"]


def test_a_request_is_posted_with_a_code_that_no_model_sees_and_takes_one_message(machine, phone, patient):
    shown_to_model = phone.send(job="@@escalate make\n@@escalate deploy\n@@say made")
    post = phone.posted()
    assert (post.chat, "\n| make\n" in post.text) == (TOPIC, True)
    code = code_in(post.text)
    assert code not in shown_to_model + phone.turn(TOPIC, "What is that?")[-1]

    assert "nothing was decided" in phone.command(f"/codexok {code}", DIRECT)
    for command in ("/codex approve", "/codexok"):  # during a turn, so that Hermes hands it to its model
        assert "NO_REPLY" in phone.turn(TOPIC, f"{command} {code}")[-1]
        assert "nothing was decided" in phone.posted().text and machine.escalated() == []
    assert "Approved by Ada" in phone.command(f"/codexok {code}")
    assert "Denied by Ada" in phone.command(f"/codex deny {code_in(phone.posted().text)} No.")
    assert "\nmade\n" in phone.posted().text and len(machine.escalated()) == 1


def test_the_request_of_a_cron_job_is_decided_in_that_jobs_chat(machine, phone):
    phone.send(CRON, nightly="@@escalate make\n@@say made")
    assert "To approve it once" in phone.posted().text
    assert "Approved by Ada" in phone.command(f"/codex approve {code_in(phone.command('/codex'))}")
    assert "\nmade\n" in phone.posted().text
