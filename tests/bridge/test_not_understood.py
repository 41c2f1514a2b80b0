"""Verbs and options as a phone types them are obeyed or refused, and never start an agent."""

import pytest

from hermes_codex.base.redact import gateway_mark_in
from hermes_codex.core.message import Message
from hermes_codex.core.misspellings import misspelling_in
from hermes_codex.core.option_lines import read_request
from hermes_codex.core.verbs import VERBS, read_verb
from tests.support.caller import answer_of


@pytest.mark.parametrize(
    "text",
    [
        "/keep.",
        "／ｋｅｅｐ",
        "／keep",
        "`/keep`",
        "**/Keep**!",
        "/ keep",
        "\\keep",
        "/keep@my_bot",
        "\u200b/keep。",
        "```\n/keep\n```",
    ],
)
def test_a_verb_is_obeyed_whatever_the_keyboard_did_to_it(text):
    assert read_verb(text) == (VERBS["keep"], "")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        *((text, "Send /keep as") for text in ("/keep please", "/kep", "ok /keep", "/keep?", "/keep\n/commit It")),
        *((text, "Send /keep as") for text in ("Looks good, /keep it", "That is all just as I wanted it.\n/keep")),
        ("/stop that task right now", "Send /cancel"),
        ("/comit Add the cart", "Send /commit"),
        ("/psuh it now", "Send /push"),
        ("/read-only\nLook at it.", "Send /sandbox MODE"),
        ("/worksapce shop fix the failing test", "Send /workspace"),
        ("/status?", "Send /status as"),
        ("/worksapce shop\nFix it.", "Send /workspace PATH on a line"),
        ("/frobnicate", "/help lists"),
    ],
)
def test_what_only_resembles_one_is_refused_with_the_right_spelling(text, advice):
    assert read_verb(text) is None
    assert advice in misspelling_in(text)


@pytest.mark.parametrize(
    "text",
    [
        "/etc/hosts is wrong",
        "/tmp is full",
        "/status.html is blank",
        "/tasks/7 gives 404",
        "keep",
        "Fix /users",
        "Add /help endpoint",
        "Implement GET /tasks",
        "/stats is broken",
        "/review.",
    ],
)
def test_a_task_that_only_has_a_slash_is_left_alone(text):
    assert not Message.read(text).intent.fault


@pytest.mark.parametrize("line", ["/workspace: shop", "／Workspace=shop", "`/workspace shop`", "- /workspace “shop”"])
def test_an_option_line_is_obeyed_likewise(line):
    request = read_request(f"{line}\n/isolate on.\nFix it.", {}, {})

    assert (request.asked, request.prompt) == ({"workspace": "shop", "isolate": "on"}, "Fix it.")


@pytest.mark.parametrize(
    ("text", "is_altered"),
    [
        (text, True)
        for text in (
            "postgres://app:***@h",
            "DB_PASSWORD=*** x",
            "+141****0123",
            "key ghp_ab...wxyz",
            "Bearer abcdef...tuvw",
        )
    ]
    + [
        (text, False)
        for text in ("print [REDACTED]", "git diff master...HEAD", "***Note:*** x", "Note: ***x***", "really...okay")
    ],
)
def test_the_marks_of_hermess_gateway_are_told_from_ordinary_text(text, is_altered):
    assert bool(gateway_mark_in(text)) == is_altered


def test_none_of_these_starts_an_agent(machine, bridge):
    for text in ("/keep please", "/status?", "Fix it.\n/workspace shop", "/sandbox read-only\n/discrad"):
        assert "nothing was run" in bridge.refusal(text, "job")["message"]

    assert "Nothing is running" in answer_of(bridge.send("/tasks.")) and not machine.starts()


def test_send_starts_a_new_context_in_the_current_folder_if_that_is_allowed(machine, bridge):
    (shop := machine.workspace / "shop").mkdir()
    for context, folder in (("new", shop), ("new", machine.workspace), ("elsewhere", machine.home)):
        assert machine.run("send", "--context", context, "hi", cwd=folder).returncode == 0

    assert [start["cwd"] for start in machine.starts()] == [str(shop), str(shop), str(machine.workspace)]
