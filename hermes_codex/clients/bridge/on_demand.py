"""Starts a bridge for a program that needs one, unless the user has stopped it."""

from __future__ import annotations

import os
from collections.abc import Mapping

from hermes_codex.access.origin import ORIGIN_VARIABLE
from hermes_codex.base.errors import Unavailable
from hermes_codex.base.state_dir import StateDir
from hermes_codex.clients.bridge import background
from hermes_codex.runs.run_files import RUN_VARIABLE

# What ties a process to one run of ours, or to one session of Claude Code. The bridge outlives both.
_MARKERS = (
    ORIGIN_VARIABLE,
    RUN_VARIABLE,
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_PROJECT_DIR",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_CHILD_",
    "CLAUDE_CODE_LAUNCHED_BY_",
    "CLAUDE_CODE_MESSAGING_",
)
STOPPED = (
    "The user stopped the bridge with `hermes-codex-bridge stop`, so it is not started for you. Nothing was done, and "
    "earlier tasks are kept. Ask the user to run `hermes-codex-bridge start`."
)


def ensure_bridge(state: StateDir, environ: Mapping[str, str]) -> None:
    """Start a bridge if none is running. With no saved flags, start it as `start` would in the current folder."""
    if state.running_bridge():
        return
    if state.stopped_file.exists():
        raise Unavailable(STOPPED)
    unmarked = {name: value for name, value in environ.items() if not name.startswith(_MARKERS)}
    try:
        launch = background.saved_launch(state) or background.Launch((), os.getcwd())
        background.start_bridge(state, launch, unmarked)
    except OSError as error:
        raise Unavailable(f"The bridge did not start ({error}). Run `hermes-codex-bridge doctor`.") from None
