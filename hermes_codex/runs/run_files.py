"""A run's folder. Whether a run is alive is read from here alone, so a restarted bridge sees what the last one saw.

    runs/KEY/cancel        asks the keeper to stop the agent
    runs/KEY/before/       the bridge's own: the workspace as it was. So are workplace.json, span-N.json and shared
    runs/KEY/N/            one attempt; the prompt goes to a second only if the first certainly never had it
        spec.json, prompt  written by the bridge, the spec last
        alive.lock         held by the keeper from before `started` until after `exit.json`
        started            created once, by the only keeper that may start the agent; holds its process id
        out.jsonl, err.txt the agent's output
        clock              when the output reached each size; its own time is the keeper's heartbeat
        exit.json          how it ended
        interrupt          asks the keeper of a plain run to stop the agent, so that it can be given a correction
        correction-N       for the keeper of a two-way run to pass on, counted from 0
        decision-ID        the same, for the request with that id

The keeper loads this module, so it imports little.
"""

from __future__ import annotations

import contextlib
import os

RUN_VARIABLE = "HERMES_CODEX_RUN"  # marks every process of a run, however it detaches itself
# The key of an output line that the keeper wrote: "asked", "decided", "heard", "piece" or "remark".
NOTE = "hermes-codex-note"
WAS_ASKED = "hermes-codex-asked"  # the keeper adds this to a denial that was put to a person
# The keeper writes this as the agent's error, where the agent would have run under other rules than it was given.
OVERRIDDEN = "Codex's config.toml or its administrator overrode this run's sandbox or its reviewer."
# The kinds of attempt: the agent on its task, the agent on something else, and one shell command with no model.
TURN, CHORE, COMMAND = "turn", "chore", "command"


class AttemptFiles:
    """The paths of one attempt's files."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.spec = os.path.join(folder, "spec.json")
        self.prompt = os.path.join(folder, "prompt")
        self.lock = os.path.join(folder, "alive.lock")
        self.started = os.path.join(folder, "started")
        self.output = os.path.join(folder, "out.jsonl")
        self.errors = os.path.join(folder, "err.txt")
        self.clock = os.path.join(folder, "clock")
        self.exit = os.path.join(folder, "exit.json")
        self.cancel = cancel_file(os.path.dirname(folder))
        self.interrupt = os.path.join(folder, "interrupt")

    def correction(self, number: int) -> str:
        return os.path.join(self.folder, f"correction-{number}")

    def decision(self, request_id: str) -> str:
        return os.path.join(self.folder, f"decision-{request_id}")

    def claim(self, keeper_id: int = 0) -> bool:
        """Take the one right to start the agent. A keeper leaves its process id there, if the disk has room."""
        try:
            descriptor = os.open(self.started, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except FileExistsError:
            return False
        with contextlib.suppress(OSError):
            os.write(descriptor, b"%d" % keeper_id)
        os.close(descriptor)
        return True


def cancel_file(run_folder: str | os.PathLike[str]) -> str:
    return os.path.join(run_folder, "cancel")
