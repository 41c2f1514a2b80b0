"""Where a run can read the token and reach the bridge, nothing that it can read approves a request."""

import contextlib
import json
import os
import re

import pytest

from hermes_codex.access import passphrase
from hermes_codex.access.passphrase import Passphrase
from hermes_codex.access.permits import TO_STOP, permit_for
from hermes_codex.base.errors import Conflict, InvalidParams
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.core.asking import ANSWERED
from hermes_codex.core.sentences import say
from hermes_codex.executors import exposure
from hermes_codex.executors.codex.executor import Codex
from hermes_codex.executors.codex.sandbox import Sandbox
from tests.support.fake_hermes_host import FakeHermes
from tests.support.waiting import until

ASK, UNCONFINED = ("--approvals", "ask"), ("--allow-unconfined", "claude")
WORDS = "caf\u00e9 马 battery staple"


@pytest.fixture(autouse=True)
def not_on_windows(monkeypatch):
    """Each test then gives its own cause. The hash is a quick one."""
    monkeypatch.setattr(exposure, "ON_WINDOWS", False)
    monkeypatch.setattr(passphrase, "COST", 16)


def approve(bridge, task, token=None, **fields):
    more = {} if token is None else {"token": token}
    return bridge.http("POST", f"/tasks/{task['id']}/decision", {"decision": "approve", **fields}, **more)


def test_no_token_key_or_file_approves_and_only_the_passphrase_does(machine):
    bridge = machine.bridge(*ASK, *UNCONFINED)
    task = bridge.send("@@escalate one\n@@escalate two")
    keys = [None, machine.state.running_bridge()["key"], bridge.http("POST", "/ui/key").body["key"]]
    for reply in (approve(bridge, task, key, passphrase=WORDS) for key in keys):
        assert (reply.status, "Run `hermes-codex-bridge passphrase`" in reply.body["message"]) == (412, True)
    assert "--allow-unconfined claude" in bridge.get("/status")["passphrase_lacking"]

    Passphrase(machine.state).set(WORDS)
    stored = json.loads((machine.state.root / passphrase.FILE).read_text())
    readable = ["", WORDS + "x", *keys[1:], stored["scrypt"], stored["salt"]]
    assert {approve(bridge, task, key, passphrase=one, permit=one).status for key in keys for one in readable} == {403}
    assert (machine.escalated(), bridge.get("/status")["passphrase_lacking"]) == ([], "")

    assert approve(bridge, task, passphrase=" cafe\u0301 马 battery staple\r\n").status == 200
    until(lambda: (bridge.get(f"/tasks/{task['id']}")["request"] or {}).get("subject") == "two")
    assert approve(bridge, task).status == 403
    assert bridge.http("POST", f"/tasks/{task['id']}/decision", {"decision": "deny"}).status == 200
    bridge.finished(task)
    assert (machine.escalated(), machine.files_holding("battery")) == (["one"], [])


@pytest.mark.parametrize(
    ("flags", "on_windows", "sandbox", "why"),
    [
        ((), False, Sandbox(hides=True), ""),
        (("--allow-network",), False, Sandbox(hides=True), ""),
        ((), True, Sandbox(hides=True), ""),
        ((), True, Sandbox(), "elevated sandbox"),
        ((), True, None, "elevated sandbox"),
        (("--allow-unconfined", "codex"), False, Sandbox(hides=True), "--allow-unconfined codex"),
        (("--no-auth",), False, Sandbox(hides=True), ""),
        (("--no-auth",), False, Sandbox(hides=True, added=(say("added_network"),)), "--no-auth"),
        (("--no-auth", "--allow-network"), False, Sandbox(hides=True), "--no-auth"),
    ],
)
def test_where_a_passphrase_is_needed(machine, monkeypatch, flags, on_windows, sandbox, why):
    def planned(*_):
        if sandbox is None:
            raise OSError("Codex does not say")
        return sandbox

    monkeypatch.setattr(exposure, "ON_WINDOWS", on_windows)
    monkeypatch.setattr(Codex, "sandbox", planned)
    lack = machine.bridge(*ASK, *flags).get("/status")["passphrase_lacking"]
    assert (bool(lack), why in lack) == (bool(why), True)


def test_a_restart_with_other_flags_does_not_let_a_run_that_had_the_token_approve(machine):
    first = machine.bridge(*ASK, *UNCONFINED)
    task = first.send("@@escalate one")
    first.stop()
    bridge = machine.bridge(*ASK)
    until(lambda: bridge.get(f"/tasks/{task['id']}")["request"])
    assert "has not ended yet" in approve(bridge, task).body["message"]

    bridge.cancel(task)
    until(lambda: not bridge.get("/status")["passphrase_lacking"])
    assert approve(bridge, bridge.send("@@escalate two")).status == 200


def test_a_permit_is_for_one_act_and_an_answer_is_no_approval(machine):
    bridge = machine.bridge(*ASK, *UNCONFINED)
    task = bridge.send("@@escalate one")
    request = task["metadata"]["request"]["id"]
    for act in ((TO_STOP,), (task["id"], "another")):
        with permit_for(machine.state, *act) as permit:
            assert approve(bridge, task, permit=permit).status == 412
    with permit_for(machine.state, task["id"], request) as permit:
        pass
    assert approve(bridge, task, permit=permit).status == 412
    assert bridge.http("POST", "/shutdown").status == 409
    with pytest.raises(Conflict, match="cannot be answered"):
        bridge.inside.service.decisions.decide(task["id"], ANSWERED, "a run", "yes")
    assert machine.escalated() == []


def test_a_chat_approves_with_a_secret_that_is_in_no_file(machine, monkeypatch):
    machine.bridge(*ASK, *UNCONFINED)
    post, found = BridgeClient.post, []

    def looking(client, *path, **body):
        if permit := body.get("permit"):
            found.append([*machine.files_holding(permit), *machine.state.root.glob(f"**/*{permit}*")])
        return post(client, *path, **body)

    monkeypatch.setattr(BridgeClient, "post", looking)
    with contextlib.closing(FakeHermes(machine)) as hermes:
        hermes.ask("@@escalate one")
        code = re.search(r"/codexok (\d+)", hermes.command("/codexok"))[1]
        assert "Approved by Ada" in hermes.command(f"/codexok {code}")
    assert (found, os.listdir(machine.state.root / "permits")) == ([[]], [])


def test_a_short_passphrase_is_refused_and_a_damaged_one_approves_nothing(machine):
    bridge, stored = machine.bridge(*ASK), Passphrase(machine.state)
    stored.set(WORDS)
    with pytest.raises(InvalidParams, match="from 12"):
        stored.set("too short      ")
    assert stored.matches(WORDS)
    task = bridge.send("@@escalate one")
    for damage in ("", "{}", '{"salt": "", "cost": 16, "scrypt": ""}', '{"salt": "", "cost": 1e30, "scrypt": ""}'):
        (machine.state.root / passphrase.FILE).write_text(damage)
        reply = approve(bridge, task, passphrase=WORDS)
        assert (reply.status != 200, "passphrase` in a terminal" in reply.body["message"]) == (True, True)
