"""`passphrase`, `approve` and `stop` as programs, with the real cost of the hash."""

import json
import os

import pytest

from hermes_codex.access import passphrase
from hermes_codex.access.passphrase import Passphrase
from hermes_codex.access.permits import TO_STOP, permit_for

pytestmark = pytest.mark.release

ASK, UNCONFINED = ("--approvals", "ask"), ("--allow-unconfined", "claude")
WORDS = "caf\u00e9 马 battery staple"


def test_the_token_alone_does_not_stop_such_a_bridge(machine):
    bridge = machine.bridge_process(*UNCONFINED)
    with permit_for(machine.state, TO_STOP):
        [name] = os.listdir(machine.state.root / "permits")
        refusals = [bridge.http("POST", "/shutdown", body) for body in (None, {"permit": name})]
    assert [(one.status, "stop`" in one.body["message"]) for one in refusals] == [(409, True)] * 2
    assert (machine.run("stop").returncode, machine.state.running_bridge()) == (0, None)


def test_on_the_command_line(machine):
    task = machine.bridge(*ASK, *UNCONFINED).send("@@escalate one")
    assert "passphrase` in a terminal" in machine.run("approve", task["id"]).stderr
    assert machine.run("passphrase", stdin=WORDS.encode(), env={"HERMES_CODEX_ORIGIN": "run"}).returncode == 2
    assert machine.run("passphrase", stdin=f"\ufeff{WORDS}\r\n".encode()).returncode == 0
    assert json.loads((machine.state.root / passphrase.FILE).read_text())["cost"] == 2**17

    assert "only a person may give" in machine.run("approve", task["id"]).stderr
    done = machine.run("approve", task["id"], stdin=WORDS.encode())
    assert ("| one" in done.stderr, done.stdout.startswith("Approved by")) == (True, True)
    assert (machine.run("passphrase", "--remove").returncode, Passphrase(machine.state).is_set()) == (0, False)
