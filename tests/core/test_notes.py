"""The bridge's sentences keep their codes, and nobody else's words ever get one."""

import ast
import json

import pytest

from hermes_codex.base.errors import Conflict
from hermes_codex.base.redact import redact
from hermes_codex.base.text import one_line
from hermes_codex.base.words import Note, from_parts, has_note, parts_of, spaced, stacked, with_parts
from hermes_codex.core import records
from hermes_codex.core.sentences import SENTENCES, from_outside, say, swapped
from hermes_codex.core.waiting import Failure
from tests.support.environment import ROOT

FAILURE = stacked(say("failed", agent="Codex") + "Nothing was run.", say("bad_config"))


def codes(text):
    return [part.code if isinstance(part, Note) else None for part in parts_of(text)]


def test_a_record_has_the_english_and_gives_the_notes_back():
    stored = json.loads(json.dumps(records.dump(Failure("x", FAILURE))))
    loaded = records.load(Failure, stored).text

    assert loaded == stored["text"] == FAILURE
    assert codes(loaded) == ["failed", None, "bad_config"]
    assert has_note(loaded, "nothing_run")


@pytest.mark.parametrize(
    "worded", [None, 3, {"text": [{}]}, {"text": {"0": []}}, with_parts({"text": FAILURE})["worded"]]
)
def test_a_text_with_no_fitting_parts_is_verbatim(worded):
    loaded = from_parts({"text": "Nothing was run.", "worded": worded})

    assert (loaded, codes(loaded["text"])) == ({"text": "Nothing was run."}, [None])


def test_only_our_own_sentence_is_swapped():
    assert swapped(FAILURE, "nothing_run", say("last_ran_nothing")) == (
        "Codex failed: Nothing was run.\nIts last attempt ran nothing. Correct Codex's config.toml and send again."
    )


def test_a_posted_text_keeps_its_notes_only_if_they_say_what_it_says():
    forged = {"by": "a script", "worded": {"by": [{"code": "by_dashboard", "text": "a script", "fields": {}}]}}

    assert codes(from_outside(forged)["by"]) == [None]
    assert codes(from_outside(with_parts({"by": FAILURE}))["by"]) == codes(FAILURE)


def test_notes_outlast_an_error_and_shortening():
    assert codes(one_line(str(Conflict(FAILURE)), 500)) == ["failed", None, "bad_config"]
    assert codes(one_line(FAILURE, 40)) == ["failed", None]


def test_no_field_keeps_what_was_redacted():
    text = redact(spaced(say("bad_model", name="hunter2"), say("go_on")), ["hunter2"])

    assert "hunter2" not in json.dumps(with_parts({"text": text}))
    assert codes(text) == [None, "go_on"]


def test_the_page_gets_no_code_for_an_agents_words_that_equal_ours(bridge):
    ours = SENTENCES["canceled_queued"]
    bridge.send(f"@@failed other {ours}")
    [group] = bridge.get("/ui/api/conversations")["conversations"]
    [call] = from_parts(bridge.get(f"/ui/api/conversations/{group['key']}"))["calls"]

    assert parts_of(call["status"])[1] == f"{ours}\n"
    assert codes(call["status"]) == ["failed", None, "agent_error"]


def test_every_code_exists_and_no_f_string_drops_one():
    def says(tree):
        return [one for one in ast.walk(tree) if isinstance(one, ast.Call) and getattr(one.func, "id", "") == "say"]

    for path in (ROOT / "hermes_codex").rglob("*.py"):
        if b"core.sentences import" in (source := path.read_bytes()):
            tree = ast.parse(source)
            named = {call.args[0].value for call in says(tree) if isinstance(call.args[0], ast.Constant)}
            assert named <= SENTENCES.keys(), path
            assert not [one.lineno for one in ast.walk(tree) if isinstance(one, ast.JoinedStr) and says(one)], path


def test_no_two_tables_have_the_same_code():
    trees = [ast.parse(path.read_bytes()) for path in (ROOT / "hermes_codex/core").glob("*sentences.py")]
    tables = [one.value for tree in trees for one in tree.body if isinstance(getattr(one, "value", None), ast.Dict)]

    assert sorted(key.value for table in tables for key in table.keys if key) == sorted(SENTENCES)
