"""Reads and writes files so that each is whole or absent after a crash, and readable by its owner alone."""

from __future__ import annotations

import contextlib
import glob
import hashlib
import json
import os
from pathlib import Path
from typing import Any

from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.system import host

Json = dict[str, Any]
TEMPORARY_SUFFIX = ".tmp"
KEY_PATTERN = "[0-9a-f]" * 32  # a glob for what `key_for` gives; a state directory may hold the user's own files too


def key_for(*parts: str) -> str:
    """Return a hash of the parts, which is a safe file name on every system whatever they hold."""
    return hashlib.sha256(encode(parts)).hexdigest()[:32]


def write_atomic(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Replace `path` in one step. With `durable`, it survives a power cut once this returns."""
    temporary = path.with_name(f"{path.name}.{os.urandom(4).hex()}{TEMPORARY_SUFFIX}")
    try:
        with open(temporary, "wb", opener=_private) as file:
            file.write(data)
            if durable:
                file.flush()
                host.sync_file(file.fileno())
        host.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise
    if durable:
        host.sync_directory(path.parent)


def write_json(path: Path, value: object, *, durable: bool = True) -> None:
    write_atomic(path, encode(value) + b"\n", durable=durable)


def read_json(path: Path) -> Json:
    """Return the JSON object in a file. Raises OSError, or ValueError if the file holds anything else."""
    value = json.loads(host.read_bytes(path).decode("utf-8-sig"))
    if not isinstance(value, dict):
        raise ValueError("it does not hold a JSON object")
    return value


def matching(folder: Path, pattern: str) -> list[Path]:
    """Return the paths that match. Before Python 3.13, `Path.glob` raises if a folder is removed while it looks."""
    return [folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True)]


def changed_at(path: Path) -> float:
    """Return when a file last changed, or 0 if it is not there, as when another process has just removed it."""
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0


def append_line(path: Path, value: object, *, durable: bool = True) -> None:
    """Add one JSON line. A line torn by an earlier crash is closed first, so that it costs only itself."""
    with open(path, "a+b", opener=_private) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        torn = file.read(1) not in (b"", b"\n")
        file.seek(0, os.SEEK_END)
        file.write((b"\n" if torn else b"") + encode(value) + b"\n")
        if durable:
            file.flush()
            host.sync_file(file.fileno())
    if durable and size == 0:
        host.sync_directory(path.parent)


def parse_line(line: bytes) -> Json | None:
    """Return the object on one JSONL line, or None for a blank, torn or foreign line."""
    try:
        value = json.loads(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def read_lines(path: Path) -> list[Json]:
    """Return every object in a JSONL file, or an empty list if there is no such file."""
    try:
        lines = host.read_bytes(path).split(b"\n")
    except FileNotFoundError:
        return []
    return [value for value in map(parse_line, lines) if value is not None]


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
