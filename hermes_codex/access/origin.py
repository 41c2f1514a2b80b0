"""Tells whether a tool call comes from an agent that the bridge started, so that agents cannot call in circles.

Codex hides its environment from its MCP servers, so a run leaves three signs, of which any one will do.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from hermes_codex.base.files import Json, matching, parse_line, read_json
from hermes_codex.base.locks import is_held
from hermes_codex.base.loose import object_at, text_at
from hermes_codex.base.state_dir import StateDir
from hermes_codex.runs.run_files import RUN_VARIABLE

ORIGIN_VARIABLE = "HERMES_CODEX_ORIGIN"
TURN_METADATA = "x-codex-turn-metadata"  # in the `_meta` of each of Codex's tool calls


class Origin(str, enum.Enum):
    """Who makes a call. A run carries the value in ORIGIN_VARIABLE, and labels its Codex thread with it."""

    USER = "user"
    RUN = "hermes-codex-bridge"
    RUN_WITH_CALLBACK = "hermes-codex-bridge-callback"


def origin_of(meta: Json, environ: Mapping[str, str], state: StateDir) -> Origin:
    """Return who is calling, given the `_meta` of a `tools/call` request."""
    turn = object_at(meta, TURN_METADATA)
    # A label stays on its thread for good, so it does not count when a person has taken the thread over.
    label = turn.get("thread_source") if turn.get("turn_trigger", "exec") == "exec" else None
    sign = environ.get(ORIGIN_VARIABLE) or sign_of_run(state, *_threads_in(meta)) or label
    return next((origin for origin in Origin if origin.value == sign), Origin.USER)


def sign_of_run(state: StateDir, *threads: str) -> str | None:
    """Return what ORIGIN_VARIABLE holds in the run that is working on one of these Codex threads, if one is."""
    return next(filter(None, (_variable(one, ORIGIN_VARIABLE) for one in _attempts_on(state, threads))), None)


def attempt_of(meta: Json, environ: Mapping[str, str], state: StateDir) -> Path | None:
    """Return the folder of the attempt that is calling.

    Claude Code passes its run's mark on, and Codex names its thread.
    """
    if mark := environ.get(RUN_VARIABLE):
        found = [one for one in matching(state.runs, "*/[0-9]*") if _variable(one, RUN_VARIABLE) == mark]
    else:
        found = list(_attempts_on(state, _threads_in(meta)))
    return next((one for one in found if is_held(one / "alive.lock")), None)


def _threads_in(meta: Json) -> list[str]:
    """Return each thread that a call names. A subagent has its own, and its session is the run's first thread."""
    named = [text_at(meta, "threadId"), text_at(meta, "sessionId")]
    named += [text_at(meta, TURN_METADATA, key) for key in ("thread_id", "session_id", "parent_thread_id")]
    return list(filter(None, named))


def _attempts_on(state: StateDir, threads: Sequence[str]) -> Iterator[Path]:
    for output in matching(state.runs, "*/*/out.jsonl") if threads else ():
        try:
            with output.open("rb") as file:
                first_event = parse_line(file.readline(4096)) or {}
        except OSError:
            continue  # the run ended meanwhile
        if first_event.get("thread_id") in threads:
            yield output.parent


def _variable(attempt: Path, name: str) -> str:
    try:
        return text_at(read_json(attempt / "spec.json"), "env", name)
    except (OSError, ValueError):
        return ""
