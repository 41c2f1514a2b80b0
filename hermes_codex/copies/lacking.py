"""Finds the checkout's ignored files for lack of which a command in a copy seems to have failed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from hermes_codex.copies.record import Copy
from hermes_codex.worktree.git_dir import small_file
from hermes_codex.worktree.paths import name_of

_SETTINGS_FILE = re.compile(r"\.env(rc|\..+)?|.+\.env")
_VARIABLE = re.compile(r"(?m)^\s*(?:export\s+)?([A-Z][A-Z0-9_]{2,})\s*=")


def lacking_in(copy: Copy, root: Path, failures: Iterable[str]) -> list[str]:
    """Return the files that the copy at `root` lacks, and to which the output of a failed command points."""
    output = "\n".join(failures)
    absent = (path for path in copy.left_behind if output and not os.path.lexists(root / path))
    return [path for path in absent if re.search("|".join(_clues(Path(copy.checkout), path)), output)]


def _clues(checkout: Path, path: str) -> list[str]:
    """Return patterns by which output may point to a file: its name, its module's, and the variables that it sets."""
    name = name_of(path.removesuffix("/"))
    if path.endswith("/"):
        return [rf"(?<![\w.-]){re.escape(name)}[/\\]", rf"['\"/\\]{re.escape(name)}['\"]"]
    clues = [rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)"]
    if name.endswith((".py", ".js", ".ts", ".json")):
        clues.append(rf"['\"./]{re.escape(name.rpartition('.')[0])}['\"]")
    if _SETTINGS_FILE.fullmatch(name):
        settings = small_file(checkout / path).decode("utf-8-sig", "replace")
        clues += (rf"\b{variable}\b" for variable in _VARIABLE.findall(settings))
    return clues
