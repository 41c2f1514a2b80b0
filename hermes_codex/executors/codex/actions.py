"""Words a command or an edit of Codex's in one way, wherever it was read: an event, a record, the log or a request."""

from __future__ import annotations

import contextlib
import re
import shlex
from collections.abc import Iterable, Sequence

_SCRIPT_FLAGS = ("-c", "-lc", "-Command", "/c")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.*)", re.MULTILINE)


def script_in(words: Sequence[str]) -> str:
    """Return a command as the agent wrote it, without the shell that Codex put around it."""
    return words[-1] if len(words) > 2 and words[-2] in _SCRIPT_FLAGS else shlex.join(words)


def unwrapped(command_line: str) -> str:
    """Return the same for a command that Codex has joined into one line."""
    with contextlib.suppress(ValueError):  # it was cut short
        return script_in(shlex.split(command_line))
    return command_line


def action_in(command_or_patch: str) -> str:
    """Return a command as it is, and a patch as the files that it edits."""
    files = _PATCHED_FILE.findall(command_or_patch)
    return edit_of(files) if files else command_or_patch


def edit_of(files: Iterable[str]) -> str:
    return f"an edit of {', '.join(files)}"
