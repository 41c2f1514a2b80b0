"""Writes a copy's `.git`, through which the agent sees the person's history and status. Nothing here reads it."""

from __future__ import annotations

import os
import re
from pathlib import Path

from hermes_codex.changes import _git_dir
from hermes_codex.copies._folder import Folder
from hermes_codex.copies._origin import Origin
from hermes_codex.copies._store import Job, Store
from hermes_codex.system import host

_STAGED = re.compile(rb":\d+ 1[02]0\d+ \w+ (\w*[1-9a-f]\w*) \w+\0[^\0]+\0")
_CARRIED = ("user.name", "user.email", "core.sparsecheckout", "core.sparsecheckoutcone")
# The copied files have their sizes and times, so the person's index holds for them and none need be read again.
_BY_SIZE_AND_TIME = {"core.checkstat": "minimal", "core.trustctime": "false", _git_dir.COPY_MARK: "true"}


def write(origin: Origin, root: Path, job: Job) -> str:
    """Returns the person's commit, or "" before their first. It has no remote and no hook."""
    git_dir, head = job.new_path(), origin.commit_at("HEAD")
    branch = origin.run("symbolic-ref", "-q", "HEAD", good=(0, 1))
    kinds = ("refs/heads", "refs/tags", "refs/remotes")
    files = origin.history() | {
        "HEAD": b"ref: " + branch if branch else f"{head}\n".encode(),
        "packed-refs": origin.run("for-each-ref", "--format=%(objectname) %(refname)", *kinds),
        "info/exclude": origin.ignore_rules(),
        "info/attributes": origin.own_attributes(),
        "info/sparse-checkout": _git_dir.small_file(origin.git_dir / "info/sparse-checkout"),
    }
    settings = {name: origin.settings[name] for name in _CARRIED if name in origin.settings}
    config = _git_dir.git_config(
        origin.algorithm, origin.switches, settings | origin.line_endings() | _BY_SIZE_AND_TIME
    )
    _git_dir.write_git_dir(git_dir, config, files)
    _git_dir.copy_indexes(origin.git_dir, git_dir)
    _pin_staged(Store(git_dir, job, origin.untrusted, origin.algorithm), head)
    if os.path.lexists(root / ".git"):
        host.replace(root / ".git", job.new_path())
    host.replace(git_dir, root / ".git")
    return head


def has_own_history(root: Path) -> bool:
    """True if someone has committed, stashed or branched there, as an agent without a sandbox can."""
    return bool(Folder(root).status(".git/logs"))


def _pin_staged(store: Store, head: str) -> None:
    """Keep what is staged and not committed: the person's `git gc` drops it once they stage something else."""
    index = store.git_dir / "index"
    staged = _STAGED.findall(store.run("diff-index", "--cached", "-z", "--raw", head or store.tree_of({}), index=index))
    if staged:
        (store.git_dir / "objects/pack").mkdir(exist_ok=True)
        feed = b"".join(digest + b"\n" for digest in staged)
        with store.start(
            "pack-objects", "-q", "--window=0", str(store.git_dir / "objects/pack/pack"), feed=feed
        ) as pin:
            pin.output(good=(0, 128))  # a partial clone may lack one
