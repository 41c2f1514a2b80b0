"""The small process that stays with one agent: it starts it once, holds it to its deadline and records its end.

It is started ahead of need and reads its attempt's folder from standard input. After that it needs no bridge.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import signal
import sys
import time

from hermes_codex.base.locks import FileLock
from hermes_codex.base.system import host, trees
from hermes_codex.base.system.wakefulness import Vigil, awake_time
from hermes_codex.runs.run_files import COMMAND, RUN_VARIABLE, AttemptFiles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hermes_codex.base.files import Json
    from hermes_codex.runs.channels.relay import Relay

TICK = 0.05
HEARTBEAT = 2.0
_VIGIL_AFTER = 30.0  # the bridge keeps the machine awake too, but a long run may outlive it
MAX_OUTPUT = 512 * 2**20
EXIT_RECORD_SIZE = 4096


def main() -> None:
    line = sys.stdin.buffer.readline()
    if not line.endswith(b"\n"):
        return  # the bridge ended before it had work for us
    tree = trees.ProcessTree()  # only now: it loads ctypes, which a spare keeper would hold all day
    files = AttemptFiles(json.loads(line))
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    if not FileLock(files.lock).acquire() or os.path.exists(files.started):
        return
    # Room for the exit record is taken first: the disk may be full by then, and a failure here has started nothing.
    with open(files.exit + ".tmp", "wb") as record:
        record.write(b" " * EXIT_RECORD_SIZE)
        record.flush()
        if not files.claim(os.getpid()):
            return
        # If `started` were lost in a power cut, the next bridge would run the prompt again.
        host.sync_directory(files.folder)
        host.sync_directory(os.path.dirname(files.folder))
        ending = _keep(files, tree, signals) | {"at": time.time()}
        record.seek(0)
        record.write(json.dumps(ending).encode())
    host.replace(files.exit + ".tmp", files.exit)
    os._exit(0)  # at once: the conversation's next turn is waiting for our lock


def _keep(files: AttemptFiles, tree: trees.ProcessTree, signals: list[int]) -> dict[str, object]:
    if os.path.exists(files.cancel) or signals:
        return {"stopped": "signal" if signals else "cancel"}
    try:
        spec = json.loads(host.read_bytes(files.spec))
        relay = _start(files, tree, spec)
    except (OSError, ValueError) as error:
        return {"stopped": "launch", "error": str(error)[:300]}

    deadline = awake_time() + spec["timeout"]
    clock, vigil = _Clock(files), Vigil()
    stopped = ""
    while not stopped and not (relay or tree).wait(TICK):
        reasons = {
            "cancel": os.path.exists(files.cancel),
            "timeout": awake_time() >= deadline + (relay.requests.waited if relay else 0),
            "output": clock.tick() > MAX_OUTPUT,
            "signal": bool(signals),
            "correction": os.path.exists(files.interrupt),
        }
        vigil.keep(clock.elapsed > _VIGIL_AFTER)
        stopped = next((reason for reason, holds in reasons.items() if holds), "")
    if stopped or tree.exit_code != 0 or spec.get("kind") == COMMAND:
        tree.end(f"{RUN_VARIABLE}={spec['env'][RUN_VARIABLE]}")
    else:
        tree.let_go()  # a server that the agent was asked to leave running is not ours to end
    if relay:
        relay.finish()
    clock.tick()
    return {"stopped": stopped, "code": tree.exit_code, "seconds": clock.elapsed}


def _start(files: AttemptFiles, tree: trees.ProcessTree, spec: Json) -> Relay | None:
    """Start the agent. A plain run reads and writes the attempt's files itself, and a two-way run has a relay."""

    def spawn(stdin: io.FileIO, stdout: io.FileIO) -> None:
        with stdin, stdout, io.FileIO(files.errors, "ab") as stderr:
            tree.start(spec["argv"], spec["cwd"], os.environ | spec["env"], (stdin, stdout, stderr))

    if not spec.get("channel"):
        spawn(io.FileIO(files.prompt), io.FileIO(files.output, "ab"))
        return None
    (stdin, to_agent), (from_agent, stdout) = os.pipe(), os.pipe()
    spawn(io.FileIO(stdin), io.FileIO(stdout, "wb"))
    from hermes_codex.runs.channels.relay import Relay  # while the agent loads

    return Relay(files, spec, tree, io.FileIO(to_agent, "wb"), io.FileIO(from_agent))


class _Clock:
    """Notes when output appears, so that events keep their true times though no bridge was there to read them."""

    def __init__(self, files: AttemptFiles) -> None:
        self._files = files
        self._size = -1
        self._beat, self._began = 0.0, awake_time()

    @property
    def elapsed(self) -> float:
        """Return the seconds for which the machine has been awake since the agent started."""
        return awake_time() - self._began

    def tick(self) -> int:
        """Note the time, and return the size of all output so far."""
        with contextlib.suppress(OSError):  # a full disk must not stop the deadline
            size = os.path.getsize(self._files.output)
            if size != self._size:
                self._size = size
                with open(self._files.clock, "ab") as clock:
                    clock.write(b"%d %.3f %.3f\n" % (size, time.time(), self.elapsed))
            elif awake_time() - self._beat >= HEARTBEAT:
                self._beat = awake_time()
                os.utime(self._files.clock)
            return size + os.path.getsize(self._files.errors)
        return 0
