"""Reads the paths in the user's rules for Claude Code, and writes our own rules."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath

from hermes_codex.access.credentials import home_in
from hermes_codex.base.files import read_json
from hermes_codex.base.loose import object_at
from hermes_codex.base.path_patterns import is_denied


def claude_home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("CLAUDE_CONFIG_DIR") or home_in(environ) / ".claude")


def may_read(path: Path, workspace: Path, settings_file: Path, home: Path) -> bool:
    """Return False if a `Read` rule under `permissions.deny` names that file, or a folder above it."""
    rules = None
    with contextlib.suppress(OSError, ValueError):  # then Claude Code has no rules either
        rules = object_at(read_json(settings_file), "permissions").get("deny")
    denials = [*(rules if isinstance(rules, list) else []), *project_denials(workspace)]
    patterns = [one or "//" for one in patterns_for("Read", denials)]
    places = [one for pattern in patterns for one in places_of(pattern, workspace, settings_file.parent, home)]
    places += [Path(os.path.realpath(place)) for place in places]
    return not is_denied(path, places)


def project_denials(*folders: Path) -> list[str]:
    """Return the deny rules in these projects' own settings. A run loads nothing else from there."""
    rules = []
    for file in (folder / ".claude" / name for folder in folders for name in ("settings.json", "settings.local.json")):
        with contextlib.suppress(OSError, ValueError, TypeError):
            rules += [one for one in object_at(read_json(file), "permissions").get("deny", ()) if isinstance(one, str)]
    return [re.sub(r"^(Read|Edit|Write)\(/(?!/)", r"\1(./", rule) for rule in dict.fromkeys(rules)]


def patterns_for(tools: str, rules: Iterable[object]) -> list[str]:
    """Return what stands in brackets in each rule for these tools, as in "Edit|Write", or "" if nothing does."""
    found = (re.fullmatch(rf"(?:{tools})(?:\((.*)\))?", str(rule)) for rule in rules)
    return [rule[1] or "" for rule in found if rule]


def places_of(pattern: str, workspace: Path, settings_folder: Path, home: Path) -> list[Path]:
    """Return the absolute patterns that a rule's own may mean."""
    if pattern.startswith("//"):
        on_a_drive = Path(re.sub(r"^//(\w)/", r"\1:/", pattern))  # on Windows, //c/ is one
        return [Path(workspace.anchor, pattern[2:]), *([on_a_drive] if on_a_drive.drive else [])]
    if pattern.startswith("~/"):
        return [home / pattern[2:]]
    if pattern.startswith("/"):
        return [settings_folder / pattern[1:], workspace / pattern[1:]]
    return [workspace / pattern, workspace / "**" / pattern]


def place_of(entry: str, base: Path, home: Path) -> Path:
    """Return the absolute pattern that an entry in a list of paths means, with its links resolved."""
    return Path(os.path.realpath(base / re.sub(r"^~(?=/|$)", lambda _: str(home), entry.removesuffix("/**") or "/")))


def fixed_part(pattern: Path) -> Path:
    """Return the folder below which all that fits a pattern lies, or the path itself if it is no pattern."""
    if pattern.exists():
        return pattern
    return Path(*itertools.takewhile(lambda part: not re.search(r"[*?\[]", part), pattern.parts))


def rule_for(tool: str, path: PurePath, below: str = "") -> str:
    """Return the rule for that very path and all in it, or for the pattern `below` it."""
    posix = re.sub(r"^(\w):", lambda drive: f"/{drive[1].lower()}", path.as_posix())
    literal = re.sub(r"[\[\]*?\\]| $", r"\\\g<0>", posix)
    return f"{tool}(/{literal}{below})"
