"""Three-way merges, made by git in a scratch folder."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.copies import limits
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.edits import LINK, Clash, Files, Version, between, laid_over
from hermes_codex.worktree.git_store import Store
from hermes_codex.worktree.paths import parents

OURS, THEIRS = "checkout", "copy"  # the labels of the two sides
JOINED_SIDES = "one-job", "other-job"  # the same, where two conversations' work is joined
SIDE_ENDINGS = ", ".join(f"~{label}" for label in (OURS, THEIRS, JOINED_SIDES[0])) + f" or ~{JOINED_SIDES[1]}"
_UNMERGED = re.compile(rb"(\d+) (\w+) ([123])\t([^\0]+)\0")
_LABELS = "|".join((OURS, THEIRS, *JOINED_SIDES))
_MARKER = re.compile(rb"^(<{7,}|>{7,}) (%s)\b" % _LABELS.encode(), re.MULTILINE)
_SIDE_FILE = re.compile(rf"~({_LABELS})(_\d+)?$")


@dataclass(frozen=True)
class _Attempt:
    work: Path
    index: Path
    is_clean: bool
    conflicts: dict[str, dict[int, Version]]  # each path's stages: 1 is the base, 2 ours and 3 theirs


def merge_trees(store: Store, base: str, ours: str, theirs: str, *, whole: bool = True) -> str:
    """Return the merged tree. Raises Clash. Trees that are not `whole` cannot show that a folder was renamed."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    attempt = _attempt(store, base, ours, theirs, whole)
    if not attempt.is_clean:  # a folder that was split in two is a conflict of no one path
        raise Clash({_SIDE_FILE.sub("", path) for path in attempt.conflicts} or store.delta(base, theirs))
    return store.write_tree(attempt.index)


def merge_files(store: Store, base: Files, ours: Files, theirs: Files) -> Files:
    """Merge three sets of files, whose contents the store has. Raises Clash."""
    ours_tree = store.tree_of(ours)
    merged = merge_trees(store, store.tree_of(base), ours_tree, store.tree_of(theirs), whole=False)
    return laid_over(ours, store.delta(ours_tree, merged))


def merge_with_markers(
    store: Store, base: str, ours: str, theirs: str, labels: tuple[str, str]
) -> tuple[str, list[str]]:
    """Return the merged tree, and the paths in it that await a decision.

    Text gets markers. Otherwise their version keeps the path, and ours is put beside it under another name.
    """
    if base in (ours, theirs) or ours == theirs:
        return merge_trees(store, base, ours, theirs), []
    attempt = _attempt(store, base, ours, theirs, True, labels)
    store.edit_index(attempt.index, between(dict.fromkeys(attempt.conflicts, Version(0, "")), {}))
    clean = store.write_tree(attempt.index)
    folders = {folder for path in (*store.paths(clean), *attempt.conflicts) for folder in parents(path)}
    scratch, placed = Folder(attempt.work), Files()
    for path, stages in attempt.conflicts.items():
        if stages.keys() >= {2, 3} and path not in folders and _has_markers(scratch, path):
            marked = store.run("hash-object", "-w", "--no-filters", "--", path, work=attempt.work).decode().strip()
            placed[path] = Version(_merged_mode(stages), marked)
            continue
        if 2 in stages:
            placed[path if is_side_file(path) else f"{path}~{labels[0]}"] = stages[2]
        if 3 in stages:
            placed[f"{path}~{labels[1]}" if path in folders else path] = stages[3]
    return store.tree_with(clean, between({}, placed)), sorted(placed)


def is_unresolved(folder: Folder, path: str) -> bool:
    """Return True if a path that `merge_with_markers` named still has markers, or is a version put aside."""
    return bool(folder.status(path)) if is_side_file(path) else _has_markers(folder, path)


def is_side_file(path: str) -> bool:
    return bool(_SIDE_FILE.search(path))


def has_markers(content: bytes) -> bool:
    return bool(_MARKER.search(content))


def _attempt(
    store: Store, base: str, ours: str, theirs: str, whole: bool, labels: tuple[str, str] = (OURS, THEIRS)
) -> _Attempt:
    """Have git merge the trees. `merge-tree --write-tree` would do the same, but only from git 2.38."""
    work, index = store.job.new_folder(), store.job.new_path()
    store.run("read-tree", ours, index=index)
    # Links are written as files, so that nothing can lead out of the scratch folder.
    settings = ["-c", "core.symlinks=false", "-c", f"merge.directoryRenames={'conflict' if whole else 'false'}"]
    names = {f"GITHEAD_{ours}": labels[0], f"GITHEAD_{theirs}": labels[1]}
    command = (*settings, "merge-recursive", base, "--", ours, theirs)
    with store.start(*command, work=work, index=index, variables=names) as merging:
        merging.output(good=(0, 1))
        is_clean = merging.succeeded()
    conflicts: dict[str, dict[int, Version]] = {}
    if not is_clean:
        for mode, digest, stage, path in _UNMERGED.findall(store.run("ls-files", "-z", "-u", index=index)):
            conflicts.setdefault(os.fsdecode(path), {})[int(stage)] = Version(int(mode, 8), digest.decode())
    return _Attempt(work, index, is_clean, conflicts)


def _merged_mode(stages: dict[int, Version]) -> int:
    kept_by_them = 1 in stages and stages[1].mode == stages[3].mode
    return stages[2 if kept_by_them and stages[2].mode != LINK else 3].mode


def _has_markers(folder: Folder, path: str) -> bool:
    found = folder.file_status(path)
    return bool(found and found.st_size <= 3 * limits.MERGED_BYTES and has_markers(b"".join(folder.content(path))))
