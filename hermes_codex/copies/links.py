"""Gives a copy's symbolic links the meaning that they have in the checkout, without making that a change.

A relative link that leads out of the repository would lead nowhere, and an absolute one into it back to the checkout.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from hermes_codex.base.system import host
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.copies.redirecting import retargeted
from hermes_codex.worktree.blobs import Source, read
from hermes_codex.worktree.disk import Folder, remove
from hermes_codex.worktree.edits import LINK, Delta
from hermes_codex.worktree.ignoring import Repository
from hermes_codex.worktree.limits import PROBLEMS
from hermes_codex.worktree.paths import as_feed


def repoint(origin: GitOrigin, root: Path, links: Iterable[str]) -> None:
    """Make these links of the copy at `root` lead where the checkout's do, unless the agent has changed them."""
    checkout, copy, changed = Folder(origin.root), Folder(root), []
    for path in links:
        with contextlib.suppress(*PROBLEMS):  # one of the two is no longer a link
            theirs, own = (os.fsdecode(one.link_target(path)) for one in (checkout, copy))
            wanted = retargeted(theirs, path, origin.root, root)
            if own == theirs != wanted and copy.status(path) and os.path.exists(wanted):
                remove(spare := root.with_name(f"{root.name}.link"))
                os.symlink(wanted, spare)
                host.replace(spare, copy.at(path))
            changed += [path] if wanted != theirs else []
    if changed:
        with contextlib.suppress(*PROBLEMS):  # then the agent's `git status` shows them
            tracked = Repository(root, root, root / ".git").tracked(changed)
            store = origin.new_store().create()
            marking = ("update-index", "-z", "--assume-unchanged", "--stdin")
            store.run(*marking, work=root, index=root / ".git/index", feed=as_feed(tracked))


def repointed_in(delta: Delta, source: Source, checkout: Path, root: Path) -> Delta:
    """Return the edits in a copy's delta that `repoint` made."""
    copy, found = Folder(root), Delta()
    for path, (old, new) in delta.items():
        if old and new and old.mode == new.mode == LINK:
            with contextlib.suppress(*PROBLEMS):
                wanted = retargeted(os.fsdecode(read(source, old.digest)), path, checkout, root)
                if copy.link_target(path) == os.fsencode(wanted.replace(os.sep, "/")):
                    found[path] = delta[path]
    return found
