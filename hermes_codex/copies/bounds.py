"""Checks that a verb writes only where a run of its caller's could."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.errors import InvalidParams
from hermes_codex.core.sentences import say
from hermes_codex.worktree.paths import naming

_AGENTS_OWN = (".codex", ".agents")  # a sandbox keeps these read-only at the top of each writable folder
# What Windows or macOS passes over in a name: a stream, dots and spaces at the end, and invisible characters.
_IGNORABLE = re.compile(r":.*|[. ]+(?=:|$)|[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_SHORT_NAMES = {"git~1": ".git", "codex~1": ".codex", "agents~1": ".agents"}


@dataclass(frozen=True)
class Bounds:
    """The folders in which a run of the caller's could write. A verb that would write elsewhere is refused whole."""

    roots: Sequence[Path]  # none, under a read-only ceiling
    sandboxed: bool = True  # False lets it write `.codex` and `.agents` too

    def check(self, root: Path, workspace: Path, paths: Collection[str]) -> None:
        """Raise InvalidParams unless each of `paths`, relative to `root`, is within bounds."""
        if outside := self._outside(root, paths):
            roots = ", ".join(str(one.resolve()) for one in self.roots)
            limit = say("may_write_only", roots=roots) if roots else say("is_read_only")
            raise InvalidParams(say("out_of_bounds", paths=naming(outside), root=root, limit=limit))
        if refused := self.settings_among(root, workspace, paths):
            raise InvalidParams(say("settings_barred", paths=naming(refused)))

    def refused_among(self, root: Path, workspace: Path, paths: Collection[str]) -> set[str]:
        """Return those of `paths` for which `check` would raise."""
        return {*self._outside(root, paths), *self.settings_among(root, workspace, paths)}

    def _outside(self, root: Path, paths: Collection[str]) -> list[str]:
        roots = [one.resolve() for one in self.roots]
        if any(map(root.is_relative_to, roots)):
            return []
        return [path for path in paths if not any(map((root / path).is_relative_to, roots))]

    def settings_among(self, root: Path, workspace: Path, paths: Collection[str]) -> list[str]:
        """Return those of `paths` that are git's or Codex's own settings."""
        tops = [*(one.resolve() for one in self.roots), workspace] if self.sandboxed else []
        guarded, above = [(*_plain(top), name) for top in tops for name in _AGENTS_OWN], _plain(root)
        spelled = {path: _plain(Path(path)) for path in paths}
        return [
            path
            for path, parts in spelled.items()
            if ".git" in parts or any((*above, *parts)[: len(top)] == top for top in guarded)
        ]


def _plain(path: Path) -> tuple[str, ...]:
    """Return a path's parts, spelled as the most lenient file system would read them."""
    names = (_IGNORABLE.sub("", name).casefold() for name in path.parts)
    return tuple(_SHORT_NAMES.get(name, name) for name in names)
