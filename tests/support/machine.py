"""A throwaway machine: a home, a workspace, a stand-in Codex, and bridges to start on it."""

import argparse
import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

from hermes_codex.base.files import key_for, matching, read_lines
from hermes_codex.base.locks import is_held
from hermes_codex.base.state_dir import StateDir
from hermes_codex.cli.bridge_flags import add_bridge_flags, read_settings
from hermes_codex.cli.serve import serving
from hermes_codex.store.ownership import mark_format, owning
from tests.support.caller import Caller
from tests.support.environment import ROOT, cleared
from tests.support.waiting import PATIENCE, until

BRIDGE_COMMAND = (sys.executable, str(ROOT / "codex_a2a_bridge.py"))


def install_program(folder, name, module):
    """Put `module.main()` in `folder` as the program `name`: on Windows a .cmd shim, as npm makes."""
    folder.mkdir(parents=True, exist_ok=True)
    script = f"import sys; sys.path.append({str(ROOT)!a}); from {module} import main; main()\n"
    (folder / f"{name}.py").write_text(script)
    if os.name == "nt":
        program = folder / f"{name}.cmd"
        program.write_text(f'@"{sys.executable}" -S "%~dp0{name}.py" %*\n')
    else:
        program = folder / name
        program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$0.py" "$@"\n')
        program.chmod(0o755)
    return program


class Machine:
    def __init__(self, root):
        self.root = Path(root).resolve()
        self.home, self.workspace = self.root / "home", self.root / "work space"
        self.workspace.mkdir(parents=True)
        self.state = StateDir(self.home / ".hermes-codex-bridge")
        self.codex_home = self.home / ".codex"
        self.codex = install_program(self.root / "npm bin", "codex", "tests.support.fake_codex")
        path = os.pathsep.join([str(self.codex.parent), os.environ["PATH"]])
        self.env = cleared(self.home, PATH=path, CODEX_HOME=self.codex_home, HERMES_CODEX_STATE_DIR=self.state.root)
        self._stops = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stops.close()
        self.end_runs()

    def bridge(self, *flags, env=None, **settings):
        """A bridge inside this process. `settings` are fields of Settings that no flag reaches."""
        parser = argparse.ArgumentParser()
        parser.add_argument("--state-dir")
        add_bridge_flags(parser)
        args = parser.parse_args(self._flags(flags))
        stack = self._stops.enter_context(contextlib.ExitStack())
        stack.enter_context(owning(self.state))
        mark_format(self.state)
        settings.setdefault("retry_pauses", ())  # a test that is about retries gives its own
        chosen = dataclasses.replace(read_settings(args, self.env | (env or {})), **settings)
        server, inside = stack.enter_context(serving(chosen, threading.Event()))
        caller = Caller(server.url, chosen.token)
        caller.stop, caller.inside, caller.server, caller.state = stack.close, inside, server, self.state
        return caller

    def bridge_process(self, *flags, env=None, cwd=None, command=BRIDGE_COMMAND, defaults=True):
        """A bridge in a process of its own. `output()` is what it has printed."""
        printed = self.root / f"printed-{os.urandom(4).hex()}.txt"
        with printed.open("wb") as file:
            process = subprocess.Popen(
                [*command, *(self._flags(flags) if defaults else map(str, flags))],
                env=self.env | (env or {}),
                cwd=cwd or self.root,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )

        def output():
            return printed.read_text(encoding="utf-8")

        def kill():
            process.kill()
            process.wait(PATIENCE)
            until(lambda: not is_held(self.state.lock_file), "the lock to be freed")

        self._stops.callback(lambda: process.poll() is not None or kill())
        until(lambda: self.state.running_bridge() or process.poll() is not None, "the bridge to start")
        address = self.state.running_bridge()
        assert address, output()
        caller = Caller(address["url"], address["key"])
        caller.process, caller.output, caller.kill, caller.state = process, output, kill, self.state
        return caller

    def run(self, *arguments, stdin=b"", env=None, cwd=None):
        """The command line. Gives the finished process, with its output as text."""
        done = subprocess.run(
            [*BRIDGE_COMMAND, *map(str, arguments)],
            input=stdin,
            env=self.env | (env or {}),
            cwd=cwd or self.root,
            capture_output=True,
            timeout=2 * PATIENCE,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        return done

    def open_gate(self, name):
        (self.codex_home / "gates").mkdir(parents=True, exist_ok=True)
        (self.codex_home / "gates" / name).touch()

    def starts(self, containing=""):
        """Each time that the stand-in Codex began on a prompt, oldest first."""
        starts = (json.loads(path.read_bytes()) for path in sorted(self.codex_home.glob("starts/*.json")))
        return [start for start in starts if containing in start["prompt"]]

    def miss_mounts(self, times):
        """Have the next sandboxes of the stand-in Codex fail to start, as when a hidden file goes at that moment."""
        self.codex_home.mkdir(exist_ok=True)
        (self.codex_home / "missed-mounts").write_bytes(bytes(times))

    def heard(self):
        """Each prompt and correction that reached a thread of the stand-in Codex."""
        records = (line for path in self.codex_home.glob("sessions/*/*/*/*.jsonl") for line in read_lines(path))
        return [record["payload"]["heard"] for record in records if "heard" in record["payload"]]

    def escalated(self):
        """The commands that the stand-in Codex was allowed to run outside its sandbox."""
        log = self.codex_home / "escalated.txt"
        return log.read_text(encoding="utf-8").splitlines() if log.exists() else []

    def await_start(self, containing):
        return until(lambda: self.starts(containing), f"Codex to start on {containing!r}")[-1]

    def keeper_of(self, task):
        """The process id of the keeper of a running task."""
        started = self.state.runs / key_for(task["id"]) / "1" / "started"
        return int(until(lambda: started.exists() and started.read_text(), "a keeper"))

    def transcript(self, thread):
        return next(self.codex_home.glob(f"sessions/*/*/*/*{thread}.jsonl"))

    def files_holding(self, text):
        found = []
        for path in matching(self.state.root, "**/*"):
            with contextlib.suppress(OSError):  # a folder, a lock, or just gone
                found += [path] if text.encode() in path.read_bytes() else []
        return found

    def end_runs(self):
        """Runs outlive their bridge by design, so a test has to end them."""
        for folder in self.state.runs.glob("*"):
            with contextlib.suppress(OSError):
                (folder / "cancel").touch()
        until(lambda: not any(map(is_held, matching(self.state.runs, "*/*/alive.lock"))), "the runs to end")

    def _flags(self, flags):
        return ["--port", "0", "--workspace", str(self.workspace), *map(str, flags)]
