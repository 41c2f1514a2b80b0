import time

import pytest

from hermes_codex.core.options import Options
from hermes_codex.core.task import State
from hermes_codex.store.index import Index
from scripts.benchmarks.history import fill
from tests.support.dashboard_api import Api


def test_calls_are_grouped_and_named_by_their_first_real_prompt(api, past):
    past("hi", "ctx-a")
    past("背景\n【目标】修复登录\n【交付与验收】测试通过", "ctx-a")
    past("Other work")
    last = past("And then?", "ctx-a")
    first, second = api.groups()
    assert (first["title"], first["calls"], first["latest"]["id"]) == ("修复登录", 3, last.id)
    assert (second["title"], second["calls"]) == ("Other work", 1)


def test_only_a_lone_greeting_is_noise(api, past):
    for prompt in ("ping", " Hello ", "测试", "echo hi", 'hi there ,"probe":true,'):
        past(prompt)
    past("ping", "ctx-twice")
    past("ping", "ctx-twice")
    past("test", source="hermes_mcp", state=State.RUNNING)
    assert api.get("conversations")["noise"] == 3
    assert api.titles() == ["test", "ping", 'hi there ,"probe":true,', "echo hi"]
    assert api.titles(noise=1) == ["测试", "Hello", "ping"]


def test_a_filter_hides_no_greeting_that_matches_it(api, past):
    past("ping", state=State.FAILED)
    assert (api.titles(), api.titles(state="failed")) == ([], ["ping"])


def test_each_filter_picks_its_calls(api, past):
    elsewhere = 'C:\\工作 "x"'
    past("old", at=1_000_000.5)
    past("broken", state=State.FAILED)
    past("elsewhere", options=Options(elsewhere))
    past("asked", source="hermes_mcp")
    past("asking", source="hermes_mcp", state=State.RUNNING)
    assert api.titles(state="failed") == ["broken"]
    assert api.titles(state="running") == ["asking"]
    assert api.titles(direction="inbound") == ["asking", "asked"]
    assert api.titles(direction="inbound", state="failed") == []
    assert api.titles(workspace=elsewhere) == ["elsewhere"]
    assert api.titles(since=1_000_000, until=1_000_001) == ["old"]
    assert api.titles(until=1_000_000) == []
    assert elsewhere in api.get("choices")["workspaces"]


@pytest.mark.parametrize("query", ["state=done", "direction=up", "since=monday", "before=x"])
def test_a_bad_filter_is_named(bridge, query):
    reply = bridge.http("GET", f"/ui/api/conversations?{query}")
    assert reply.status == 400 and query.partition("=")[0] in reply.body["message"]


def test_a_missing_transcript_is_marked_and_can_be_filtered(api, bridge, machine, past):
    bridge.send("kept")
    bridge.send("lost")
    thread = machine.starts("lost")[0]["thread"]
    past("by claude", session_id=thread, options=Options(agent="claude"))
    machine.transcript(thread).unlink()
    assert [group["title"] for group in api.groups() if group["gone"]] == api.titles(gone=1) == ["lost"]


def test_a_workstream_shows_its_generation_and_health(api, bridge):
    bridge.send("first\n@@tokens 450000", "demo")
    assert api.groups()[0]["warnings"] == {"context_tokens": 450_000}
    bridge.http("POST", "/workstreams/demo/rotate")
    bridge.send("second", "demo")
    shown = [(one["workstream"], one["generation"], one["archived"], one["warnings"]) for one in api.groups()]
    assert shown == [("demo", 2, False, {}), ("demo", 1, True, {})]


def test_rows_say_who_talked_to_whom(api, past):
    past("a")
    past("b", source="hermes_mcp", profile="web-dev")
    past("c", options=Options(agent="claude"), owner="acme")
    past("d", source="deliver", profile="nightly")
    past("e", sender="the user")
    pairs = [(group["latest"]["from"], group["latest"]["to"]) for group in reversed(api.groups())]
    expected = [("Hermes", "Codex"), ("Codex", "Hermes"), ("acme", "Claude Code"), ("nightly", "Codex"), ("", "Codex")]
    assert pairs == expected


def test_a_conversation_comes_in_pages_and_a_link_finds_an_old_call(api, past):
    tasks = [past(f"turn {number}", "ctx-long") for number in range(13)]
    path = f"conversations/{tasks[0].conversation}"
    first = api.get(path)
    second = api.get(path, before=first["next"])
    assert [call["id"] for call in first["calls"] + second["calls"]] == [task.id for task in reversed(tasks)]
    assert (first["newer"], second["next"], first["conversation"]["title"]) == (False, None, "turn 0")
    linked = api.get(path, call=tasks[1].id)
    assert linked["later"] == tasks[11].id and [call["prompt"] for call in linked["calls"]] == ["turn 1", "turn 0"]


def test_an_unknown_conversation_is_empty_and_a_malformed_key_is_not_found(api, bridge):
    assert api.get(f"conversations/{'0' * 32}")["conversation"] is None
    assert bridge.http("GET", "/ui/api/conversations/not-a-key").status == 404


def test_a_damaged_row_costs_only_itself(api, past, machine):
    past("before")
    with next((machine.state.root / "index").glob("*.jsonl")).open("ab") as page:
        page.write(b'{"n":1,"conversation":"%s","created":1.2.3\n' % (b"a" * 32))
    past("after")
    assert api.titles() == ["after", "before"]
    assert len(api.get("overview")["recent"]) == 2


def test_lists_and_totals_agree_with_a_plain_reading_of_a_long_history(machine):
    fill(machine.state, 1_100)
    rows = list(Index(machine.state.root / "index").rows())
    api, listed, query = Api(machine.bridge()), {}, {}
    while query.get("before", 0) is not None:
        page = api.get("conversations", limit=90, **query)
        for group in page["conversations"]:
            assert group["key"] not in listed
            listed[group["key"]] = (group["latest"]["id"], group["calls"], group["title"])
        query = {"before": page["next"]}
    grouped = {}
    for row in rows:
        grouped.setdefault(row["conversation"], []).append(row)
    expected = [
        (key, (own[0]["id"], len(own), own[-1]["title"])) for key, own in grouped.items() if not own[0]["probe"]
    ]
    assert list(listed.items()) == expected
    assert page["noise"] == len(grouped) - len(expected) > 0

    overview, week_ago = api.get("overview"), (time.time() - 7 * 86_400) // 900 * 900
    for cell in overview["tally"]:
        assert cell["calls"] == sum(
            (row["direction"], row["state"]) == (cell["direction"], cell["state"]) for row in rows
        )
    assert sum(cell["calls"] for cell in overview["tally"]) == len(rows)
    slots = [slot for slot in overview["activity"] if slot["at"] >= week_ago]
    lately = [row for row in rows if row["created"] >= week_ago]
    assert [sum(slot[name] for slot in slots) for name in ("calls", "failed", "tokens")] == [
        len(lately),
        sum(row["state"] == "failed" for row in lately),
        sum(row["tokens"] for row in lately),
    ]


def test_a_filtered_list_gives_each_conversation_once(api, past):
    for context in "cabab":
        past(context, f"ctx-{context}", state=State.FAILED)
    past("c", "ctx-c")
    first = api.get("conversations", state="failed", limit=2)
    assert api.titles(state="failed", before=first["next"]) == ["c"]
