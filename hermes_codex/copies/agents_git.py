"""Writes a copy's `.git`, through which the agent sees the person's history and status. No verb depends on it."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

from hermes_codex.base.system import host
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.worktree import git_dir
from hermes_codex.worktree.disk import Folder, remove
from hermes_codex.worktree.git_store import Store

_STAGED = re.compile(rb":\d+ 1[02]0\d+ \w+ (\w*[1-9a-f]\w*) \w+\0[^\0]+\0")
_OBJECT_FOLDER, _OBJECT = re.compile(r"[0-9a-f]{2}|pack"), re.compile(r"[0-9a-f]{38,}|pack-[0-9a-f]+\.(pack|idx)")
_CARRIED = ("user.name", "user.email", "core.sparsecheckout", "core.sparsecheckoutcone")
# The copied files have their sizes and times, so the person's index holds for them and none need be read again.
_BY_SIZE_AND_TIME = {"core.checkstat": "minimal", "core.trustctime": "false"}


def write(origin: GitOrigin, root: Path) -> tuple[str, str]:
    """Write a copy's `.git` afresh, with no remote and no hook. Returns the person's commit and branch, or blanks."""
    new, old, head = root.with_name(".git-new"), root.with_name(".git-old"), origin.commit_at("HEAD")
    branch = origin.head_ref()
    kinds = ("refs/heads", "refs/tags", "refs/remotes")
    files = origin.history() | {
        "HEAD": os.fsencode(f"ref: {branch}\n" if branch else f"{head}\n"),
        "packed-refs": origin.run("for-each-ref", "--format=%(objectname) %(refname)", *kinds),
        "info/exclude": origin.ignore_rules(),
        "info/attributes": origin.own_attributes(),
        "info/sparse-checkout": git_dir.small_file(origin.git_dir / "info/sparse-checkout"),
    }
    settings = {name: origin.settings[name] for name in _CARRIED if name in origin.settings}
    config = git_dir.git_config(origin.algorithm, origin.switches, settings | origin.line_endings() | _BY_SIZE_AND_TIME)
    remove(new), remove(old)
    new.mkdir()
    if Folder(root).is_real(".git/objects"):  # most of its links are still good
        host.replace(root / ".git/objects", new / "objects")
        remove(new / "objects/info")
    git_dir.write_git_dir(new, config, files)
    git_dir.copy_indexes(origin.git_dir, new)
    if not _link_objects(Folder(origin.common / "objects"), Folder(new / "objects")):
        _pin_staged(Store(new, origin.job, origin.untrusted, origin.algorithm), head)
    if os.path.lexists(root / ".git"):
        host.replace(root / ".git", old)
    host.replace(new, root / ".git")
    remove(old)
    return head, branch


def is_whole(origin: GitOrigin, root: Path, head: str) -> bool:
    """Return False if a copy's `.git` is missing, or only borrowed a commit that the person has pruned since."""
    if not all(map(Folder(root).file_status, (".git/HEAD", ".git/objects/info/alternates"))):
        return False
    store = origin.new_store().create()
    with store.start("cat-file", "-e", head, variables={"GIT_OBJECT_DIRECTORY": str(root / ".git/objects")}) as asking:
        asking.output(good=(0, 1, 128, 129))
        return asking.succeeded() or not head


def _link_objects(theirs: Folder, ours: Folder) -> bool:
    """Give the copy hard links to the person's objects, so that their prune cannot take its history away.

    Returns False where the disk cannot. The copy then borrows them.
    """
    # Packs come last, because git writes one before it removes the loose objects that are in it.
    for folder in sorted(filter(_OBJECT_FOLDER.fullmatch, {*os.listdir(theirs.root), *os.listdir(ours.root)})):
        wanted, present = _objects_in(theirs, folder), _objects_in(ours, folder)
        ours.make(folder)
        for name in sorted(wanted - present, reverse=True):
            try:
                os.link(theirs.at(f"{folder}/{name}"), ours.at(f"{folder}/{name}"))
            except FileNotFoundError:
                continue
            except OSError:
                return False
        for name in present - wanted:
            remove(ours.at(f"{folder}/{name}"))
    return True


def _objects_in(objects: Folder, folder: str) -> set[str]:
    with contextlib.suppress(FileNotFoundError):
        return set(filter(_OBJECT.fullmatch, os.listdir(objects.at(folder)))) if objects.is_real(folder) else set()
    return set()


def _pin_staged(store: Store, head: str) -> None:
    """Keep what is staged and not committed: the person's `git gc` drops it once they stage something else."""
    index = store.git_dir / "index"
    staged = _STAGED.findall(store.run("diff-index", "--cached", "-z", "--raw", head or store.tree_of({}), index=index))
    if staged:
        (store.git_dir / "objects/pack").mkdir(exist_ok=True)
        feed, pack = b"".join(digest + b"\n" for digest in staged), store.git_dir / "objects/pack/pack"
        with store.start("pack-objects", "-q", "--window=0", str(pack), feed=feed) as pin:
            pin.output(good=(0, 128))  # a partial clone may lack one
