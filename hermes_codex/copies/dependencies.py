"""Says what to run in the checkout after a keep that changed the project's dependencies."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from hermes_codex.base.files import matching
from hermes_codex.changes.gaps import REBUILDABLE
from hermes_codex.copies.packages import is_environment
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.work import CopyWork
from hermes_codex.core.sentences import say
from hermes_codex.worktree.blobs import read
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.edits import Edit
from hermes_codex.worktree.limits import MB
from hermes_codex.worktree.paths import folder_of, join, name_of, naming, parents

_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm install", "yarn.lock": "yarn install", "bun.lock": "bun install"}
_NODE_LOCKS |= {"bun.lockb": "bun install", "package-lock.json": "npm install"}
_PYTHON_LOCKS = {"uv.lock": "uv sync", "poetry.lock": "poetry install", "pdm.lock": "pdm install"}
# For each of these, the lock file beside it or above it says which tool the project uses.
_MANIFESTS = {"package.json": (_NODE_LOCKS, "npm install")}
_MANIFESTS |= dict.fromkeys(("pyproject.toml", "setup.py", "setup.cfg"), (_PYTHON_LOCKS, "pip install -e ."))
_OTHERS = {
    **_NODE_LOCKS,
    **_PYTHON_LOCKS,
    **dict.fromkeys(("Pipfile", "Pipfile.lock"), "pipenv install --dev"),
    **dict.fromkeys(("Gemfile", "Gemfile.lock"), "bundle install"),
    "composer.lock": "composer install",
    "environment.yml": "conda env update",
    "go.mod": "go mod download",
    "Cargo.lock": "cargo fetch",
}
_REQUIREMENTS = re.compile(r"(^|/)([^/]*requirements[^/]*|requirements/[^/]+)\.txt$")
_PYTHON_LISTS = re.compile(
    r"^\[[^\n]*(?:dependenc|extras_require)[^\n]*\]\s*$.*?(?=^\[|\Z)"  # a whole table
    r"|\b(?:dependencies|install_requires|extras_require)\s*=[^\n]*(?:\n[ \t]+[^\n]*)*",  # a value, with its next lines
    re.MULTILINE | re.DOTALL,
)
_INSTALLED = re.compile(r"(?!(?:pip|setuptools|wheel)-)(\w[\w.]*)-(\d[\w.+]*)\.dist-info", re.ASCII)
_NAMED_PACKAGES = 20


def notes_on_dependencies(private: PrivateCopy, work: CopyWork) -> list[str]:
    """Return a sentence with the commands that give the checkout the packages that the work needs, if any."""
    steps = {step for path, edit in work.delta.items() if (step := _step_for(private, work, path, edit))}
    commands = [f"`{command}`" + (f" in {folder}" if folder else "") for folder, command in steps]
    if commands:
        return [say("dependencies_changed", commands=naming(commands))]
    packages = sorted(_only_installed_in(private, work))[:_NAMED_PACKAGES]
    return [say("packages_installed", command=f"pip install {' '.join(packages)}")] if packages else []


def _step_for(private: PrivateCopy, work: CopyWork, path: str, edit: Edit) -> tuple[str, str] | None:
    """Return the folder and the command that an edit calls for."""
    folder, name = folder_of(path), name_of(path)
    if not edit.new:
        return None
    if _REQUIREMENTS.search(path):
        return "", f"pip install -r {shlex.quote(path)}"
    if name not in _MANIFESTS:
        return (folder, _OTHERS[name]) if name in _OTHERS else None
    old, new = (read(private.vault.contents, one.digest) if one and one.size < MB else b"" for one in edit)
    if _declared_in(name, old) == _declared_in(name, new):
        return None
    locks, usual = _MANIFESTS[name]
    places = ((above, lock) for above in reversed(list(parents(path))) for lock in locks)
    found = ((above, locks[lock]) for above, lock in places if work.snapshot.slot(join(above, lock)))
    return next(found, (folder, usual))


def _declared_in(name: str, content: bytes) -> object:
    """Return the part of a manifest that lists dependencies."""
    text = content.decode("utf-8-sig", "replace")
    if name != "package.json":
        return "".join(_PYTHON_LISTS.findall(text)).split()
    with contextlib.suppress(ValueError, AttributeError, RecursionError):
        return {key: value for key, value in json.loads(text).items() if key.endswith("ependencies") and value}
    return {}


def _only_installed_in(private: PrivateCopy, work: CopyWork) -> Iterable[str]:
    """Yield each Python package, with its version, that the copy's environments have and the checkout's lack."""
    folders = {*private.copy.packages, *(path for path, why in work.snapshot.gaps.items() if why == REBUILDABLE)}
    for environment in (private.root / one for one in folders if is_environment(Folder(private.root), one)):
        for pattern in ("lib/*/site-packages/*.dist-info", "Lib/site-packages/*.dist-info"):
            for info in matching(environment, pattern):
                if (named := _INSTALLED.fullmatch(info.name)) and _is_new(info, private):
                    yield f"{named[1]}=={named[2]}"


def _is_new(info: Path, private: PrivateCopy) -> bool:
    is_from_an_index = os.path.exists(info / "METADATA") and not os.path.exists(info / "direct_url.json")
    return is_from_an_index and not os.path.exists(private.checkout / info.relative_to(private.root))
