"""Merges two sides' changes. Git is given only the files that both touched, and those that may be renames of them."""

from __future__ import annotations

import itertools
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.copies import limits
from hermes_codex.copies.git_merge import OURS, THEIRS, is_side_file, merge_trees, merge_with_markers
from hermes_codex.worktree.blobs import Blobs, Source, read
from hermes_codex.worktree.disk import blob_digest
from hermes_codex.worktree.edits import PLAIN, Clash, Delta, Files, Version, between, digests, laid_over, overlapping
from hermes_codex.worktree.git_pack import write_trees
from hermes_codex.worktree.git_store import Job, Store
from hermes_codex.worktree.limits import Unmeasurable
from hermes_codex.worktree.paths import is_under, join, parents

_WITNESS = ".hermes-codex-witness"  # stands for the files of a folder that git is not given


@dataclass(frozen=True)
class Merger:
    """Merges sets of files whose contents are in `source`. New contents go to `blobs`.

    Given the folders that have files on our side and on theirs, it also notices that a folder was renamed.
    """

    source: Source
    blobs: Blobs
    job: Job
    untrusted: Path
    folders: tuple[Container[str], Container[str]] | None = None
    labels: tuple[str, str] = (OURS, THEIRS)

    def merge(self, base: Files, ours: Files, theirs: Files) -> Files:
        """Return the merged files. Raises Clash."""
        return self._merge(base, ours, theirs, with_markers=False)[0]

    def merge_with_markers(self, base: Files, ours: Files, theirs: Files) -> tuple[Files, list[str]]:
        """Return the merged files, and the paths among them that await a decision."""
        return self._merge(base, ours, theirs, with_markers=True)

    def _merge(self, base: Files, ours: Files, theirs: Files, *, with_markers: bool) -> tuple[Files, list[str]]:
        mine, other = between(base, ours), between(base, theirs)
        plain = laid_over(ours, other)
        if not (contested := self._contested(mine, other, plain)):
            return plain, []
        sides = [{path: side[path] for path in contested & side.keys()} for side in (base, ours, theirs)]
        known = {entry.digest: entry for side in sides for entry in side.values()}
        stand_ins = {blob_digest(41, [b"\0" + one.encode()]): one for one in known if self._is_opaque(one)}
        try:
            store, witnesses = Store(self.job.new_path(), self.job, self.untrusted).create(), self._witnesses(sides[0])
        except Unmeasurable:  # there is no git
            raise Clash(contested) from None
        trees = write_trees(store.git_dir / "objects", [side | witnesses for side in sides], self._content)
        if with_markers:
            tree, marked = merge_with_markers(store, trees[0], trees[1], trees[2], self.labels)
        else:
            tree, marked = merge_trees(store, trees[0], trees[1], trees[2], whole=bool(self.folders)), []
        result = {path: one for path, one in store.files(tree).items() if path not in witnesses}
        result = {path: replace(one, digest=stand_ins.get(one.digest, one.digest)) for path, one in result.items()}
        store.give(self.blobs, digests(result) - known.keys())
        merged = {path: entry for path, entry in plain.items() if path not in contested}
        for path in [one for one in marked if one in merged and is_side_file(one)]:  # an earlier merge put it aside
            marked.append(free := next(name for n in itertools.count(2) if (name := f"{path}_{n}") not in merged))
            merged[free] = merged[path]
        for path, one in result.items():
            model = theirs.get(path) or ours.get(path) or known.get(one.digest, one)
            size = known[one.digest].size if one.digest in known else self.blobs.size_of(one.digest) or 0
            merged[path] = replace(one, permissions=model.permissions if model.mode == one.mode else 0, size=size)
        return merged, marked

    def _contested(self, mine: Delta, other: Delta, plain: Files) -> set[str]:
        contested = {path for path in mine.keys() & other.keys() if mine[path].new != other[path].new}
        if both := overlapping(plain):
            contested |= {path for path in plain if is_under(path, both)}
        followers = {*self._followers(mine, other, 0), *self._followers(other, mine, 1)}
        if followers or both:  # any file that came or went may be one end of a rename
            contested |= followers | {path for side in (mine, other) for path, edit in side.items() if None in edit}
        # Where both sides added the same file, git takes that for the end of a rename, and drops an edit to its source.
        return contested - {
            path for path in contested if not is_under(path, both) and _is_added_alike(path, mine, other)
        }

    def _followers(self, side: Delta, other: Delta, number: int) -> Iterable[str]:
        """Yield the other side's changes that a rename on this side would take along."""
        deleted = {path for path, edit in side.items() if not edit.new}
        yield from (path for path in deleted & other.keys() if other[path].new or side != other)
        if self.folders:
            gone = {one for path in deleted for one in parents(path) if one and one not in self.folders[number]}
            yield from (path for path, edit in other.items() if not edit.old and is_under(path, gone))

    def _witnesses(self, base: Files) -> Files:
        folders = {folder for path in base for folder in parents(path)} if self.folders else ()
        staying = (one for one in folders if all(one in side for side in self.folders or ()))
        return {join(folder, _WITNESS): Version(PLAIN, "0" * 40) for folder in staying}

    def _is_opaque(self, digest: str) -> bool:
        size = self.source.size_of(digest)
        return size is None or size > limits.MERGED_BYTES

    def _content(self, digest: str) -> bytes:
        """Return a content, or for one that cannot be merged a few bytes that git takes for a binary file."""
        return b"\0" + digest.encode() if self._is_opaque(digest) else read(self.source, digest)


def _is_added_alike(path: str, mine: Delta, other: Delta) -> bool:
    return path in mine and not mine[path].old and mine[path] == other.get(path)
