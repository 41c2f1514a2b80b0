"""Reads JSON that another program wrote, whose shape may differ from release to release. Nothing here raises."""

from __future__ import annotations

from hermes_codex.base.files import Json


def text_at(value: object, *path: str) -> str:
    """Return the text at a path of keys, or "" if there is none."""
    found = value_at(value, *path)
    return found.encode("utf-8", "replace").decode() if isinstance(found, str) else ""


def number_at(value: object, *path: str) -> int:
    found = value_at(value, *path)
    return found if isinstance(found, int) else 0


def object_at(value: object, *path: str) -> Json:
    found = value_at(value, *path)
    return found if isinstance(found, dict) else {}


def objects_at(value: object, *path: str) -> list[Json]:
    found = value_at(value, *path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def value_at(value: object, *path: str) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
