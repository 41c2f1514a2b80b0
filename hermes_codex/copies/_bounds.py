"""Where a verb may write."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.copies._results import naming
from hermes_codex.errors import InvalidParams

_AGENTS_OWN = (".codex", ".agents")  # a sandbox keeps these read-only at the top of each writable folder
# What Windows or macOS passes over in a name: a stream, dots and spaces at the end, and invisible characters.
_IGNORABLE = re.compile(r":.*|[. ]+(?=:|$)|[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_SHORT_NAMES = {"git~1": ".git", "codex~1": ".codex", "agents~1": ".agents"}


@dataclass(frozen=True)
class Bounds:
    """Where a run of the caller's could write. A verb that would write elsewhere is refused whole."""

    roots: Sequence[Path]  # none, under a read-only ceiling
    sandboxed: bool = True  # False lets it write `.codex` and `.agents` too; nothing ever writes under `.git`


def check(bounds: Bounds, root: Path, workspace: Path, paths: Collection[str]) -> None:
    """Raises InvalidParams unless each of `paths`, relative to `root`, is within bounds."""
    roots = [one.resolve() for one in bounds.roots]
    if outside := [path for path in paths if not any(map((root / path).is_relative_to, roots))]:
        limit = f"may write only in {', '.join(map(str, roots))}" if roots else "is read-only"
        raise InvalidParams(
            f"This would write {naming(outside)} in {root}, and this conversation {limit}. "
            "Nothing was changed. Give it a workspace and a sandbox that cover those files, and ask again."
        )
    guarded = [(*_plain(top), name) for top in (*roots, workspace) for name in _AGENTS_OWN if bounds.sandboxed]
    refused = [
        path
        for path in paths
        if ".git" in _plain(Path(path)) or any(_plain(root / path)[: len(top)] == top for top in guarded)
    ]
    if refused:
        raise InvalidParams(
            f"This would write {naming(refused)}, and a sandboxed run may not write git's or Codex's own settings. "
            "Nothing was changed. Move those files by hand, and ask again. `copies` shows where a private copy is."
        )


def _plain(path: Path) -> tuple[str, ...]:
    """Its parts, spelled as the most lenient file system would read them."""
    names = (_IGNORABLE.sub("", name).casefold() for name in path.parts)
    return tuple(_SHORT_NAMES.get(name, name) for name in names)
