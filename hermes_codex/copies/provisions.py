"""Gives a copy what its work needs besides the checkout's own files: some ignored ones, and installed packages."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from hermes_codex.base.errors import InvalidParams
from hermes_codex.changes.rebuildable import has_rebuildable_name, is_litter, is_output
from hermes_codex.changes.snapshot import Snapshot
from hermes_codex.changes.walking import stamp_of
from hermes_codex.copies.editable import write_startup
from hermes_codex.copies.filling import check_room, check_size, copy_file
from hermes_codex.copies.links import repoint
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.copies.packages import is_environment, is_packages, mirror
from hermes_codex.copies.record import Copy
from hermes_codex.core.sentences import say
from hermes_codex.worktree.disk import Folder, remove
from hermes_codex.worktree.git_dir import small_file
from hermes_codex.worktree.git_store import Store
from hermes_codex.worktree.paths import as_feed, folder_of, is_under, names_in, naming, parents, resolved

INCLUDE_FILE = ".worktreeinclude"
_ANY_ENTRY = f"100644 {'1' * 40}\t"
_IGNORED = ("ls-files", "-z", "-o", "-i")
_AGENTS_FOLDERS = {".agents", ".claude", ".codex"}
# Ignored files that come unasked: instructions for an agent, and what a Python project builds beside its source.
_ALWAYS = re.compile(
    r"(^|/)(AGENTS(\.override)?\.md|CLAUDE(\.local)?\.md|\.claude/(rules|skills|commands|agents)/.+"
    r"|\.(agents|codex)/skills/.+|_version\.py|[^/]+\.(pyd|(cpython-[^/]+|abi3)\.so))$"
)
_REMEMBERED = 200  # of the ignored files and folders that do not come


def provide(origin: GitOrigin, base: Snapshot, copy: Copy, root: Path, *, sandboxed: bool) -> list[str]:
    """Bring a copy's ignored files, packages and links up to date in it and in `copy`. Returns the agent's notes."""
    store, index = Store(origin.job.new_path(), origin.job, origin.untrusted), origin.job.new_path()
    store.create(origin.switches, files={"info/exclude": origin.ignore_rules()})
    # With their files in the index, git also looks inside submodules and nested repositories.
    files, stamp = sorted(base.paths()), _rules_stamp(copy)
    store.run("update-index", "-z", "--index-info", index=index, feed=as_feed(_ANY_ENTRY + path for path in files))
    checkout, hidden = Folder(Path(copy.checkout)), set(copy.hidden)
    listing = store.run(*_IGNORED, "--exclude-standard", "--directory", work=checkout.root, index=index)
    ignored = {path.removesuffix("/") for path in names_in(listing) if not is_under(path, hidden)}
    found = sorted(path for path in ignored if is_packages(checkout, path))
    packages = [path for path in found if not is_under(folder_of(path), found)]
    named = [path for path in _codex_settings(checkout, Path(copy.workspace)) if is_under(path, ignored)]
    named += _always_needed(checkout, ignored)
    if checkout.file_status(INCLUDE_FILE):
        (rules := origin.job.new_path()).write_bytes(_rules_in(checkout.root / INCLUDE_FILE))
        listing = store.run(*_IGNORED, f"--exclude-from={rules}", work=checkout.root, index=index)
        named += (path for path in names_in(listing) if is_under(path, ignored))
    # A copied environment would go on naming the checkout.
    left_out = hidden | {path for path in packages if is_environment(checkout, path)}
    _include(copy, checkout, Folder(root), [path for path in named if not is_under(path, left_out)])
    copied = {folder for path in copy.included for folder in parents(path)}
    copy.left_behind, copy.rules_stamp = _worth_naming(checkout, ignored.difference(found, copy.included)), stamp
    packages = [path for path in packages if path not in copied]
    missing = _link(copy, checkout, Folder(root), packages) if sandboxed else packages
    repoint(origin, root, base.links())
    write_startup(root, [origin.root], files)
    notes = [f"These hold installed packages in the checkout, and are not in this copy: {naming(missing)}."]
    return notes if missing else []


def have_rules_changed(copy: Copy) -> bool:
    """Return True if `.worktreeinclude` has been written since `provide` last read it."""
    return copy.rules_stamp != _rules_stamp(copy)


def relink_packages(copy: Copy, root: Path) -> None:
    """Add the links to installed packages that a copy has lost."""
    target = Folder(root)
    _link(copy, Folder(Path(copy.checkout)), target, list(filter(target.is_real, copy.packages)))


def unlink_packages(copy: Copy, root: Path) -> None:
    """Remove the links to installed packages. Without a sandbox, a write through one reaches the person's files."""
    folder = Folder(root)
    for path in filter(folder.status, copy.packages):
        if not remove(folder.at(path)):
            raise PermissionError(f"{root / path} could not be removed")
    copy.packages = []


def _rules_stamp(copy: Copy) -> int:
    found = Folder(Path(copy.checkout)).file_status(INCLUDE_FILE)
    return stamp_of(found) if found else -1


def _always_needed(checkout: Folder, ignored: Iterable[str]) -> Iterator[str]:
    """Yield the ignored files that come unasked, and the ignored links that lead out of the checkout."""
    for path in ignored:
        if not checkout.is_real(path):
            is_link = os.path.islink(checkout.at(path))
            leads_out = is_link and not resolved(checkout.root / path).is_relative_to(checkout.root)
            yield from [path] if leads_out or _ALWAYS.search(path) else []
        elif _AGENTS_FOLDERS.intersection(path.split("/")):
            folders = checkout.walk(path, skipped={f"{path}/worktrees"})
            yield from (inner for inner, _ in folders if _ALWAYS.search(inner))


def _worth_naming(checkout: Folder, ignored: Iterable[str]) -> list[str]:
    """Return the shallowest of these that are neither caches nor litter."""
    wanted = (path for path in ignored if not is_litter(path) and (is_output(path) or not has_rebuildable_name(path)))
    chosen = sorted(wanted, key=lambda path: (path.count("/"), path))[:_REMEMBERED]
    return [f"{path}/" if checkout.is_real(path) else path for path in chosen]


def _rules_in(file: Path) -> bytes:
    """Return a file of patterns in UTF-8. PowerShell's `>` writes UTF-16, which git would silently pass over."""
    rules = small_file(file)
    if rules.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        rules = rules.decode("utf-16", "replace").encode()
    if b"\0" in rules:
        raise InvalidParams(say("rules_not_text", file=file))
    return b"\n".join(rules.splitlines())


def _codex_settings(checkout: Folder, workspace: Path) -> Iterator[str]:
    """Yield a project's own rules for Codex, which a run must not lose because git ignores them."""
    for above in parents("/".join((*workspace.relative_to(checkout.root).parts, ".codex"))):
        settings = f"{above}/.codex".lstrip("/")
        yield f"{settings}/config.toml"
        if checkout.is_real(f"{settings}/rules"):
            yield from (path for path, _ in checkout.walk(f"{settings}/rules"))


def _include(copy: Copy, checkout: Folder, target: Folder, paths: list[str]) -> None:
    """Copy these ignored files, or bring them up to date. One that the agent has changed stays as it is."""
    files = {path: found for path in paths if (found := checkout.file_status(path))}
    stale = {path: found for path, found in files.items() if copy.included.get(path) != found.st_mtime_ns}
    size = sum(found.st_size for found in stale.values())
    check_size(checkout.root, len(stale), size)
    check_room(checkout.root, size, target.root)
    for path, found in stale.items():
        if (present := target.file_status(path)) and present.st_mtime_ns == copy.included.get(path):
            remove(target.at(path))
        if not target.is_blocked(path) and not target.status(path) and copy_file(checkout, target, path, found):
            copy.included[path] = os.lstat(target.at(path)).st_mtime_ns


def _link(copy: Copy, checkout: Folder, target: Folder, packages: list[str]) -> list[str]:
    """Link these folders of packages, and return those that failed. One that the agent installed is left alone."""
    failed = []
    for path in packages:
        is_new = not target.status(path)
        if not is_new and path not in copy.packages:
            continue
        try:
            mirror(checkout, target, path)
            copy.packages = sorted({*copy.packages, path})
        except OSError:
            failed.append(path)
            if is_new and target.is_real(path):
                remove(target.at(path))
    return failed
