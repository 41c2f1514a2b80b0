"""Tokens by day, model and conversation, and the plan's quota."""

import json
import shutil
import time
from datetime import date, datetime, timedelta

from hermes_codex.base.text import iso_time
from hermes_codex.core.changes import Changes
from hermes_codex.core.options import Options
from hermes_codex.core.receipt import Receipt
from hermes_codex.store import index as index_module
from tests.support.caller import answer_of
from tests.support.environment import FIXTURES
from tests.support.past_calls import past_call
from tests.support.protocol import running_sidecar
from tests.support.waiting import until

THREAD = "01a2bfd9-057a-7611-aaf6-f68fe455abf1"


def midnight(days_ago):
    return datetime.combine(date.today() - timedelta(days_ago), datetime.min.time()).timestamp()


def used(bridge, tokens, context=None, model="m1", prompt="asked", **fields):
    figures = {"input": tokens - 10, "cached_input": 20, "output": 10}
    return past_call(
        bridge, prompt, context, receipt=Receipt(Changes("none", [], 0), tokens=figures, model=model), **fields
    )


def tokens_by(report, kind, name):
    return [(row[name], row["tokens"]) for row in report[f"by_{kind}"]]


def write_transcript(machine, name, *reports):
    """Each report is a time, and the quota as Codex writes it."""
    path = machine.codex_home / "sessions/2026/12/29" / f"rollout-2026-12-29T00-00-00-{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (
        {"timestamp": iso_time(at), "type": "event_msg", "payload": {"type": "token_count", "rate_limits": limits}}
        for at, limits in reports
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def window(percent, minutes, resets_at):
    return {"used_percent": percent, "window_minutes": minutes, "resets_at": int(resets_at)}


def test_tokens_are_added_up_by_local_day_model_and_conversation_across_pages(machine, monkeypatch):
    monkeypatch.setattr(index_module, "PAGE_ROWS", 2)
    bridge = machine.bridge()
    used(bridge, 90_000, at=midnight(40))
    used(bridge, 9_000, at=midnight(29) - 1)
    used(bridge, 100, "ctx-shop#01", at=midnight(1))
    used(bridge, 200, "ctx-shop#01", "m2", at=midnight(0) - 1)
    used(bridge, 1_000, "ctx-other", at=midnight(0), prompt="Mend the parser")
    past_call(bridge, "a call to Hermes", source="hermes_mcp")
    bridge.http("DELETE", f"/tasks/{used(bridge, 5_000).id}")
    report = bridge.get("/usage")

    assert report["total"] == {"tasks": 3, "tokens": 1_300, "input": 1_270, "cached_input": 60, "output": 30}
    assert tokens_by(report, "day", "day") == [(str(date.today()), 1_000), (str(date.today() - timedelta(1)), 300)]
    assert tokens_by(report, "model", "model") == [("m1", 1_100), ("m2", 200)]
    assert tokens_by(report, "conversation", "context_id") == [("ctx-other", 1_000), ("ctx-shop#01", 300)]
    assert [bridge.get(f"/usage?days={days}")["total"]["tokens"] for days in (1, 31, 99)] == [1_000, 10_300, 100_300]
    assert json.loads(machine.run("usage", "--json").stdout) == report
    printed = " ".join(machine.run("usage").stdout.split())
    assert "30 days 3 1,300 1,270 60 30" in printed and "Mend the parser 1 1,000 shop#01 2 300" in printed
    assert bridge.http("GET", "/usage", token="").status == 401


def test_the_chat_gets_one_small_screen_in_which_each_list_adds_up(machine, bridge):
    assert answer_of(bridge.send("/usage")) == "Codex has reported no plan quota.\n\nNo tokens in the last 30 days."
    for number in range(12):
        used(bridge, 1_000_000, model=f"model-{number}" * 9, prompt="Long words " * 20, at=midnight(number))
    now = time.time()
    limits = {"primary": window(42.0, 300, now + 900), "secondary": window(7.5, 10_080, now + 90_000)}
    write_transcript(machine, THREAD, (now, limits))
    told = answer_of(bridge.send("/usage"))

    assert "5 hours: 42% used\n  resets 20" in told and "7 days: 7.5% used" in told
    assert "12.0M, 12 tasks" in told and "earlier: 8.0M" in told and told.count("others: 8.0M") == 2
    assert len(lines := told.splitlines()) < 30 and max(map(len, lines)) <= 40


def test_the_quota_is_the_last_that_codex_reported_in_any_thread(machine, bridge):
    now = time.time()
    write_transcript(machine, "b", (now - 50, {"primary": window(60, 300, now - 5)}), (now, {"primary": None}))
    write_transcript(
        machine,
        "a",
        (now - 99, {"primary": window(10, 300, now + 900)}),
        (now - 98, {"limit_id": "spark", "primary": {"used_percent": 3, "resets_at": 10**15}}),
        (now - 9, {"primary": {"used_percent": "much"}}),
    )
    quota = bridge.get("/usage")["quota"]

    assert [(one["limit"], one["used_percent"], one["has_reset"]) for one in quota] == [
        ("codex", 60, True),
        ("spark", 3, False),
    ]
    assert quota[0]["reported_at"] == iso_time(now - 50) and quota[1]["resets_at"] is None
    assert "5 hours: was 60%, has reset since\nspark: 3% used" in answer_of(bridge.send("/usage"))


def test_a_paused_task_shows_the_quota_that_paused_it_and_counts_once_it_has_ended(bridge):
    paused = bridge.send("/model m9\n@@limit 3600")
    report = bridge.get("/usage")
    assert (report["quota"][0]["used_percent"], report["total"]["tasks"]) == (100, 0)
    assert report["quota"][0]["resets_at"] == paused["metadata"]["waiting"]["until"]
    bridge.send("/retry")
    bridge.finished(paused)

    assert tokens_by(bridge.get("/usage"), "model", "model") == [("m9", 10_005)]


def test_a_guest_sees_only_their_own_tokens_and_no_quota(machine, bridge):
    used(bridge, 777, "ctx-secret#01", "private-model", options=Options(agent="claude"))
    write_transcript(machine, THREAD, (time.time(), {"primary": window(42, 300, time.time() + 900)}))
    with running_sidecar(machine) as guest:
        guest.send("Guest work")
        told = answer_of(guest.send("/usage"))
        assert guest.http("GET", "/usage").status == 404

    assert told.startswith("Tokens in 30 days: 10.0k, 1 task\n") and "Guest work: 10.0k" in told
    assert not any(word in told for word in ("777", "secret", "private", "%", "others"))
    assert bridge.get("/usage")["total"]["tokens"] == 10_782


def test_tasks_of_the_first_release_count_at_once_and_get_their_models_in_the_background(machine, monkeypatch):
    sample = FIXTURES / "state-v1"
    shutil.copytree(
        sample / "state",
        machine.state.root,
        ignore=shutil.ignore_patterns("live", "runs", "outbox"),
        copy_function=shutil.copy,
    )
    stored = [json.loads(path.read_bytes())["record"].get("task", {}) for path in sample.glob("state/tasks/*/*.json")]
    receipts = [task["receipt"]["tokens"] for task in stored if "tokens" in task.get("receipt", {})]
    inputs, outputs = (sum(tokens.get(name, 0) for tokens in receipts) for name in ("input", "output"))
    with monkeypatch.context() as patch:
        patch.setattr("hermes_codex.bridge.ledger.Ledger.complete_rows", lambda *_: None)
        bridge = machine.bridge()
        assert tokens_by(bridge.get("/usage?days=3660"), "model", "model") == [(None, inputs + outputs)]
    bridge.inside.housekeeping.wake()
    until(lambda: bridge.get("/usage?days=3660")["total"]["output"])
    report = bridge.get("/usage?days=3660")

    assert (report["total"]["input"], report["total"]["output"]) == (inputs, outputs)
    assert {row["model"] for row in report["by_model"]} == {
        "",
        "m1",
    } and not bridge.inside.ledger.store.index.is_stale()
