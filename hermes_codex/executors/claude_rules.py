"""What the user's own permission rules keep Claude Code from reading."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from hermes_codex.files import read_json
from hermes_codex.loose import object_at
from hermes_codex.path_patterns import fits

_READ_RULE = re.compile(r"Read(?:\((.*)\))?")


def may_read(path: Path, workspace: Path, settings_file: Path, home: Path) -> bool:
    """False if a `Read` rule under `permissions.deny` names that file, or a folder above it."""
    rules = None
    with contextlib.suppress(OSError, ValueError):  # then Claude Code has no rules either
        rules = object_at(read_json(settings_file), "permissions").get("deny")
    readings = [_READ_RULE.fullmatch(str(rule)) for rule in rules] if isinstance(rules, list) else []
    patterns = [rule[1] or "//" for rule in readings if rule]
    places = [one for pattern in patterns for one in _places(pattern, path.anchor, workspace, settings_file, home)]
    places += [Path(os.path.realpath(place)) for place in places]
    return not any(fits(path, place) or fits(path, place / "**") for place in places)


def _places(pattern: str, root: str, workspace: Path, settings_file: Path, home: Path) -> list[Path]:
    """The absolute patterns that a rule's own may mean."""
    if pattern.startswith("//"):
        return [Path(root, pattern[2:]), Path(re.sub(r"^//(\w)/", r"\1:/", pattern))]  # on Windows, //c/ is a drive
    if pattern.startswith("~/"):
        return [home / pattern[2:]]
    if pattern.startswith("/"):
        return [settings_file.parent / pattern[1:], workspace / pattern[1:]]
    return [workspace / pattern, workspace / "**" / pattern]
