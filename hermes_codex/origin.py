"""Tells whether a tool call comes from an agent that the bridge started, so that agents cannot call in circles.

Codex hides its environment from its MCP servers, so a run leaves three signs, of which any one will do.
"""

from __future__ import annotations

import enum
from collections.abc import Mapping

from hermes_codex.files import Json, matching, parse_line, read_json
from hermes_codex.loose import text_at
from hermes_codex.state_dir import StateDir

ORIGIN_VARIABLE = "HERMES_CODEX_ORIGIN"


class Origin(str, enum.Enum):
    """The value is what a run carries in ORIGIN_VARIABLE, and the label of a Codex thread that it starts."""

    USER = "user"
    RUN = "hermes-codex-bridge"
    RUN_WITH_CALLBACK = "hermes-codex-bridge-callback"


def origin_of(meta: Json, environ: Mapping[str, str], state: StateDir) -> Origin:
    """Who is calling, given the `_meta` of a `tools/call` request."""
    turn = meta.get("x-codex-turn-metadata")
    turn = turn if isinstance(turn, dict) else {}
    # A label stays on its thread for good, so it does not count when a person has taken the thread over.
    label = turn.get("thread_source") if turn.get("turn_trigger", "exec") == "exec" else None
    # A subagent has a thread and a label of its own. Its session is the thread that the run began with.
    named = [text_at(meta, "threadId"), text_at(meta, "sessionId")]
    named += [text_at(turn, key) for key in ("thread_id", "session_id", "parent_thread_id")]
    sign = environ.get(ORIGIN_VARIABLE) or sign_of_run(state, *filter(None, named)) or label
    return next((origin for origin in Origin if origin.value == sign), Origin.USER)


def sign_of_run(state: StateDir, *threads: str) -> str | None:
    """What ORIGIN_VARIABLE holds in the run that is working on one of these Codex threads, if one is."""
    for output in matching(state.runs, "*/*/out.jsonl") if threads else ():
        try:
            with output.open("rb") as file:
                first_event = parse_line(file.readline(4096)) or {}
            if first_event.get("thread_id") in threads:
                return str(read_json(output.with_name("spec.json"))["env"][ORIGIN_VARIABLE])
        except (OSError, ValueError, KeyError):
            continue  # the run ended meanwhile
    return None
