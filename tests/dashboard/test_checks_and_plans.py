import os

import pytest

from hermes_codex.core.changes import Changes
from hermes_codex.core.receipt import Receipt
from tests.support.waiting import until


@pytest.mark.skipif(os.name == "nt", reason="the stand-in has no PowerShell to run a check in")
def test_a_failed_check_is_no_plain_success_and_a_held_task_is_released_alone(api, bridge, machine):
    bridge.submit("/check exit 1\n/repairs 0\nBreak\n@@hold go\n@@write a.txt x", "cart")
    first, second = (bridge.submit(f"/check off\nStep {number}\n@@hold never", "cart") for number in (1, 2))
    machine.open_gate("go")
    needs = until(lambda: (found := api.get("needs"))["held"] and found["troubled"] and found)
    [troubled], overview = needs["troubled"], api.get("overview")
    assert (troubled["state"], troubled["concern"], troubled["check"]["exit_code"]) == ("completed", "failed", 1)
    assert (overview["concerns"], overview["recent"][0]["concern"], needs["paused"]) == (1, "failed", [])
    calls = api.get(f"conversations/{troubled['conversation']}")["calls"]
    assert {event["own"] for event in calls[-1]["events"]} == {"", "check"}

    since = needs["held"][0]["wait"]["since"]
    assert api.post(f"calls/{first['id']}/release", since=since - 1)["wait"]["reason"] == "dependency"
    api.post(f"calls/{first['id']}/release", since=since)
    machine.await_start("Step 1")
    assert [one["id"] for one in api.get("needs")["held"]] == [second["id"]]


def test_a_task_that_left_conflicts_is_no_plain_success_in_a_list(api, past):
    past("join", receipt=Receipt(Changes("git", [], 0), conflicts=("a.txt",)))
    assert (api.groups()[0]["latest"]["concern"], api.get("needs")["count"]) == ("conflicts", 1)
