import pytest

from hermes_codex.setup.formats import toml_edit
from tests.support.codex_configs import WITH_ENTRY, WITHOUT_ENTRY
from tests.support.fake_codex_config import parse_toml

ENTRY = ("mcp_servers", "hermes")
AWKWARD = 'C:\\我的 "x"\\u\x7f\n😀'


def with_values(text):
    for path, value in ((("command",), AWKWARD), (("env", "NEW"), "v"), (("tool_timeout_sec",), 360)):
        text = toml_edit.put(text, ENTRY + path, toml_edit.literal(value))
    return text


@pytest.mark.parametrize("text", WITHOUT_ENTRY.values(), ids=WITHOUT_ENTRY)
def test_a_new_entry_changes_nothing_else_and_leaves_no_trace(text):
    expected, edited = parse_toml(text), with_values(text)
    entry = {"command": AWKWARD, "env": {"NEW": "v"}, "tool_timeout_sec": 360}
    expected.setdefault("mcp_servers", {})["hermes"] = entry
    assert parse_toml(edited) == expected
    assert toml_edit.value_at(edited, (*ENTRY, "command")) == AWKWARD
    assert toml_edit.remove(edited, ENTRY) == text


@pytest.mark.parametrize("text", WITH_ENTRY.values(), ids=WITH_ENTRY)
def test_an_entry_is_edited_in_its_own_spelling_and_can_be_put_back(text):
    expected, edited = parse_toml(text), with_values(text)
    expected["mcp_servers"]["hermes"] |= {"command": AWKWARD, "env": {"MINE": "1", "NEW": "v"}, "tool_timeout_sec": 360}
    assert parse_toml(edited) == expected
    assert edited.count("\r\n") in (0, edited.count("\n"))
    edited = toml_edit.remove(toml_edit.remove(edited, (*ENTRY, "env", "NEW")), (*ENTRY, "tool_timeout_sec"))
    assert toml_edit.put(edited, (*ENTRY, "command"), '"py"') == text


@pytest.mark.parametrize("text", WITH_ENTRY.values(), ids=WITH_ENTRY)
def test_an_entry_in_any_spelling_can_be_removed(text):
    assert "hermes" not in parse_toml(toml_edit.remove(text, ENTRY)).get("mcp_servers", {})


@pytest.mark.parametrize("broken", ["a = = 1", 'a = "open', "a = [1,", "[table", "a = {b = 1"])
def test_text_that_cannot_be_followed_is_refused_with_its_line(broken):
    with pytest.raises(ValueError, match="line 2"):
        toml_edit.put(f"# one\n{broken}", (*ENTRY, "command"), '"x"')
