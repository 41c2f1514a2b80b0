"""Which lines of a message count as options, and which can only narrow it."""

from dataclasses import fields

import pytest

from hermes_codex.core.option_lines import read_request
from hermes_codex.core.options import OPTION_NAMES, Options

READ_ONLY, OFF = {"sandbox": "read-only"}, {"network": "off"}


def test_each_field_of_the_options_has_one_definition():
    assert list(OPTION_NAMES) == [field.name for field in fields(Options)]


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("/frobnicate 3\n/sandbox read-only\nwrite", READ_ONLY),
        ("Please look.\n/sandbox read-only\nwrite", READ_ONLY),
        ("Look.\r\n  /Sandbox Read-Only.\r\n/network off", READ_ONLY | OFF),
        ("Look.\r/sandbox `read-only` and tell me", READ_ONLY),
        ("Look.\n/sandbox=read-only", READ_ONLY),
        ("Look.\n/sandbox readonly\n/network no", READ_ONLY | OFF),
        ("Look.\n/sandbox “read‑only”\n/network False", READ_ONLY | OFF),
        ("Look.\n/network off /sandbx read only", READ_ONLY | OFF),
        ("Look.\n`/sandbox read-only`", READ_ONLY),
        ("Look.\n- /sandbox read_only\n2. **/network off**", READ_ONLY | OFF),
        ('Look.\n/network offers nothing\n"/sandbox read-only" is the line\nsee /network off', {}),
        ("Look.\n／network：off", OFF),
        ("/sandbx read-only\n/netwrok off\nLook.", READ_ONLY | OFF),
        ("Look.\n/sandbox read-only\n/sandbox workspace-write", READ_ONLY),
        ("```\n/network off\n```\n/sandbox read-only", READ_ONLY),
        ("```\nnever closed\n/sandbox read-only", READ_ONLY),
        ("```one line```\n/sandbox read-only\n```", READ_ONLY),
        ("Explain:\n```text\n/sandbox read-only\n```", {}),
        ("Explain:\n````\n```\n/sandbox read-only\n```\n````", {}),
        ('Explain:\n~~~\n/network off\n~~~\n"""\n/network off\n"""\n> /sandbox read-only', {}),
        ("Look.\n/network on\n/sandbox danger-full-access\n/workspace /", {}),
        ("/etc/hosts is wrong\n/lights off\n/sandbox/read-only is a folder", {}),
    ],
)
def test_below_the_opening_a_line_can_only_narrow(text, limits):
    request = read_request(text, {}, {})

    assert (request.limits, request.asked, request.prompt) == (limits, {}, text)


def test_opening_lines_read_the_same_from_a_phone_and_from_a_windows_editor():
    request = read_request("\ufeff/Network On\r\n\r\n/EFFORT High\r\n/model GPT-x\r\nDo it.", {"effort": "low"}, {})

    assert (request.asked, request.prompt) == ({"network": "on", "effort": "high", "model": "GPT-x"}, "Do it.")


@pytest.mark.parametrize(
    ("text", "given", "limits"),
    [
        ("/sandbox workspace-write\nx", READ_ONLY, {}),
        ("/sandbox workspace-write\nx", {}, READ_ONLY),
        ("/sandbox read-only\n/sandbox workspace-write\nx", {}, {}),
    ],
)
def test_of_two_values_for_a_limit_the_narrower_holds_and_the_sender_is_told(text, given, limits):
    request = read_request(text, given, limits)

    assert request.limits == READ_ONLY and "the narrower one holds" in request.notes(READ_ONLY)[0]
