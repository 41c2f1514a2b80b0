import logging
import socket
import sys
import threading

import pytest

from hermes_codex.a2a.targets import is_allowed
from hermes_codex.a2a.webhooks import Webhook
from hermes_codex.bridge import housekeeping
from hermes_codex.bridge.webhooks import pusher
from hermes_codex.bridge.webhooks.webhook_post import Posted
from hermes_codex.clients.http import NotPermitted, open_request
from tests.support.caller import answer_of, hermes_message
from tests.support.protocol import Receiver, error_of, with_webhook
from tests.support.waiting import PATIENCE, until

CREATE, GET, DELETE = (f"{verb}TaskPushNotificationConfig" for verb in ("Create", "Get", "Delete"))
LIST = "ListTaskPushNotificationConfigs"
SECRETS = {"token": "hook-secret-1", "authentication": {"scheme": "Basic", "credentials": "hook-secret-2"}}
second_loopback = pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no 127.0.0.2")


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr(housekeeping, "ROUND", 0.01)
    monkeypatch.setattr(pusher, "FIRST_PAUSE", 0.01)


@pytest.fixture(scope="module")
def ended(shared):
    return shared.send("@@say long ago")


def test_a_webhook_sent_with_a_message_gets_the_result_and_its_credentials(shared, receiver):
    params = with_webhook("@@say pushed", "ctx-push", "m-1", url=f"{receiver.url}/done?a=1", **SECRETS)
    task = shared.result("SendMessage", params)["task"]
    path, headers, body = receiver.nth(1)
    shared.result("SendMessage", params)

    assert (path, body["task"]["id"], answer_of(body["task"])) == ("/done?a=1", task["id"], "pushed")
    assert (headers["Authorization"], headers["X-A2A-Notification-Token"]) == ("Basic hook-secret-2", "hook-secret-1")
    assert headers["Content-Type"] == "application/a2a+json"
    assert len(shared.result(LIST, {"taskId": task["id"]})["configs"]) == len(receiver.received) == 1


def test_webhooks_are_created_read_listed_and_deleted_in_every_spelling(shared, receiver):
    task_id = shared.submit("@@hold hooks", "ctx-hooks")["id"]
    path = f"/a2a/tasks/{task_id}/pushNotificationConfigs"
    made = shared.result(CREATE, {"taskId": task_id, "url": f"{receiver.url}/deleted", **SECRETS})
    older = {"id": "old", "url": f"{receiver.url}/old", "authentication": {"schemes": ["Bearer"], "credentials": "c"}}
    older = {"taskId": task_id, "pushNotificationConfig": older}
    shared.result("tasks/pushNotificationConfig/set", older, None)
    shared.http("POST", path, {"id": "rest", "url": f"{receiver.url}/deleted"})
    shared.result("SendMessage", with_webhook("/status", "ctx-hooks", url=f"{receiver.url}/joined"))

    assert shared.result(GET, {"taskId": task_id, "id": made["id"]}) == shared.get(f"{path}/{made['id']}") == made
    assert made == {"taskId": task_id, "id": made["id"], "url": f"{receiver.url}/deleted", **SECRETS}
    assert (
        shared.result("tasks/pushNotificationConfig/get", {"id": task_id, "pushNotificationConfigId": "old"}, None)
        == older
    )
    assert len(shared.get(path)["configs"]) == 4 and "hook-secret" not in str(shared.get(path))
    assert [shared.http("DELETE", f"{path}/{made['id']}").body for _ in range(2)] == [{}, {}]
    named = {"id": task_id, "pushNotificationConfigId": "rest"}
    assert shared.result("tasks/pushNotificationConfig/delete", named, None) is None
    assert len(shared.result("tasks/pushNotificationConfig/list", {"id": task_id}, None)) == 2
    assert error_of(shared, GET, {"taskId": task_id, "id": "rest"})["code"] == -32001

    shared.machine.open_gate("hooks")
    receiver.nth(2)
    bodies = {one.path: one.body for one in receiver.received}
    assert bodies.keys() == {"/old", "/joined"}
    assert (bodies["/old"]["kind"], bodies["/old"]["status"]["state"]) == ("task", "completed")


def test_a_webhook_for_a_task_that_has_just_ended_is_told_at_once(shared, ended, receiver):
    shared.result(CREATE, {"taskId": ended["id"], "url": receiver.url.replace("127.0.0.1", "localhost")})

    assert answer_of(receiver.nth(1).body["task"]) == "long ago"


@pytest.mark.parametrize(
    "config",
    [
        {"url": None},
        {"url": "file:///hook"},
        {"url": "http://user:password@127.0.0.1/"},
        {"url": "http://127.0.0.1:port/"},
        {"token": "two\r\nlines"},
        {"token": "x" * 5_000},
        {"authentication": {"credentials": "no scheme"}},
        {"authentication": {"schemes": [1]}},
    ],
)
def test_a_malformed_webhook_is_refused(shared, ended, receiver, config):
    assert error_of(shared, CREATE, {"taskId": ended["id"], "url": receiver.url} | config)["code"] == -32602


def test_a_task_takes_only_so_many_webhooks(shared, receiver, monkeypatch):
    monkeypatch.setattr(pusher, "MAX_WEBHOOKS", 1)
    config = {"taskId": shared.submit("@@hold never")["id"], "url": receiver.url, "id": "one"}

    assert shared.result(CREATE, config) == shared.result(CREATE, config)
    assert "Delete one" in error_of(shared, CREATE, config | {"id": "two"})["message"]


def test_without_the_flag_push_is_refused_and_costs_no_thread(bridge, receiver):
    assert error_of(bridge, LIST, {"taskId": "any"})["code"] == -32003
    assert error_of(bridge, "SendMessage", with_webhook("hi", url=receiver.url))["code"] == -32003
    assert bridge.listed() == [] and not bridge.get("/.well-known/agent.json")["capabilities"]["pushNotifications"]
    until(lambda: not {"push", "tracing"} & {thread.name for thread in threading.enumerate()})


@second_loopback
def test_a_target_outside_the_allow_list_is_refused_and_never_connected_to(shared):
    with socket.create_server(("127.0.0.2", 0)) as listener:
        url = f"http://127.0.0.2:{listener.getsockname()[1]}"
        assert "--push-allow" in error_of(shared, "SendMessage", with_webhook("hi", "ctx-out", url=url))["message"]
        with pytest.raises(NotPermitted):
            open_request("POST", url, b"{}", {}, timeout=PATIENCE, permit=lambda at: is_allowed(at, ["127.0.0.1"]))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert shared.result("ListTasks", {"contextId": "ctx-out"})["tasks"] == []


@second_loopback
def test_a_name_that_moves_out_of_the_allow_list_gets_no_delivery(shared, ended, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "hermes_codex")
    look_up, answers = socket.getaddrinfo, ["127.0.0.2", "127.0.0.1"]
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *rest, **named: look_up(answers.pop() if host == "moving.test" else host, *rest, **named),
    )
    with Receiver("127.0.0.2") as outside:
        shared.result(CREATE, {"taskId": ended["id"], "url": f"http://moving.test:{outside.server_port}"})
        until(lambda: "no address on the allow-list" in caplog.text)
        assert outside.received == []


@pytest.mark.parametrize(
    ("entry", "allowed", "refused"),
    [
        ("loopback", ["127.0.0.9", "::1", "::ffff:127.0.0.1"], ["10.0.0.1", "0.0.0.0"]),
        ("10.1.0.0/16", ["10.1.2.3", "::ffff:10.1.2.3"], ["10.2.0.1", "::1"]),
        ("0.0.0.0/0", ["10.0.0.1"], ["0.0.0.0", "224.0.0.1"]),
        ("public", ["9.9.9.9", "2620:fe::fe"], ["127.0.0.1", "192.168.1.1", "169.254.0.9", "100.64.0.1", "fe80::1"]),
        ("public", [], ["::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::1", "fd00::1", "::"]),
    ],
)
def test_what_an_allow_list_entry_covers(entry, allowed, refused):
    assert [address for address in allowed + refused if is_allowed(address, [entry])] == allowed


def test_a_redirect_is_not_followed(shared, ended, receiver, caplog):
    caplog.set_level(logging.INFO, "hermes_codex")
    receiver.status, receiver.reply_headers = 307, {"Location": f"{receiver.url}/elsewhere"}
    shared.result(CREATE, {"taskId": ended["id"], "url": receiver.url})

    until(lambda: "redirects are not followed. That was the last attempt" in caplog.text)
    assert [one.path for one in receiver.received] == ["/"]


def test_pauses_double_up_to_a_limit_and_the_attempts_end_after_about_a_day():
    delivery, pauses = pusher.Delivery(Webhook("id", "http://127.0.0.1")), []
    while not (delivery := delivery.after(Posted("HTTP 503", try_again=True), 0)).settled:
        pauses.append(delivery.due)

    assert pauses[:4] == [1, 2, 4, 8] and max(pauses) == 600 and round(sum(pauses) / 3_600) in (23, 24)


def test_a_delivery_is_retried_through_restarts_and_not_repeated_once_taken(machine, receiver, hurried, caplog):
    caplog.set_level(logging.INFO, "hermes_codex")
    receiver.status = 503
    bridge = machine.bridge("--push")
    task = bridge.submit("@@hold restart\n@@say survived")
    bridge.result(CREATE, {"taskId": task["id"], "url": f"{receiver.url}/hook-secret-3", **SECRETS})
    bridge.stop()
    machine.open_gate("restart")
    bridge = machine.bridge("--push")
    receiver.nth(2)
    bridge.stop()

    receiver.status = 200
    bridge = machine.bridge("--push")
    until(lambda: machine.files_holding('"settled":true'), "the delivery")
    assert answer_of(receiver.received[-1].body["task"]) == "survived" and "hook-secret" not in caplog.text
    bridge.stop()
    taken = len(receiver.received)
    bridge = machine.bridge("--push")
    bridge.send("@@say later")
    assert len(receiver.received) == taken


def test_deleting_a_task_ends_its_deliveries_and_leaves_no_trace(machine, receiver, hurried):
    receiver.status = 503
    bridge = machine.bridge("--push")
    configuration = {"taskPushNotificationConfig": {"url": receiver.url, **SECRETS}}
    sent = {"message": hermes_message("@@say private words"), "configuration": configuration}
    task = bridge.result("SendMessage", sent)["task"]
    receiver.nth(1)
    assert bridge.http("DELETE", f"/tasks/{task['id']}").status == 200

    until(lambda: not machine.files_holding("hook-secret") and not machine.files_holding("private words"))


def test_a_start_without_push_puts_deliveries_off_and_does_not_lose_them(machine, receiver, hurried, caplog):
    caplog.set_level(logging.INFO, "hermes_codex")
    bridge = machine.bridge("--push")
    bridge.result("SendMessage", with_webhook("@@hold off\n@@say kept", url=receiver.url))
    bridge.stop()
    bridge = machine.bridge()
    machine.open_gate("off")
    until(lambda: "Webhook at" in caplog.text)
    bridge.stop()
    assert receiver.received == []

    machine.bridge("--push")
    assert answer_of(receiver.nth(1).body["task"]) == "kept"


def test_a_forgotten_webhook_leaves_no_credentials_with_its_task(machine, receiver, hurried, monkeypatch):
    monkeypatch.setattr(pusher, "KEPT_AFTER", 0)
    bridge = machine.bridge("--push")
    task = bridge.result("SendMessage", with_webhook("@@say stays", url=receiver.url, **SECRETS))["task"]
    receiver.nth(1)

    until(lambda: not machine.files_holding("hook-secret"), "the credentials to go")
    assert answer_of(bridge.task(task)) == "stays"


@pytest.fixture
def stalling(monkeypatch):
    """Each attempt fails, and only once the test lets it. `begun` has the ids of their webhooks."""
    gate = threading.Semaphore(0)
    gate.begun = []

    def post(hook, *_):
        gate.begun.append(hook.id)
        gate.acquire(timeout=PATIENCE)
        return Posted("no HTTP answer came", try_again=True)

    monkeypatch.setattr(pusher.webhook_post, "post", post)
    monkeypatch.setattr(pusher, "AT_ONCE", 1)
    monkeypatch.setattr(pusher, "FIRST_PAUSE", 0)
    yield gate
    gate.release(10)


def test_retries_to_a_dead_receiver_do_not_starve_a_later_webhook(stalling, bridge):
    task_id = bridge.send("hi")["id"]
    for name in ("dead", "later"):
        bridge.inside.pusher.add(task_id, Webhook(name, "http://127.0.0.1", owner="sidecar"))
    stalling.release()

    assert until(lambda: stalling.begun[1:]) == ["later"]
    bridge.inside.pusher.close()


def test_guests_slow_receivers_leave_room_for_the_operators_webhook(stalling, machine):
    bridge = machine.bridge("--push")
    task_id = bridge.send("hi")["id"]
    bridge.inside.pusher.add(task_id, Webhook("guest's", "http://127.0.0.1", owner="sidecar"))
    bridge.inside.pusher.add(task_id, Webhook("ours", "http://127.0.0.1"))
    bridge.inside.pusher.close()

    until(lambda: "ours" in stalling.begun, "the operator's delivery")


def test_only_0_3_may_get_a_webhook_without_naming_it(shared, receiver):
    task_id = shared.result("SendMessage", with_webhook("hi", url=receiver.url, id="only"))["task"]["id"]
    receiver.nth(1)
    older = shared.result("tasks/pushNotificationConfig/get", {"id": task_id}, "0.3")

    assert older["pushNotificationConfig"]["id"] == "only"
    assert error_of(shared, GET, {"taskId": task_id})["code"] == -32602
