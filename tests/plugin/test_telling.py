"""The chat that asked is told of its task once, on a stand-in for a Hermes in which the plugin cannot post."""

import time

import pytest

from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.clients.http import NoAnswer
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.verbs import VERBS
from hermes_codex.plugin import loader, sender, teller
from hermes_codex.plugin.asks import Asks, ChatAsk
from hermes_codex.plugin.follower import Follower
from hermes_codex.plugin.pieces import HOOKS, Pieces
from hermes_codex.plugin.sender import PROMISE
from tests.support.fake_hermes_host import DIRECT, TOPIC, FakeHermes, OldFakeHermes, SharedFakeHermes
from tests.support.waiting import until

JOB = "@@hold gate\n@@say see @file:secret.txt"
ANSWER = "words\nsee @file:secret.txt\n"  # the end of its heading, and then a line of its own
ASK_CODEX = "mcp__codex_bridge__ask_codex"


def assert_nothing_is_left(machine, hermes):
    until(lambda: not list(machine.state.root.glob("chats/*")), "the asks to go")
    assert hermes.wakes.empty()


def test_each_chat_gets_its_own_end_and_the_answer_is_in_no_message_that_hermes_expands(machine, bridge, hermes):
    replies = [hermes.ask(JOB, "job"), hermes.ask("@@fail 401", chat=DIRECT)]
    assert all(PROMISE in reply and "/wait" not in reply for reply in replies)
    assert machine.files_holding("secret.txt") and not any(
        "chats" in path.parts for path in machine.files_holding("@@")
    )
    machine.open_gate("gate")

    told = {one.chat: one for one in (hermes.told(), hermes.told())}
    assert (told[TOPIC].message, ANSWER in told[TOPIC].news) == (teller.NOTICE, True)
    assert 'on the context "job", ended as completed' in told[TOPIC].news
    assert "ended as failed" in told[DIRECT].news and "codex login" in told[DIRECT].news
    assert_nothing_is_left(machine, hermes)
    assert "nobody waiting" not in str(bridge.send("/wait", "job"))


def test_a_long_answer_is_spread_over_hooks_and_not_altered():
    answer = "\n\n\n  ".join(f"{number} " * 500 for number in range(50)).strip()
    for text in (answer, answer * 2, f"{answer}{'x' * 20_000}\n\n", f"{'x' * 20_000}\n\nend"):
        (pieces := Pieces()).put("turn", text)
        given = [piece["context"] for _ in range(HOOKS) if (piece := pieces.give_next("turn"))]
        assert "\n\n".join(given) == text and pieces.give_next("turn") is None
        assert (max(map(len, given)) <= 10_000) == (text == answer)


def test_a_cancel_from_elsewhere_is_told_and_one_from_the_chat_is_not(machine, bridge, hermes):
    hermes.ask(JOB, "first")
    hermes.ask(JOB, "second")
    assert "ended as canceled" in hermes.ask("/cancel", "second")
    hermes.ask(JOB, "third")
    assert "ended as canceled" in hermes.ask(f"/cancel {bridge.listed('context=third')[0]['id'][:8]}")
    [running] = bridge.listed("context=first")
    bridge.cancel(running)
    assert '"first", ended as canceled' in (news := hermes.told().news) and news.count("ended as") == 1
    assert_nothing_is_left(machine, hermes)


def test_a_result_that_was_collected_with_wait_is_not_told_again(machine, bridge, hermes):
    hermes.ask(JOB, "job")
    assert PROMISE in hermes.ask("/wait", "job")
    with hermes.in_turn(TOPIC):
        machine.open_gate("gate")
        until(lambda: bridge.listed("state=completed"))
        assert "see @file" in hermes.ask("/wait", "job")
    assert_nothing_is_left(machine, hermes)
    assert "NO_REPLY" in hermes.turn(TOPIC, teller.NOTICE)[-1]


def test_the_end_is_told_though_both_the_gateway_and_the_bridge_went_down(machine, bridge, hermes, start_hermes):
    hermes.ask(JOB, "job")
    machine.await_start("@@hold")
    hermes.close()
    bridge.stop()
    machine.open_gate("gate")
    successor = start_hermes()
    machine.bridge()
    assert ((told := successor.told()).chat, ANSWER in told.news) == (TOPIC, True)
    assert_nothing_is_left(machine, successor)


def test_a_call_whose_reply_was_lost_is_still_told(machine, bridge, hermes, monkeypatch):
    def cut_off(client, message, send=BridgeClient.send_from_chat):
        send(client, message)
        raise NoAnswer("The line dropped.")

    monkeypatch.setattr(BridgeClient, "send_from_chat", cut_off)
    assert "this chat is told of it" in hermes.ask(f"/effort low\n{JOB}")
    machine.open_gate("gate")
    assert ANSWER in hermes.told().news


def test_a_turn_that_fails_is_tried_again_with_a_warning_not_to_repeat_itself(machine, hermes, monkeypatch):
    monkeypatch.setattr(teller, "RETRY_PAUSES", (0,))
    hermes.ask(JOB)
    machine.open_gate("gate")
    first, second = hermes.told(completes=False), hermes.told(completes=False)
    assert [(ANSWER in one.news, "did not finish" in one.news) for one in (first, second)] == [
        (True, False),
        (True, True),
    ]
    hermes.turn(TOPIC, "The model works again.")
    assert ANSWER in hermes.told().news
    assert_nothing_is_left(machine, hermes)


def test_a_pause_at_a_limit_is_told_once_and_then_the_end(machine, bridge, hermes):
    hermes.ask("@@hold gate\n@@limit 3600", "job")
    machine.open_gate("gate")
    assert "is waiting\nPaused at Codex's usage limit" in hermes.told().news
    assert PROMISE in hermes.ask("/wait", "job")
    bridge.http("POST", "/retry", {})
    assert "ended as completed" in hermes.told().news
    assert_nothing_is_left(machine, hermes)


def test_an_answer_that_an_interrupted_call_never_showed_is_told_later(machine, start_hermes, patient):
    machine.bridge()
    hermes = start_hermes()
    assert "\nquick\n" in hermes.ask("@@say quick")
    assert_nothing_is_left(machine, hermes)
    hermes.is_interrupted = True
    assert "interrupted" in hermes.ask("@@say unseen")
    assert "\nunseen\n" in hermes.told().news


def test_a_deleted_task_is_not_waited_for_for_ever(machine, bridge, hermes):
    hermes.ask(JOB)
    hermes.close()
    machine.open_gate("gate")
    [task] = until(lambda: bridge.listed("state=completed"))
    until(lambda: bridge.http("DELETE", f"/tasks/{task['id']}").status == 200)
    assert "can no longer be had" in bridge.get(f"/chat/news/{task['id']}")["text"]


@pytest.mark.parametrize(("chat", "is_granted"), [("agent:main:webhook:x", True), ("", True), (TOPIC, False)])
def test_where_nobody_can_be_told_the_bridges_own_advice_stands(machine, hermes, chat, is_granted):
    hermes.is_granted = is_granted
    assert "send the message /wait" in hermes.ask(JOB, chat=chat)
    assert_nothing_is_left(machine, hermes)


def test_a_named_profile_on_a_shared_gateway_is_told_and_so_after_a_restart(machine, bridge, start_hermes):
    hermes = start_hermes(SharedFakeHermes)
    assert PROMISE in hermes.ask(JOB)
    assert PROMISE in hermes.ask("@@hold later\n@@say owed", chat=DIRECT)
    machine.open_gate("gate")
    assert ANSWER in hermes.told().news
    hermes.close()
    machine.open_gate("later")
    assert ((told := start_hermes(SharedFakeHermes).told()).chat, "\nowed\n" in told.news) == (DIRECT, True)


def test_a_wake_that_hermes_refuses_is_tried_again_after_a_pause_and_not_at_once(machine, hermes, monkeypatch):
    rounds, look_around = [], teller.Teller._look_around
    monkeypatch.setattr(teller.Teller, "_look_around", lambda self: rounds.append(look_around(self)))
    hermes.ask(JOB)
    hermes.is_granted = False
    machine.open_gate("gate")
    until(lambda: hermes.refusals)
    until(lambda seen=len(rounds): len(rounds) > seen + 3)  # noqa: B008
    assert hermes.refusals == 1
    hermes.is_granted = True
    hermes.turn(TOPIC, "I have allowed it again.")
    assert ANSWER in hermes.told().news


@pytest.mark.parametrize("kind", [FakeHermes, SharedFakeHermes])
def test_a_terminal_is_promised_a_notice_only_if_it_stays_open(machine, bridge, start_hermes, kind):
    hermes = start_hermes(kind)
    hermes.open_terminal(for_one_query=True)
    reply = hermes.ask(JOB, chat="")
    assert ("send the message /wait" in reply, "will be told" in reply) == (True, False)
    hermes.open_terminal()
    assert PROMISE in hermes.ask(JOB, chat="")
    machine.open_gate("gate")
    assert hermes.told().news.count(ANSWER) == 1


@pytest.mark.parametrize("chat", [TOPIC, ""], ids=["gateway", "terminal"])
def test_hermes_without_a2a_is_told_too(machine, bridge, start_hermes, chat, monkeypatch):
    hermes = start_hermes(OldFakeHermes)
    if not chat:
        hermes.open_terminal()
    with monkeypatch.context() as patch:
        patch.setattr(sender, "SHORT_WAIT", 60)
        assert "\nquick\n" in hermes.call(chat, ASK_CODEX, text="@@say quick")
    assert PROMISE in hermes.call(chat, ASK_CODEX, text=JOB, wait_ms=1)
    machine.open_gate("gate")
    assert ((told := hermes.told()).chat, ANSWER in told.news, "quick" in told.news) == (chat, True, False)
    assert hermes.call(chat, "mcp__codex_bridge__get_messages") == "No finished answer is waiting."


def test_an_ask_that_made_no_task_does_not_take_that_of_another_message(machine, bridge):
    asks = Asks(machine.state, machine.home)
    failed, lost = (asks.add(ChatAsk(DIRECT, "job", time.time(), time.time() + 60, name)) for name in ("one", "two"))
    task = bridge.submit(JOB, "job", "two")
    for ask in (failed, lost):
        Follower(machine.state, asks).tidy(ask)
    assert (failed.task_id, lost.task_id) == ("", task["id"])


def test_an_ask_that_is_restored_after_the_listening_began_gets_its_news(machine, bridge):
    task = bridge.send(JOB, "job")
    bridge.cancel(task)
    asks = Asks(machine.state, machine.home)
    inbox = bridge.get(f"/chat/news/{task['id']}")["inbox"]
    ask = asks.add(ChatAsk(TOPIC, "job", time.time(), 0, task_id=task["id"], inbox=inbox))
    (follower := Follower(machine.state, asks)).tidy(ask)
    assert follower.has_news(ask)


def test_a_damaged_settings_file_is_named_with_its_cure(tmp_path, monkeypatch):
    (tmp_path / loader.SETTINGS_FILE).touch()
    monkeypatch.setattr(loader, "__file__", str(tmp_path / "__init__.py"))
    with pytest.raises(ImportError, match=r"bridge\.json .* install"):
        loader.register(None)


def test_hermes_is_taught_each_option_and_verb_once(machine, bridge, hermes):
    lesson, news = hermes.turn(TOPIC, "Hello")
    assert news is None and str(machine.workspace) in lesson and len(lesson.split()) < 700 and "codex_send" in lesson
    assert [name for name in (*OPTIONS, *VERBS) if f"\n/{name}" not in lesson] == []
    assert "danger-full-access" not in lesson
    assert hermes.turn(TOPIC, "Again", history=[{"content": "Hello", "api_content": f"Hello\n{lesson}"}])[0] is None
    assert hermes.turn("agent:main:a2a:dm:codex", "From Codex")[0] is None
    bridge.stop()
    assert hermes.turn(DIRECT, "Hello") == (None, None)


@pytest.mark.parametrize("path", ["/chat/changes", "/chat/news/x", "/chat/teaching?tool=a2a_call"])
def test_the_plugins_routes_need_the_token(bridge, path):
    assert bridge.http("GET", path, token="").status == 401
