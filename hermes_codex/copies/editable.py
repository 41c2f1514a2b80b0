"""Points editable Python installs at a copy, through a start-up file that its commands find on PYTHONPATH."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hermes_codex.base.files import write_atomic

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def write_startup(root: Path, originals: Sequence[Path], files: Iterable[str]) -> None:
    """Write the start-up file for the copy at `root`, if its `files` hold a Python project."""
    if any(path.endswith(_PROJECT_FILES) for path in files):
        call = f"\nredirect({[str(one) for one in originals]!a}, {str(root)!a})\n"
        source = Path(__file__).with_name("python_startup.py").read_bytes() + call.encode()
        _folder_for(root).mkdir(exist_ok=True)
        write_atomic(file := _folder_for(root) / "sitecustomize.py", source, durable=False)
        file.chmod(0o644)


def variables_for(root: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """Return what the commands in the copy at `root` need besides `environ`.

    Give them to the commands alone. A hook or an MCP server outside the sandbox could then import what the agent wrote.
    """
    if not (folder := _folder_for(root)).is_dir():
        return {}
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), environ.get("PYTHONPATH")]))}


def exports_for(root: Path) -> str:
    """Return the same as lines for a POSIX shell, which adds to the value that it has."""
    own = variables_for(root, {}).items()
    return "".join(f'export {name}={shlex.quote(value)}"${{{name}:+:${name}}}"\n' for name, value in own)


def _folder_for(root: Path) -> Path:
    return root.with_name(f"{root.name}.python")
