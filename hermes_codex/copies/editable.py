"""Points editable Python installs at a copy, through a start-up file that its commands find on PYTHONPATH."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from hermes_codex.base.files import write_atomic
from hermes_codex.worktree.paths import folder_of, parents

_ASSIGNMENT = re.compile(r"(?<![^\s;&|(])PYTHONPATH=(?=([^\s;&|)]?))")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def write_startup(root: Path, originals: Sequence[Path], files: Collection[str]) -> None:
    """Write the start-up file for the copy at `root`, if its `files` hold a Python project."""
    if any(path.endswith(_PROJECT_FILES) for path in files):
        innermost = {folder_of(path) for path in files if path.endswith(".py")}
        sources = {above for folder in innermost for above in parents(f"{folder}/")}
        folders = sorted(f"/{folder}".rstrip("/").replace("/", os.sep) for folder in sources)
        call = f"\nredirect({[str(one) for one in originals]!a}, {str(root)!a}, {folders!a})\n"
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


def with_startup(root: Path, command: str) -> str:
    """Return a POSIX shell's command that has those variables, also where it sets PYTHONPATH itself."""
    if not (folder := _folder_for(root)).is_dir():
        return command
    own = f"PYTHONPATH={shlex.quote(str(folder))}"
    command = _ASSIGNMENT.sub(lambda found: f"{own}:" if found[1] else own, command)
    return f'export {own}"${{PYTHONPATH:+:$PYTHONPATH}}"\n{command}'


def _folder_for(root: Path) -> Path:
    return root.with_name(f"{root.name}.python")
