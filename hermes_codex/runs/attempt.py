"""The bridge's view of one attempt: it writes the spec, has a keeper started, and talks with it through files."""

from __future__ import annotations

import bisect
import contextlib
import math
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.base.files import Json, read_json, write_json
from hermes_codex.base.locks import is_locked
from hermes_codex.base.system import trees
from hermes_codex.base.system.wakefulness import awake_time
from hermes_codex.core import records
from hermes_codex.runs.keepers import Keepers
from hermes_codex.runs.output import OutputReader
from hermes_codex.runs.run_files import CHORE, COMMAND, RUN_VARIABLE, TURN, AttemptFiles, cancel_file

NOT_FOUND_CODES = (126, 127)  # of a shell whose program is missing
MAX_LAUNCHES = 3
LAUNCH_PATIENCE = 30.0 if os.name == "nt" else 10.0  # for a keeper to take its attempt


@dataclass(frozen=True)
class Spec:
    """What a keeper starts, and what a bridge must know to adopt it."""

    argv: tuple[str, ...]
    cwd: str
    env: dict[str, str]  # added to the keeper's own
    timeout: float
    # The rest is for a bridge that adopts the run.
    session_id: str = ""  # the thread to resume
    thread_was_gone: bool = False
    tokens_before: dict[str, int] = field(default_factory=dict)
    transcript_from: int | None = None  # the size of the thread's transcript before this attempt
    notes: tuple[str, ...] = ()  # for the caller
    corrections: tuple[str, ...] = ()  # the ids of those that are in its prompt
    corrections_before: int = 0  # how many the task had when this was written
    # For the keeper of a two-way run.
    channel: Json = field(default_factory=dict)  # the `name` of a module in `channels`, and its plan
    approval_wait: float = 0.0
    step: str = "work"
    kind: str = TURN
    command: str = ""  # as the person gave it, if that is its kind

    @staticmethod
    def migrated(stored: Json) -> Json:
        return stored | {"step": "compact", "kind": CHORE} if stored.get("compacting") else stored  # as 1.1 wrote it


@dataclass(frozen=True)
class Exit:
    """How an attempt ended."""

    stopped: str = ""  # for a reason in `runs/keeper`; "launch" never began; "lost" has no keeper
    code: int | None = None
    error: str = ""
    at: float = 0.0
    seconds: float = 0.0  # for which it ran, less any sleep of the machine


class Attempt:
    """One start of an agent, as its files show it."""

    def __init__(self, folder: Path, spec: Spec) -> None:
        self.number = int(folder.name)
        self.spec = spec
        self.needs_keeper = False  # as of the last `ending`, like the next
        self.files_are_gone = False
        self.started_at = time.time()
        self._files = AttemptFiles(str(folder))
        self._output = OutputReader(self._files.output)
        self._keeper: subprocess.Popen[bytes] | None = None
        self._launches, self._launched, self._problem = 0, 0.0, ""
        # Once it has started. The lock stays open, so that the keeper's end shows even if the folder is removed.
        self._lock: int | None = None
        self._keeper_id = 0
        self._deadline = math.inf  # on the clock of `awake_time`, like the next
        self._last_beat: tuple[float | None, float] = (None, 0.0)
        self._ended: Exit | None = None
        self._killed_for = ""
        self._marks = self._read_clock()

    @classmethod
    def create(cls, folder: Path, spec: Spec, prompt: str, extra_files: Mapping[Path, bytes]) -> Attempt:
        folder.mkdir(parents=True, exist_ok=True)
        files = AttemptFiles(str(folder))
        for path, content in {**extra_files, Path(files.prompt): prompt.encode("utf-8", "replace")}.items():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
        write_json(Path(files.spec), records.dump(spec), durable=False)
        return cls(folder, spec)

    @classmethod
    def all_in(cls, run_folder: Path) -> list[Attempt]:
        """Return the attempts that a keeper has taken, or may be about to, oldest first."""
        try:
            numbers = sorted(map(int, filter(str.isdecimal, os.listdir(run_folder))))
        except FileNotFoundError:
            return []
        found = []
        for folder in (run_folder / str(number) for number in numbers):
            files = AttemptFiles(str(folder))
            try:
                found.append(cls(folder, records.load(Spec, read_json(Path(files.spec)))))
            except (FileNotFoundError, ValueError):
                if os.path.exists(files.started):  # its output can still be read
                    found.append(cls(folder, Spec((), "", {}, math.inf)))
        return found

    @property
    def has_more(self) -> bool:
        """Return True if the last `read` left output unread."""
        return self._output.has_more

    def ending(self) -> Exit | None:
        """Return how it ended, or None while it goes on or could yet start."""
        if self._ended is None:
            self.needs_keeper, self.files_are_gone = False, not os.path.isdir(self._files.folder)
            # In this order: a keeper locks before it marks the start, and writes its exit before it lets go.
            has_started = self._lock is not None or os.path.exists(self._files.started)
            self._ended = self._ending_once_started() if has_started else self._ending_before_start()
        return self._ended

    def launch(self, keepers: Keepers) -> None:
        self._launches, self._launched = self._launches + 1, awake_time()
        try:
            self._keeper = keepers.assign(self._files.folder)
        except OSError as error:
            self._keeper, self._problem = None, f"its keeper process did not start ({error})"

    def close_to_keepers(self) -> None:
        """Make sure that the agent does not start from now on, if it has not yet."""
        self._launches = MAX_LAUNCHES
        with contextlib.suppress(OSError):
            self._files.claim()

    def overdue(self, extension: float = 0.0) -> float:
        """Return for how long it has been past its deadline, plus `extension`, with no sign of life from its keeper.

        A keeper that lives knows better, since our idea of the deadline may include a sleep of the machine.
        """
        now = awake_time()
        if now < self._deadline + extension:
            return 0.0
        if (beat := self.heartbeat()) != self._last_beat[0] or not self._last_beat[1]:
            self._last_beat = (beat, now)
        return now - self._last_beat[1]

    def signal_keeper(self) -> None:
        """Ask the keeper to end the agent, where the cancel file cannot be written."""
        with contextlib.suppress(OSError):
            if keeper := self._living_keeper():
                os.kill(keeper, signal.SIGTERM)

    def kill(self, cause: str) -> None:
        """End the keeper, the agent and all that it started, by force. `cause` becomes the exit's `stopped`."""
        self.close_to_keepers()
        keeper = self._living_keeper()
        trees.end_kept(self._mark, keeper)
        self._killed_for = cause
        if self._keeper:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._keeper.wait(1)
        if os.name != "nt" or keeper:  # else only its keeper can end it, and the lock will show when it has
            self._ended = self._ended or Exit(cause, at=time.time())

    def correct(self, corrections: Sequence[Json]) -> None:
        """Give the keeper the corrections that it lacks, or have it stop an agent that cannot take them live."""
        if not self.spec.channel:
            Path(self._files.interrupt).touch()
            return
        for number, correction in enumerate(corrections):
            if not (path := Path(self._files.correction(number))).exists():
                write_json(path, correction, durable=False)

    def decide(self, request_id: str, decision: Json) -> bool:
        """Hand the keeper a decision. False if that request has been given one already. One caller at a time."""
        if is_first := not (path := Path(self._files.decision(request_id))).exists():
            write_json(path, decision, durable=False)
        return is_first

    def read(self) -> list[tuple[Json, float]]:
        """Return some of the output that is new since the last call, each object with the time of its printing."""
        found = [] if self.spec.kind == COMMAND else self._output.read()
        return [(value, self._time_at(position)) for value, position in found]

    def close(self) -> None:
        """Close our descriptors, without which Windows cannot remove the folder."""
        self._output.close()
        if self._lock is not None and self._lock >= 0:
            os.close(self._lock)
        self._lock = None

    @property
    def errors(self) -> Path:
        """Return the file of the agent's standard error."""
        return Path(self._files.errors)

    def printed(self, most: int) -> str:
        """Return the last `most` bytes of its standard output, as text."""
        with contextlib.suppress(FileNotFoundError), open(self._files.output, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - most, 0))
            return file.read(most).decode("utf-8", "replace")
        return ""

    def seconds_until(self, moment: float) -> float:
        """Return for how long it had run by then, less the time for which the machine slept."""
        by_the_wall = moment - self.started_at
        if self._ended and self._ended.seconds:
            return min(by_the_wall, self._ended.seconds)
        with contextlib.suppress(OSError, ValueError, IndexError):  # a keeper of 1.1 noted only the wall's time
            _, noted, elapsed = map(float, Path(self._files.clock).read_bytes().split(b"\n")[-2].split())
            return min(by_the_wall, elapsed + max(moment - noted, 0))
        return by_the_wall

    def heartbeat(self) -> float | None:
        with contextlib.suppress(OSError):
            return os.path.getmtime(self._files.clock)
        return None

    @property
    def _mark(self) -> str:
        return f"{RUN_VARIABLE}={self.spec.env.get(RUN_VARIABLE, 'unknown')}"

    def _ending_before_start(self) -> Exit | None:
        keeper = self._keeper if self._keeper and self._keeper.poll() is None else None
        if self.files_are_gone:  # it may have started in the meantime
            return None if keeper else Exit("lost", at=time.time())
        if keeper and awake_time() - self._launched < LAUNCH_PATIENCE:
            return None
        if not keeper and self._launches < MAX_LAUNCHES:
            self.needs_keeper = True
            return None
        if keeper:
            keeper.kill()
            keeper.wait()
        with contextlib.suppress(OSError):  # where we cannot claim it, no keeper can
            if not self._files.claim():
                return None
        exited = f"its keeper process ended with code {self._keeper and self._keeper.returncode}"
        moved = "If the bridge's folder or its Python has moved, run `install` again, or `stop` and `start`"
        ending = Exit("launch", error=f"{self._problem or exited}. {moved}", at=time.time())
        with contextlib.suppress(OSError):  # or the next bridge would take our claim for a lost run
            write_json(Path(self._files.exit), records.dump(ending), durable=False)
        return ending

    def _ending_once_started(self) -> Exit | None:
        if self._lock is None:
            self._note_start()
        if self._is_kept():
            return None
        if self._keeper:
            self._keeper.kill()  # it has done its work, or never had any
            self._keeper.wait()
        try:
            return records.load(Exit, read_json(Path(self._files.exit)))
        except (FileNotFoundError, ValueError):
            trees.end_marked(self._mark)
            return Exit(self._killed_for or "lost", at=time.time())

    def _note_start(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.started_at = os.path.getmtime(self._files.started)
        age = 0.0 if self._keeper else max(time.time() - self.started_at, 0.0)
        self._deadline = awake_time() + self.spec.timeout - age
        try:
            self._lock = os.open(self._files.lock, os.O_RDWR)
        except FileNotFoundError:
            self._lock = -1  # no keeper ever had it

    def _is_kept(self) -> bool:
        if self._lock is None or self._lock < 0 or not is_locked(self._lock):
            return False
        if not self._keeper_id:
            with contextlib.suppress(FileNotFoundError, ValueError):  # a keeper of 1.0 wrote none
                self._keeper_id = int(Path(self._files.started).read_bytes())
        return True

    def _living_keeper(self) -> int:
        """Return the keeper's process id, or 0. The lock shows that the id has not gone to another process."""
        if self._is_kept() and self._keeper_id:
            return self._keeper_id
        return self._keeper.pid if self._keeper and self._keeper.poll() is None else 0

    def _read_clock(self) -> list[tuple[int, float]]:
        try:
            marks = [line.split() for line in Path(self._files.clock).read_bytes().split(b"\n")[:-1]]
            return [(int(size), float(moment)) for size, moment, *_ in marks]
        except (FileNotFoundError, ValueError):
            return []

    def _time_at(self, position: int) -> float:
        found = bisect.bisect_left(self._marks, (position, 0.0))
        return self._marks[found][1] if found < len(self._marks) else time.time()


def ask_to_stop(run_folder: Path) -> None:
    """Have the run's keeper end the agent, now or as soon as it starts."""
    Path(cancel_file(run_folder)).touch()
