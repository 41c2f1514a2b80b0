"""Every bound on the time and bytes that measuring may take."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

MB = 1024 * 1024
GB = 1024 * MB
HOUR = 3600.0
DAY = 24 * HOUR

WALKED_ENTRIES = 500_000  # files and folders, not counting what can be rebuilt
WALK_SECONDS = 30.0
GIT_SECONDS = 30.0  # for one question to git, which is then ended
SEARCHED_FOLDERS = 5_000  # when only repositories are looked for
INDEX_BYTES = 256 * MB  # git's index, at about two million files
GIT_OUTPUT_BYTES = 128 * MB
CHUNK_BYTES = MB
PACKED_BYTES = 256 * 1024  # a larger content has a file of its own
WATCHED_BYTES = 256 * MB  # saved by the looks that are taken while one run goes on
VAULT_SECONDS = 7 * DAY  # after a folder's last task
VAULTS_BYTES = 20 * GB  # of all folders together
ASIDE_BYTES = 5 * GB  # of the versions that are set aside, from all runs together

COMPARED_FILE_BYTES = 4 * MB  # a larger file gets no patch and no line counts
COMPARED_BYTES = 32 * MB
COMPARED_FILES = 5_000
COUNTED_LINES = 3_000  # the differing stretch that is compared without git, which takes quadratic time or worse
COUNTING_SECONDS = 5.0
REPORTED_FILES = 1_000
DIFF_BYTES = 1_000_000


@dataclass(frozen=True)
class Allowance:
    """How much one look at a folder may read."""

    file_bytes: float
    total_bytes: float
    seconds: float


SAVING = Allowance(file_bytes=2 * GB, total_bytes=5 * GB, seconds=60)
WATCHING = Allowance(file_bytes=4 * MB, total_bytes=WATCHED_BYTES, seconds=5)
NOTHING = Allowance(-1, 0, 0)
EVERYTHING = Allowance(math.inf, math.inf, math.inf)


class Unmeasurable(Exception):
    """A step cannot be done. The message is the reason, for the receipt."""


# ValueError: a path that the system rejects. RuntimeError: no thread to be had, or folders nested a thousand deep.
PROBLEMS = (Unmeasurable, OSError, ValueError, RuntimeError)


class Deadline:
    """A moment by which a step must end."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        return max(self._end - time.monotonic(), 0.0)
