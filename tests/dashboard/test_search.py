import pytest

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
