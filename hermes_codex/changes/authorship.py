"""Decides whose each version of a file is, from when it was written and what the agent was doing then."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from hermes_codex.changes.activity import RunActivity
from hermes_codex.changes.sightings import Sighting
from hermes_codex.changes.snapshot import Snapshot
from hermes_codex.worktree.edits import LINK, Delta, Edit, Version
from hermes_codex.worktree.paths import folder_of, parents

_IDLE_SECONDS = 1.0  # with less than this unwatched, nobody is thought to have saved a file in it
_EARLY_SECONDS = 1.0  # by which an agent's edit may come before its word of it


@dataclass
class Authorship:
    """What the agent did to each file, and where that is mixed with a person's work."""

    # The agent's edits to a file, oldest first. Between two of them, somebody else wrote to it.
    edits: dict[str, list[Edit]] = field(default_factory=dict)
    unapproved: dict[str, list[Edit]] = field(default_factory=dict)  # the same, without what a person approved
    others: set[str] = field(default_factory=set)  # the files that somebody else wrote to
    mixed: set[str] = field(default_factory=set)  # they wrote last, perhaps over an edit of the agent's that nobody saw
    vanished: set[str] = field(default_factory=set)  # deleted by either, and left so, since git has them
    doubtful: set[str] = field(default_factory=set)  # counted as the agent's, though a person may have had a hand in it
    replaced: dict[str, list[Version]] = field(default_factory=dict)  # versions that undo may not return, oldest first
    in_check: set[str] = field(default_factory=set)  # changed while a check ran, by its doing or by a person's
    lost: Delta = field(default_factory=dict)  # deleted then: from the person's last version to what the run left


def decide(
    before: Snapshot,
    sightings: Mapping[str, Sequence[Sighting]],
    activity: RunActivity,
    patched: Collection[str],
    git_has: Callable[[str], bool],
    by_git: Collection[str],
) -> Authorship:
    """Sort the sightings by author.

    `patched` are the files that the agent edited with its own tool. `git_has` says whether git could restore a file.
    `by_git` are the files that a person's git command removed during a check.
    """
    judge, result = _Judge(sightings, activity, patched, git_has), Authorship()
    kept = ((path, _without_stand_ins(path, before.entry(path), own, judge)) for path, own in sightings.items())
    sightings = {path: versions for path, versions in kept if versions}
    verdicts = {path: [judge.is_agents(path, one) for one in versions] for path, versions in sightings.items()}
    firsts = (versions[0] for path, versions in sightings.items() if verdicts[path][0])
    arrived = {(one.entry.digest, one.since) for one in firsts if one.entry and one.entry.size}
    for path, versions in sightings.items():
        is_agents, last, first = verdicts[path], versions[-1], before.entry(path)
        if first and len(versions) == 1 and not last.entry and (first.digest, last.since) in arrived:
            is_agents[0] = True  # the other end of the agent's rename
        is_early_patch = path in patched and activity.active.meets(last.latest, last.latest + _EARLY_SECONDS)
        if is_early_patch and not (any(is_agents) or last.is_checks):
            is_agents[-1] = True
        if edits := _edits_in(first, versions, _unapproved(versions, is_agents, activity)):
            result.unapproved[path] = edits
        if not all(is_agents):
            _note_others(result, path, first, versions, is_agents)
        if not first and versions[0].is_checks:
            # The agent's own run of the tests may write such a file again. It is the agent's only if that was meant.
            is_meant = any(is_agents) and (path in patched or activity.names(path))
            is_agents = [is_meant and (own or one.is_checks) for own, one in zip(is_agents, versions, strict=True)]
            result.doubtful.update([path] if is_meant else [])
        is_own = is_agents if path in by_git else _with_mended(first, versions, is_agents)
        if edits := _edits_in(first, versions, is_own):
            result.edits[path] = edits
        if not all(is_agents):
            result.others.add(path)
        if not any(is_agents) and judge.may_hide_the_agents(path, versions[0]):
            (result.mixed if last.entry or not first else result.vanished).add(path)
        if first and path in result.mixed:
            result.replaced[path] = [first, *result.replaced.get(path, [])]
        if any(own and judge.is_doubtful(path, one) for own, one in zip(is_agents, versions, strict=True)):
            result.doubtful.add(path)
    result.lost = {path: edit for path, edit in result.lost.items() if path not in by_git}
    return result


def _without_stand_ins(path: str, entry: Version | None, versions: Sequence[Sighting], judge: _Judge) -> list[Sighting]:
    """Return the versions without each empty file that the run made and that went again, as a sandbox's mount does."""
    kept: list[Sighting] = []
    for version in versions:
        made, earlier = kept[-1] if kept else None, kept[-2].entry if len(kept) > 1 else entry
        was_empty = made and made.entry and not (made.entry.size or made.entry.mode == LINK)
        if made and was_empty and not (earlier or version.entry) and (made.is_checks or judge.is_agents(path, made)):
            kept.pop()
        else:
            kept.append(version)
    return kept


def _with_mended(entry: Version | None, versions: Sequence[Sighting], is_agents: Sequence[bool]) -> list[bool]:
    """Return `is_agents`, with a check's versions as the agent's if it then put the file back, or made it anew."""
    result, damaged_at, intact = list(is_agents), 0, None
    is_temporary = not (entry or versions[-1].entry)  # then what a check made is nothing to put back
    for number, (version, own) in enumerate(zip(versions, is_agents, strict=True)):
        if version.is_checks and not intact and not (is_temporary and number and versions[number - 1].is_checks):
            damaged_at, intact = number, entry
        elif intact and own and (version.entry == intact or not entry):
            result[damaged_at:number], intact = [True] * (number - damaged_at), None
        elif not (version.is_checks or own):
            intact = None
        entry = version.entry
    return result


def _note_others(
    result: Authorship, path: str, first: Version | None, versions: Sequence[Sighting], is_agents: Sequence[bool]
) -> None:
    """Note what went from a file that the agent did not write alone."""
    if any(one.is_checks for one in versions):
        result.in_check.add(path)
    if gone := _replaced(first, versions, is_agents):
        result.replaced[path] = gone
    if lost := _lost(first, versions, is_agents):
        result.lost[path] = lost


def _replaced(entry: Version | None, versions: Sequence[Sighting], is_agents: Sequence[bool]) -> list[Version]:
    """Return the versions that went during a check, and those of other authors that the agent wrote over."""
    gone, was_own, first = [], False, entry
    for version, own in zip(versions, is_agents, strict=True):
        stays = entry == versions[-1].entry and (was_own or entry == first or not is_agents[-1])  # also after an undo
        if entry and not stays and (version.is_checks or (own and not was_own)):
            gone.append(entry)
        entry, was_own = version.entry, own
    return gone


def _lost(persons: Version | None, versions: Sequence[Sighting], is_agents: Sequence[bool]) -> Edit | None:
    """Return the edit from the person's version to the last, if a check deleted it and at most the agent followed."""
    was_deleted = False
    for version, own in zip(versions, is_agents, strict=True):
        if version.is_checks:
            was_deleted = not version.entry
        elif not own:
            persons, was_deleted = version.entry, False
    return Edit(persons, versions[-1].entry) if persons and was_deleted and persons != versions[-1].entry else None


def _unapproved(versions: Sequence[Sighting], is_agents: Sequence[bool], activity: RunActivity) -> list[bool]:
    """Return for each version whether it is the run's, and no person approved it. A check runs the agent's code."""
    pairs = zip(versions, is_agents, strict=True)
    return [one.is_checks or (own and not activity.let_out.meets(one.earliest, one.latest)) for one, own in pairs]


def _edits_in(entry: Version | None, versions: Sequence[Sighting], is_own: Sequence[bool]) -> list[Edit]:
    """Return one edit for each unbroken series of own versions."""
    edits, was_own = list[Edit](), False
    for version, own in zip(versions, is_own, strict=True):
        if own:
            edits.append(Edit(edits.pop().old if was_own else entry, version.entry))
        entry, was_own = version.entry, own
    return [edit for edit in edits if edit.old != edit.new]


class _Judge:
    def __init__(
        self,
        sightings: Mapping[str, Sequence[Sighting]],
        activity: RunActivity,
        patched: Collection[str],
        git_has: Callable[[str], bool],
    ) -> None:
        self._activity, self._patched, self._git_has = activity, patched, git_has
        self._saves = {one.latest for versions in sightings.values() for one in versions if one.folder is None}
        # For each folder and look, the names in that folder to which its last change may be due.
        self._causes: dict[tuple[str, float], set[str]] = {}
        for path, versions in sightings.items():
            for one in versions:
                if one.folder is not None or not activity.active.meets(one.earliest, one.latest):
                    folder = folder_of(path) if one.folder is None else one.folder
                    self._causes.setdefault((folder, one.since), set()).add(_step_from(folder, path))

    def is_agents(self, path: str, version: Sighting) -> bool:
        active = self._activity.active
        if version.is_checks or not active.meets(version.earliest, version.latest):
            return False
        if version.folder is None or active.meets(version.latest, version.latest) or self._is_named(path):
            return True
        # Its folder last changed while the agent was idle. That settles it only if nothing else can have changed the
        # folder, and if a mistake would not lose the only copy of a deleted file.
        is_explained = version.latest in self._saves or len(self._causes[version.folder, version.since]) > 1
        return is_explained or not (version.entry or self._git_has(path))

    def is_doubtful(self, path: str, version: Sighting) -> bool:
        activity = self._activity
        if activity.is_alone:
            return False
        if activity.active.seconds_outside(version.since, version.latest) > _IDLE_SECONDS:
            return True
        # To name a folder explains only the files that came or went with it.
        above = [] if version.folder is None else [one for one in parents(path) if len(one) >= len(version.folder)]
        paths = [path, *filter(None, above if version.entry else above[1:])]
        return not activity.explains(paths, (version.earliest, version.latest), is_patched=path in self._patched)

    def may_hide_the_agents(self, path: str, version: Sighting) -> bool:
        # A folder's time may also come from a file that nobody saw, such as an editor's temporary one.
        is_suspect = path in self._patched or self._activity.names(path) or version.folder is not None
        return is_suspect and not version.is_checks and self._activity.active.meets(version.since, version.latest)

    def _is_named(self, path: str) -> bool:
        return path in self._patched or any(map(self._activity.names, filter(None, (path, *parents(path)))))


def _step_from(folder: str, path: str) -> str:
    return path.removeprefix(f"{folder}/" if folder else "").partition("/")[0]
