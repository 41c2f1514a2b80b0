"""Every bound on the time and bytes that measuring may take."""

from __future__ import annotations

import time
from dataclasses import dataclass

MB = 1024 * 1024

STEP_SECONDS = 30.0  # one step, such as recording a repository; git is ended when it is over
WALK_SECONDS = 5.0  # listing a folder that is not a repository
LISTED_ENTRIES = 20_000  # a home folder as the workspace must not hold up every run
REPOSITORIES = 500  # inside one workspace
REPOSITORIES_SECONDS = 60.0  # none is begun after this, on either side of a run
SIDE_BY_SIDE = 4  # repositories in hand at once, so that a slow one does not hold up the rest
SEARCHED_FOLDERS = 2_000  # looking for repositories where files are not listed
SEARCHED_ENTRIES = 500  # in any one folder of that search
KEPT_BYTES = 128 * MB  # contents from before the run; past this, each further repository gets IN_CROWD
WATCHED_FILES = 100_000  # uncommitted and untracked files in a repository
INDEX_BYTES = 256 * MB  # the copy of git's index: about two million files
GIT_OUTPUT_BYTES = 128 * MB
HASHED_FILE_BYTES = 32 * MB  # a larger file is never opened
HASHED_BYTES = 512 * MB
COUNTED_LINES = 3_000  # the differing stretch that is compared without git, which takes quadratic time or worse
REPORTED_FILES = 1_000
DIFF_BYTES = 1_000_000
CLOCK_TICK_NS = 2 * 10**9  # FAT's, the coarsest: a file this fresh can change and keep its time


@dataclass(frozen=True)
class Allowance:
    """How much content may be kept from one side of a run."""

    files: int
    file_bytes: int
    total_bytes: int


IN_GIT = Allowance(files=5_000, file_bytes=4 * MB, total_bytes=32 * MB)
IN_LISTING = Allowance(files=1_000, file_bytes=256 * 1024, total_bytes=4 * MB)
IN_CROWD = Allowance(files=1_000, file_bytes=256 * 1024, total_bytes=MB)


class Unmeasurable(Exception):
    """A step cannot be done. The message is the reason, for the receipt."""


# ValueError: a path that the system rejects. RuntimeError: no thread to be had, or folders nested a thousand deep.
PROBLEMS = (Unmeasurable, OSError, ValueError, RuntimeError)


class Budget:
    """What is left of an allowance."""

    def __init__(self, allowance: Allowance) -> None:
        self._file_bytes = allowance.file_bytes
        self._files = allowance.files
        self._bytes = allowance.total_bytes

    def fits(self, size: int) -> bool:
        return self._files > 0 and size <= min(self._file_bytes, self._bytes)

    def take(self, size: int) -> bool:
        if not self.fits(size):
            return False
        self._files -= 1
        self._bytes -= size
        return True


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        return max(self._end - time.monotonic(), 0.0)

    def check(self) -> None:
        if not self.left():
            raise Unmeasurable("it took too long")
