"""The program that systemd and launchd run. It becomes the bridge of launch.json, so that they can watch it."""

from __future__ import annotations

import os
import sys

from hermes_codex.base.locks import is_held
from hermes_codex.base.state_dir import StateDir
from hermes_codex.clients.bridge.background import Launch, saved_launch


def main(folder: str) -> None:
    state = StateDir.locate(os.environ, folder)
    if not is_held(state.lock_file):
        launch = saved_launch(state) or Launch((), "")
        command = launch.command(state)
        os.chdir(launch.folder())
        os.execve(command[0], command, {**os.environ, **launch.environ})


if __name__ == "__main__":
    main(sys.argv[1])
