"""Writes values as TOML, for Codex's `-c` arguments."""

from __future__ import annotations

import json
from collections.abc import Iterable


def toml(value: object) -> str:
    """Return a value on one line. Strings get single quotes where they can, since cmd.exe may be on the way."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{toml(name)}={toml(inner)}" for name, inner in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ",".join(map(toml, value)) + "]"
    if isinstance(value, str) and value.isprintable() and "'" not in value:
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False)  # JSON's strings, numbers and truth values are TOML's too


def as_arguments(settings: Iterable[str]) -> list[str]:
    """Return settings of the form KEY=TOML as they go on a command line."""
    return [word for setting in settings for word in ("-c", setting)]
