"""Works out what some pieces of work add to files that may have others of them already.

A piece is all of a copy's unkept work at one moment, and names the earlier pieces that it holds. What two copies have
in common is therefore the base of their merge, as a common ancestor is in git.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.copies.git_merge import JOINED_SIDES, has_markers, is_side_file
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.merging import Merger
from hermes_codex.copies.record import Piece
from hermes_codex.worktree.blobs import read
from hermes_codex.worktree.edits import Files, news, olds
from hermes_codex.worktree.paths import parents


@dataclass(frozen=True)
class Combiner:
    """Merges `pieces`, whose contents are among the conversation's blobs."""

    holdings: Holdings
    checkout: Path
    pieces: Sequence[Piece]
    other_folders: Collection[str]  # those that have files which no merge is given

    def additions(self, lacking: Iterable[str]) -> Iterator[tuple[Files, Files, set[str]]]:
        """Yield the files before and after each addition that these ids need, and the paths that it speaks for."""
        left = set(lacking)
        while wanted := [piece for piece in self.pieces if piece.id in left]:
            held = {other for piece in wanted for other in piece.holds}
            piece = next(one for one in wanted if one.id not in held)
            delta = self.holdings.delta(piece.delta)
            before, _ = self.added_to(olds(delta), set(piece.holds) - left)
            yield before, news(delta), set(delta)
            left -= {piece.id, *piece.holds}

    def added_to(self, files: Files, lacking: Iterable[str], base: Files | None = None) -> tuple[Files, list[str]]:
        """Return `files` with the pieces that they lack, and the paths that await a decision.

        `base` is what the files were made from. It shows which of them have been renamed.
        """
        undecided: list[str] = []
        for before, after, paths in self.additions(lacking):
            rest = {path: one for path, one in (files if base is None else base).items() if path not in paths}
            merger = self.merger(files, rest | after)
            files, marked = merger.merge_with_markers(rest | before, files, rest | after)
            for path in marked:
                if not self._shows_conflict(path, files, marked):  # so that it stays open until somebody acts on it
                    version, path = files.pop(path), f"{path}~{JOINED_SIDES[1]}"
                    files[path] = version
                undecided.append(path)
        return files, undecided

    def merger(self, ours: Files, theirs: Files) -> Merger:
        mine, other = ({*self.other_folders, *(up for path in side for up in parents(path))} for side in (ours, theirs))
        blobs = self.holdings.blobs
        return Merger(blobs, blobs, self.holdings.job, self.checkout, (mine, other), JOINED_SIDES)

    def _shows_conflict(self, path: str, files: Files, marked: list[str]) -> bool:
        if is_side_file(path) or any(other.startswith(f"{path}~") for other in marked):
            return True
        return has_markers(read(self.holdings.blobs, files[path].digest))


def paths_in(holdings: Holdings, pieces: Iterable[Piece]) -> set[str]:
    return {path for piece in pieces for path in holdings.delta(piece.delta)}


def folders_besides(paths: Collection[str], files: Iterable[str]) -> set[str]:
    """Return the folders of those `files` that are not among `paths`."""
    return {folder for path in files if path not in paths for folder in parents(path)}
