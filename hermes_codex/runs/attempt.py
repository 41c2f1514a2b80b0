"""The bridge's view of one attempt: it writes the spec, has a keeper started, and from then on only reads files."""

from __future__ import annotations

import bisect
import contextlib
import os
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.core import records
from hermes_codex.files import Json, parse_line, read_json, write_json
from hermes_codex.locks import is_held
from hermes_codex.runs.keepers import Keepers
from hermes_codex.runs.run_files import RUN_VARIABLE, AttemptFiles, cancel_file
from hermes_codex.system import trees

MAX_LAUNCHES = 3
READ_SIZE = 8 * 2**20
ERROR_TAIL = 16_000


@dataclass(frozen=True)
class Spec:
    argv: tuple[str, ...]
    cwd: str
    env: dict[str, str]  # added to the keeper's own
    timeout: float
    # The rest is for a bridge that adopts the run.
    session_id: str = ""  # the thread to resume
    compacting: bool = False
    thread_was_gone: bool = False
    tokens_before: dict[str, int] = field(default_factory=dict)
    transcript_from: int | None = None  # the size of the thread's transcript before this attempt
    notes: tuple[str, ...] = ()  # for the caller


@dataclass(frozen=True)
class Exit:
    stopped: str = ""  # by "cancel", "timeout", "output" or "signal"; "launch" never began; "lost" has no keeper
    code: int | None = None
    error: str = ""
    at: float = 0.0


class Attempt:
    def __init__(self, folder: Path, spec: Spec) -> None:
        self.number = int(folder.name)
        self.spec = spec
        self._files = AttemptFiles(str(folder))
        self._keeper: subprocess.Popen[bytes] | None = None
        self._launches = 0
        self._offset = 0
        self._unfinished_line = b""
        self._marks = self._read_clock()

    @classmethod
    def create(cls, folder: Path, spec: Spec, prompt: str, extra_files: Mapping[Path, bytes]) -> Attempt:
        folder.mkdir(exist_ok=True)
        files = AttemptFiles(str(folder))
        for path, content in {**extra_files, Path(files.prompt): prompt.encode("utf-8", "replace")}.items():
            path.write_bytes(content)
        write_json(Path(files.spec), records.dump(spec), durable=False)
        return cls(folder, spec)

    @classmethod
    def latest(cls, run_folder: Path) -> Attempt | None:
        """The newest attempt that a keeper has taken, or may be about to."""
        folders = sorted((path for path in run_folder.glob("*") if path.name.isdecimal()), key=lambda p: -int(p.name))
        for folder in folders:
            files = AttemptFiles(str(folder))
            try:
                return cls(folder, records.load(Spec, read_json(Path(files.spec))))
            except (FileNotFoundError, ValueError):
                if os.path.exists(files.started):  # its output can still be read
                    return cls(folder, Spec((), "", {}, 0))
        return None

    def check(self, keepers: Keepers) -> Exit | None:
        """How it ended, or None while it goes on. Has a keeper started if none ever was."""
        # In this order: a keeper locks before it marks the start, and writes its exit before it lets go.
        if not os.path.exists(self._files.started):
            return self._launch(keepers)
        if is_held(self._files.lock):
            return None
        if self._keeper:
            self._keeper.wait()
        try:
            return records.load(Exit, read_json(Path(self._files.exit)))
        except (FileNotFoundError, ValueError):
            if mark := self.spec.env.get(RUN_VARIABLE):
                trees.end_marked(f"{RUN_VARIABLE}={mark}")
            return Exit("lost", at=time.time())

    def close_to_keepers(self) -> None:
        """Make sure that the agent does not start from now on, if it has not yet."""
        self._launches = MAX_LAUNCHES
        with contextlib.suppress(OSError):
            self._files.claim()

    def read(self) -> list[tuple[Json, float]]:
        """Some of the output that is new since the last call, each object with the time when it was printed."""
        found: list[tuple[Json, float]] = []
        with contextlib.suppress(FileNotFoundError), open(self._files.output, "rb", buffering=0) as output:
            size = output.seek(0, os.SEEK_END)  # a read maps as much memory as it is asked for, even to find nothing
            output.seek(self._offset)
            while not found and size > self._offset and (data := output.read(min(size - self._offset, READ_SIZE))):
                position = self._offset - len(self._unfinished_line)
                self._offset += len(data)
                # Bytes, not text: Codex leaves U+2028 and its like unescaped.
                *lines, self._unfinished_line = (self._unfinished_line + data).split(b"\n")
                for line in lines:
                    position += len(line) + 1
                    if (value := parse_line(line)) is not None:
                        found.append((value, self._time_at(position)))
        return found

    def errors(self) -> str:
        with contextlib.suppress(FileNotFoundError), open(self._files.errors, "rb") as errors:
            errors.seek(max(errors.seek(0, os.SEEK_END) - ERROR_TAIL, 0))
            return errors.read().decode("utf-8", "replace")
        return ""

    def heartbeat(self) -> float | None:
        with contextlib.suppress(OSError):
            return os.path.getmtime(self._files.clock)
        return None

    def _launch(self, keepers: Keepers) -> Exit | None:
        if self._keeper and self._keeper.poll() is None:
            return None
        problem = f"its keeper process exited with code {self._keeper and self._keeper.returncode}"
        while self._launches < MAX_LAUNCHES:
            self._launches += 1
            try:
                self._keeper = keepers.assign(self._files.folder)
            except OSError as error:
                problem = f"its keeper process did not start ({error})"
            else:
                return None
        with contextlib.suppress(OSError):  # where we cannot claim it, no keeper can
            if not self._files.claim():
                return None
        problem += ". If the bridge's folder or its Python has moved, run `install` again, or `stop` and `start`"
        return Exit("launch", error=problem, at=time.time())

    def _read_clock(self) -> list[tuple[int, float]]:
        try:
            marks = [line.split() for line in Path(self._files.clock).read_bytes().split(b"\n")[:-1]]
            return [(int(size), float(moment)) for size, moment in marks]
        except (FileNotFoundError, ValueError):
            return []

    def _time_at(self, position: int) -> float:
        found = bisect.bisect_left(self._marks, (position, 0.0))
        return self._marks[found][1] if found < len(self._marks) else time.time()


def ask_to_stop(run_folder: Path) -> None:
    """Its keeper ends the agent, now or as soon as it starts."""
    Path(cancel_file(run_folder)).touch()
