"""What a guest can reach: their own tasks, through the standard protocol, and nothing else."""

import json
from types import SimpleNamespace

import pytest

from hermes_codex.a2a.audience import GUEST_HEADER
from tests.support.caller import Caller, answer_of, envelope, hermes_message, state_of
from tests.support.machine import Machine
from tests.support.protocol import Receiver, error_of, running_sidecar, steps, stream, with_webhook
from tests.support.waiting import until

BY_TASK = (
    "GetTask",
    "CancelTask",
    "SubscribeToTask",
    "CreateTaskPushNotificationConfig",
    "GetTaskPushNotificationConfig",
    "ListTaskPushNotificationConfigs",
    "DeleteTaskPushNotificationConfig",
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The operator and the tenant Red each have a finished and a running task on the context "shop"."""
    with Machine(tmp_path_factory.mktemp("tenants")) as machine:
        bridge = machine.bridge("--max-concurrent", "4", "--reasoning", "--push")
        tokens = machine.root / "tenants.txt"
        tokens.write_text("red red-token\nblue blue-token\ngreen green-token\n")
        with (
            running_sidecar(machine, "--tokens-file", tokens, "--push-allow", "127.0.0.1") as red,
            running_sidecar(machine) as guest,
        ):
            running = {}
            for name, caller in (("operator", bridge), ("red", red)):
                caller.send(f"@@say secret of {name}", "shop")
                running[name] = caller.submit("@@hold never", "shop")
            blue, green = Caller(red.url, "blue-token"), Caller(red.url, "green-token")
            yield SimpleNamespace(
                machine=machine, bridge=bridge, red=red, blue=blue, green=green, guest=guest, running=running
            )


@pytest.mark.parametrize("whose", ["operator", "red"])
def test_anothers_task_looks_like_one_that_does_not_exist(site, whose):
    task = site.running[whose]
    for method in BY_TASK:
        real, unreal = (error_of(site.blue, method, {"taskId": name, "id": name}) for name in (task["id"], "nope"))
        assert real["code"] == -32001 and real["message"].replace(task["id"], "nope") == unreal["message"]
    assert site.blue.refusal("go on", taskId=task["id"])["code"] == -32001
    assert site.blue.http("GET", f"/a2a/tasks/{task['id']}").status == 404
    assert error_of(site.guest, "GetTask", {"id": task["id"]})["code"] == -32001
    assert state_of(site.bridge.task(task)) == "working"


@pytest.mark.parametrize("word", ["/wait", "/status", "/cancel"])
def test_a_control_word_does_not_reach_anothers_context(site, word):
    assert site.blue.refusal(word, "shop")["code"] == site.blue.refusal(word, "ctx-shop#01")["code"] == -32001


def test_the_same_context_id_is_another_conversation(site):
    assert answer_of(site.green.send("@@recall", "shop")) == "recall: "


def test_a_listing_counts_only_ones_own(site):
    assert site.blue.result("ListTasks", {}) == {"tasks": [], "nextPageToken": "", "pageSize": 50, "totalSize": 0}
    assert site.red.get("/a2a/red/tasks?contextId=shop")["totalSize"] == 2


def test_a_token_cannot_claim_another_tenant(site):
    assert site.blue.rpc("ListTasks", {"tenant": "red"}).status == 403
    assert site.blue.http("GET", "/a2a/red/tasks").status == 403
    assert site.blue.http("GET", "/a2a/tasks", headers={"X-Tenant-ID": "red"}).status == 403


@pytest.mark.parametrize("owner", ["", "tenant:red"])
def test_a_callers_own_forwarding_header_is_dropped(site, owner):
    reply = site.blue.http("GET", "/a2a/tasks", headers={GUEST_HEADER: json.dumps({"owner": owner})})

    assert reply.body["totalSize"] == 0


def test_the_bridge_takes_a_guest_only_from_a_token_holder_and_never_as_the_operator(site):
    def listed(header, token=None):
        return site.bridge.http("GET", "/guest/a2a/tasks", token=token, headers={GUEST_HEADER: header})

    dashboard_key = site.bridge.http("POST", "/ui/key").body["key"]
    assert listed('{"owner": "tenant:red"}').body["totalSize"] == 2
    assert [listed('{"owner": "tenant:red"}', token).status for token in ("red-token", dashboard_key)] == [401, 401]
    assert [listed(header).status for header in ("", "{}", '{"owner": ""}', "[]")] == [400] * 4


def test_neither_side_takes_the_others_token(site):
    assert site.bridge.rpc("ListTasks", {}, token=site.guest.token).status == 401
    for token in (site.bridge.token, ""):
        reply = site.guest.rpc("ListTasks", {}, token=token)
        assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer") and b".token" not in reply.raw
    assert site.red.rpc("ListTasks", {"tenant": "red"}, token=site.guest.token).status == 401


@pytest.mark.parametrize(
    "method", ["QueryTasks", "tasks/query", "internal/submit", "internal/cancel", "inbound/events"]
)
def test_the_originals_own_methods_are_not_offered(site, method):
    direct = site.bridge.http("POST", "/guest", envelope(method, {}), headers={GUEST_HEADER: '{"owner": "x"}'})

    assert error_of(site.guest, method, {}, None)["code"] == direct.body["error"]["code"] == -32601


def test_no_route_but_the_protocols_is_offered(site):
    paths = ["/ui", "/tasks", "/metrics", "/status", "/workstreams", "/monitor-token", "/guest/a2a/tasks"]

    assert {site.guest.http("GET", path).status for path in paths} == {404}
    assert {site.guest.http("POST", path, {}).status for path in ("/shutdown", "/inbound/events")} == {404}
    assert site.guest.http("GET", "/a2a/../tasks").body["totalSize"] == site.guest.get("/a2a/tasks")["totalSize"]
    assert site.guest.http("GET", "/health", token="").body == {"ok": True, "service": "a2a-sidecar"}


def test_it_has_the_bridges_guards(site):
    headers = ({"Host": "other.example"}, {"Origin": "http://other.example"}, {"Content-Type": "text/plain"})

    assert [site.guest.http("POST", "/", {}, headers=one).status for one in headers] == [400, 403, 415]
    assert site.guest.http("POST", "/", b" " * (2**20 + 1)).status == 413
    assert site.guest.http("POST", "/", b"{nope").body["error"]["code"] == -32700


def test_a_request_in_the_originals_shape_is_answered_in_the_standards(site):
    task = site.guest.result("message/send", {"message": {"parts": [{"text": "hi"}], "contextId": "old"}}, None)

    assert (task["kind"], task["contextId"], task["status"]["state"]) == ("task", "old", "completed")


def test_no_path_thread_id_or_reasoning_of_the_bridge_reaches_a_guest(site):
    root = site.machine.root
    work = f"@@think private\n@@write a.txt hi\n@@show cat {site.machine.codex_home} => x => 1\n@@exit 3"
    payloads = stream(site.green, work).results()
    task = payloads[0]["task"]
    with Receiver() as receiver:
        site.green.result("CreateTaskPushNotificationConfig", {"taskId": task["id"], "url": receiver.url})
        pushed = receiver.nth(1).body
    refusal = site.green.refusal("/workspace ..\nlook around")
    seen = str([payloads, site.green.task(task), site.green.result("ListTasks", {}), pushed, refusal])

    assert root.name not in seen and site.bridge.task(task)["metadata"]["sessionId"] not in seen
    assert [kind for kind, _ in steps(payloads)] == ["file_change", "command", "command"]
    assert "cat <codex home>" in seen and "Allowed: <workspace>," in refusal["message"]
    assert root.name in site.bridge.task(task)["metadata"]["workspace"]


def test_push_follows_the_sidecars_settings_and_a_webhook_is_its_owners_alone(site, start):
    with Receiver() as receiver:
        task = site.green.result("SendMessage", with_webhook("hi", url=receiver.url))["task"]
        receiver.nth(1)
        listed = (
            one.result("ListTaskPushNotificationConfigs", {"taskId": task["id"]}) for one in (site.green, site.bridge)
        )
        assert [len(page["configs"]) for page in listed] == [1, 0]

        sent = with_webhook("hi", url=receiver.url)
        nowhere = start("--push", "--bridge-url", site.bridge.url, "--token", site.bridge.token)
        assert error_of(site.guest, "SendMessage", sent)["code"] == -32003
        assert "--push-allow" in error_of(nowhere, "SendMessage", sent)["message"]


def test_without_a_tokens_file_a_request_must_name_its_tenant(site):
    with running_sidecar(site.machine, "--tenant-mode") as caller:
        for params in ({}, {"tenant": " "}, {"tenant": "a/b"}, {"tenant": 1}):
            assert error_of(caller, "SendMessage", {"message": hermes_message("hi")} | params)["code"] == -32602
        assert caller.result("ListTasks", {"tenant": "red"})["totalSize"] == 2
        assert caller.http("GET", "/a2a/tasks", headers={"X-Tenant-ID": "blue"}).body["totalSize"] == 0
        assert caller.http("GET", "/a2a/red/tasks", headers={"X-Tenant-ID": "blue"}).status == 400


def test_a_working_status_does_not_name_the_thread(site):
    task = site.running["red"]
    thread = until(lambda: site.bridge.task(task)["metadata"].get("sessionId"))

    assert thread in str(site.bridge.task(task)["status"]) and thread not in str(site.red.task(task))
