import pytest

from hermes_codex.core.events import Event
from hermes_codex.core.task import State
from hermes_codex.web.dashboard import stream


def search(api, text, **query):
    with api.messages("search", q=text, **query) as messages:
        *earlier, last = messages
    return [message for message in earlier if message["type"] == "hit"], last


@pytest.mark.parametrize("text", ["连接池", "ÉCOLE", 'say "no"', "C:\\temp", "needle 连接池", "(a+"])
def test_words_are_found_deep_in_prompts_and_answers(api, past, text):
    past("unrelated", answer="nothing")
    wanted = past(
        "start\n" + "x " * 5_000 + 'Needle école say "no"', answer="y\n" * 5_000 + "数据库连接池 c:\\temp (a+"
    )
    hits, last = search(api, text)
    assert [hit["row"]["id"] for hit in hits] == [wanted.id]
    assert text.split()[0].lower() in hits[0]["excerpt"].lower()
    assert (last["type"], last["scanned"]) == ("done", 2)


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        ("> - [x] 来自**数据库**", "来自数据库"),
        ("见[`文档`](https://example.com/a_(b))末尾", "见文档末尾"),
        ("\x1b[31mred\x1b[0mdish \x1b]0;title\x07", "reddish"),
        ("`a*b*c` \\*2 ~~_old_~~ snake_case_name C:\\src\\*.py", "a*b*c *2 old snake_case_name C:\\src\\*.py"),
        ("```\n**kept**\n```", "**kept**"),
    ],
)
def test_what_the_agent_said_is_found_as_it_is_shown(api, past, answer, shown):
    past("work", events=(Event("message", answer, seq=1),), answer="Done.")
    assert [hit["excerpt"] for hit in search(api, shown)[0]] == [shown]


def test_an_id_is_found_by_a_long_piece_and_a_workstream_by_its_name(api, past):
    past("work", "ctx-db#01", id="00000042-0abc")
    assert [len(search(api, text)[0]) for text in ("42", "abc", "00000042", "DB")] == [0, 0, 1, 1]


def test_a_search_can_look_only_at_what_is_new(api, past):
    past("match old")
    newest = search(api, "match")[1]["newest"]
    past("match new")
    assert [hit["row"]["title"] for hit in search(api, "match", after=newest)[0]] == ["match new"]


def test_the_words_of_a_record_itself_match_nothing(api, past):
    past("work")
    assert search(api, "outbound")[0] == []


def test_a_search_takes_filters_and_unfinished_calls(api, past):
    past("report one")
    past("report two", source="hermes_mcp")
    past("report three", source="hermes_mcp", state=State.RUNNING)
    hits, _ = search(api, "report", direction="inbound")
    assert [hit["row"]["title"] for hit in hits] == ["report three", "report two"]


def test_a_search_pauses_and_goes_on_where_it_was(api, past, monkeypatch):
    monkeypatch.setattr(stream, "MAX_HITS", 2)
    ids = [past(f"match {number}").id for number in range(3)]
    first, paused = search(api, "match")
    second, done = search(api, "match", before=paused["next"])
    assert (paused["type"], done["type"], len(first)) == ("paused", "done", 2)
    assert [hit["row"]["id"] for hit in first + second] == ids[::-1]


@pytest.mark.parametrize("text", ["", "%20", "x" * 501])
def test_a_blank_or_endless_query_is_refused(bridge, text):
    assert bridge.http("GET", f"/ui/api/search?q={text}").status == 400


def test_a_call_that_ends_as_a_search_begins_is_counted_once(api, bridge, past, monkeypatch):
    ledger, live = bridge.inside.ledger, bridge.inside.ledger.live
    past("needle, early")

    def ending_one():
        monkeypatch.setattr(ledger, "live", live)
        past("needle, late")
        return live()

    monkeypatch.setattr(ledger, "live", ending_one)
    hits, first = search(api, "needle")
    more, then = search(api, "needle", after=first["newest"])
    assert (len(hits + more), first["scanned"] + then["scanned"]) == (2, 2)
