"""Works out what a branch lacks of a conversation's changes, in each repository that they touch."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.base.errors import BridgeError, Conflict, InvalidParams, NotFound
from hermes_codex.changes.sorting import Sort
from hermes_codex.copies import keeping, limits, parentage, tasks_in_place
from hermes_codex.copies.as_the_person import AsThePerson
from hermes_codex.copies.bounds import Bounds
from hermes_codex.copies.branch import Branch, branch_for, checked_out_in, move_branch, refuse_unmovable
from hermes_codex.copies.git_at_work import refuse_during_operation
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.hooks import HookRunner, Proposal, judged
from hermes_codex.copies.opening import live_copy
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.copies.own_path import work_without_own_path
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.record import Part, PendingCommit, Target
from hermes_codex.copies.results import MergeConflict, Outcome
from hermes_codex.copies.signing import signed
from hermes_codex.copies.unchecked import caveat_on
from hermes_codex.core.checks import Check
from hermes_codex.core.sentences import say
from hermes_codex.worktree.disk import Folder, remove
from hermes_codex.worktree.edits import Clash, Delta, as_changes, fused, inverse
from hermes_codex.worktree.git_dir import find_repository, is_on
from hermes_codex.worktree.limits import PROBLEMS
from hermes_codex.worktree.paths import naming

UNDER_WAY = "committing"  # a file that shows a starting bridge which records to read
_MESSAGE_CHARACTERS = 100_000


@dataclass(frozen=True)
class CommitRequest:
    """The message and the settings with which a commit is asked for."""

    name: str  # the conversation's
    message: str
    environ: Mapping[str, str]  # for the program that signs it
    hooks: HookRunner | None = None  # None skips them
    with_edits: bool = False  # it may take a file whole, with the uncommitted edits on which the work builds
    hidden: Sequence[Path] = ()  # what no copy may hold
    check: Check | None = None  # the reply's verdict, so that it can say where that does not hold


@dataclass
class _Share:
    """One repository's share of the changes, with paths relative to it."""

    around: Path  # the outermost folder in which the agent worked, or the repository if that holds it
    whole: list[tuple[Delta, bool]] = field(default_factory=list)  # each with whether it is inherited
    since: list[Delta] = field(default_factory=list)  # those that lead from the last commit to the same


def commit(holdings: Holdings, request: CommitRequest, bounds: Bounds) -> Outcome:
    message, private, name = request.message, live_copy(holdings), branch_for(request.name)
    if not message.strip() or "\0" in message or len(message) > _MESSAGE_CHARACTERS:
        raise InvalidParams(say("commit_needs_message", most=f"{_MESSAGE_CHARACTERS:,}"))
    parts, draft, notes = _live_parts(holdings, private, bounds)
    shares, loose, ignored = _shares(holdings, parts)
    notes += [say("ignored_not_committed", paths=naming(ignored))] if ignored else []
    if not shares:
        is_all_ignored = bool(ignored or (private and private.work(saving=False).ignored))
        code = "no_repository" if loose else "only_ignored_to_commit" if is_all_ignored else "no_changes_to_commit"
        why = say(code, paths=naming(loose))
        raise NotFound(why + say("only_recent", days=limits.SAVED_DAYS))
    notes += [say("loose_not_committed", paths=naming(loose))] if loose else []
    root, changed, made, exists = Path(os.path.commonpath(list(shares))), Delta(), [], False
    for top, share in sorted(shares.items()):
        bounds.check(top, top, {path for delta in share.since for path in delta})
        refuse_during_operation(top, ["any file"])
        branch = Branch(_origin(holdings, top, share.around, name), name, holdings.blobs)
        refuse_unmovable(branch.origin, name)
        parent, delta = _plan(holdings, private, branch, share, with_edits=request.with_edits)
        exists = exists or bool(delta or branch.tip)
        if delta:
            own = private if private and private.checkout == top else None
            tree = branch.store.tree_with(parent, delta)
            proposal = Proposal(branch, parent, tree, message.strip() + "\n", own, request.hidden)
            text, more = judged(holdings, proposal, request.hooks) if request.hooks else (proposal.message, [])
            caveat = caveat_on(holdings, branch, tree, request.check, request.hidden)
            commit_id = branch.build(parent, tree, text, _signer(holdings, branch.origin, request, bounds))
            made.append((proposal, Target(str(top), str(share.around), commit_id, branch.tip)))
            changed |= {(top / path).relative_to(root).as_posix(): edit for path, edit in delta.items()}
            notes = [*filter(None, [caveat]), *parentage.notes_on(holdings.record, branch, parent), *notes, *more]
    for proposal, target in made:
        if place := checked_out_in(proposal.branch.origin, name):  # a hook may have taken minutes
            raise Conflict(say("checked_out_meanwhile", branch=name, root=place))
        proposal.branch.hand_over(proposal.parent, target.commit)
    targets = [target for _, target in made]
    commits = tuple((Path(one.top), one.commit) for one in targets)
    outcome = Outcome(
        as_changes(changed), root, "conversation", "", tuple(dict.fromkeys(notes)), name if exists else "", commits
    )
    _move_branches(holdings, PendingCommit(name, targets, parts, holdings.answer_for(outcome), draft))
    return outcome


def has_uncommitted(holdings: Holdings, name: str, bounds: Bounds) -> bool:
    """Return False if it is certain that a commit would add nothing to the conversation's branch."""
    private = live_copy(holdings)
    with contextlib.suppress(BridgeError):
        for top, share in _shares(holdings, _live_parts(holdings, private, bounds)[0])[0].items():
            if fused(share.since):
                origin = _origin(holdings, top, share.around, branch_for(name))
                branch = Branch(origin, branch_for(name), holdings.blobs)
                if _plan(holdings, private, branch, share, with_edits=False)[1]:
                    return True
        return False
    return True


def _signer(
    holdings: Holdings, origin: GitOrigin, request: CommitRequest, bounds: Bounds
) -> Callable[[bytes], bytes] | None:
    person = AsThePerson(origin, request.environ, [*bounds.roots, holdings.storage.work_area.root])
    return functools.partial(signed, person) if is_on(origin.settings, "commit.gpgsign") else None


def settle(holdings: Holdings) -> str:
    """Finish the commit that was under way if every branch has it, or else move them all back. Returns a sentence."""
    if not (pending := holdings.record.pending):
        return ""
    holdings.load_history()
    moved = {target.top: origin for target in pending.targets if (origin := _if_moved(holdings, pending, target))}
    is_done = len(moved) == len(pending.targets)
    for target in (one for one in pending.targets if one.top in moved and not is_done):
        origin = moved[target.top]
        if origin.commit_at(f"refs/heads/{pending.branch}") != target.commit or checked_out_in(origin, pending.branch):
            holdings.record.tips[target.top] = target.commit  # the person has built on it
        else:
            move_branch(origin, pending.branch, target.commit, target.tip)
    _conclude(holdings, is_done=is_done)
    return f"An interrupted commit to {pending.branch} was {'finished' if is_done else 'reversed'}."


def _move_branches(holdings: Holdings, pending: PendingCommit) -> None:
    """Move every repository's branch, or none. The record says so first, in case of a crash."""
    (holdings.home / UNDER_WAY).touch()
    holdings.record.pending = pending
    holdings.save()
    try:
        for target in pending.targets:
            origin = GitOrigin(Path(target.top), holdings.job, Path(target.around))
            move_branch(origin, pending.branch, target.tip, target.commit)
    except PROBLEMS:
        settle(holdings)
        raise
    _conclude(holdings, is_done=True)


def _if_moved(holdings: Holdings, pending: PendingCommit, target: Target) -> GitOrigin | None:
    """Return the target's repository if its branch has the commit."""
    if not find_repository(Path(target.top)):
        return None
    origin = GitOrigin(Path(target.top), holdings.job, Path(target.around))
    return origin if origin.branch_has(pending.branch, target.commit) else None


def _conclude(holdings: Holdings, *, is_done: bool) -> None:
    record, pending = holdings.record, holdings.record.pending
    if pending and is_done:
        record.tips |= {target.top: target.commit for target in pending.targets}
        record.own_commits += [target.commit for target in pending.targets]
        record.nested |= {target.top: target.around for target in pending.targets if target.around != target.top}
        record.committed, record.has_forgotten = pending.parts, False
        if record.copy:
            record.copy.draft = pending.draft
        holdings.announce(pending.answer)
    record.pending = None
    with contextlib.suppress(OSError):  # then the stored record still says what is under way, which is enough
        holdings.save()
        remove(holdings.home / UNDER_WAY)


def _live_parts(
    holdings: Holdings, private: PrivateCopy | None, bounds: Bounds
) -> tuple[list[Part], Part | None, list[str]]:
    """Return the conversation's work that is not undone or discarded, the copy's part of it, and what to say."""
    record, draft = holdings.record, None
    steps, committed = [step for step in record.steps if not step.undone], {part.id for part in record.committed}
    parts = [part for part in record.live_parts() if part.sort is not Sort.GIT_OWN]
    fresh = (step for step in steps if step.task and any(part.id not in committed for part in step.parts))
    notes = [note for step in fresh for note in tasks_in_place.notes_on(step)]
    notes += [say("forgotten_left_out")] if record.has_forgotten else []
    if private:
        keeping.refuse_unresolved(private)
        work, on_own_path = work_without_own_path(holdings, private)
        delta = work.of_sort(Sort.ORDINARY)
        bounds.check(private.checkout, Path(private.copy.workspace), delta)
        private.save_contents(delta)
        parts.append(draft := Part(os.urandom(8).hex(), private.copy.checkout, holdings.put_delta(delta), time.time()))
        notes += [*keeping.notes_on(private, work), *on_own_path]
        notes += [say("ignored_not_committed", paths=naming(work.ignored))] if work.ignored else []
    return parts, draft, notes


def _shares(holdings: Holdings, parts: list[Part]) -> tuple[dict[Path, _Share], set[str], set[str]]:
    """Return the changes by repository, the paths that belong to none, and those that git ignores."""
    live, committed = {part.id for part in parts}, {part.id for part in holdings.record.committed}
    inherited = {part.id for part in holdings.record.inherited}
    shares, loose, ignored, top_of = dict[Path, _Share](), set[str](), set[str](), functools.cache(_top_of)
    for part in [*(one for one in reversed(holdings.record.committed) if one.id not in live), *parts]:
        root, by_top = Path(part.root), dict[Path, Delta]()
        for path, edit in holdings.delta(part.delta).items():
            if part.sort_of(path) is Sort.ORDINARY and (top := top_of((root / path).parent)):
                by_top.setdefault(top, {})[(root / path).relative_to(top).as_posix()] = edit
            elif part.id in live:
                (ignored if part.sort is Sort.IGNORED else loose).add(path)
        for top, delta in by_top.items():
            share = shares.setdefault(top, _Share(top))
            share.around = root if share.around.is_relative_to(root) else share.around
            share.whole += [(delta, part.id in inherited)] if part.id in live else []
            if part.id not in live or part.id not in committed:
                share.since.append(delta if part.id in live else inverse(delta))
    return shares, loose, ignored


def _top_of(folder: Path) -> Path | None:
    """Return the innermost repository around `folder` that is not reached through a link."""
    found = find_repository(folder)
    if found and found[0].resolve() != found[0]:
        return _top_of(found[0].parent)
    return found[0] if found else None


def _origin(holdings: Holdings, top: Path, around: Path, branch: str) -> GitOrigin:
    """Open the repository at `top`. Raises Conflict if its git directory leads outside `around`.

    A sandbox guards only the `.git` at the top of a workspace, so the agent may have redirected one further in.
    """
    origin = GitOrigin(top, holdings.job, around)
    if top != around:
        outer = find_repository(around)
        homes = [around, *([outer[1].resolve()] if outer else [])]
        own = Folder(origin.common)
        written = [path for name in ("objects", "refs", "logs", "lfs", "reftable") for path in _links_in(own, name)]
        storage = (origin.common / origin.settings.get("lfs.storage", "")).resolve()
        if written or not all(any(map(place.is_relative_to, homes)) for place in (origin.common, storage)):
            raise Conflict(say("git_dir_outside", root=top, around=around, branch=branch))
    return origin


def _links_in(folder: Folder, name: str) -> list[str]:
    if not folder.is_real(name):
        return [name] if folder.status(name) else []
    return [path for path, entry in folder.walk(name) if not entry.is_file(follow_symlinks=False)]


def _plan(
    holdings: Holdings, private: PrivateCopy | None, branch: Branch, share: _Share, *, with_edits: bool
) -> tuple[str, Delta]:
    """Return the commit's parent and its changes.

    If the last commit is not in the parent's history, it was either thrown away or squashed, so everything is tried
    first and then only what is new.
    """
    origin, clashes = branch.origin, []
    private = private if private and private.checkout == origin.root else None
    last = holdings.record.tips.get(str(origin.root), "")
    merges = [branch.merge, branch.merge_own_lines, *([branch.merge_whole_files] if with_edits else [])]
    for merge, parent in itertools.product(merges, parentage.candidates(holdings.record, branch)):
        is_continued = origin.has_in_history(parent, last)
        whole = [] if is_continued else [_whole_for(holdings, private, branch, share, parent)]
        for deltas in [*whole, *([share.since] if last else [])]:
            try:
                return parent, branch.changes_on(parent, deltas, merge)
            except Clash as clash:
                clashes.append(clash.paths)
    onto, code = branch.name if branch.tip else "HEAD", "commit_blocked" if with_edits else "commit_entangled"
    raise MergeConflict(say(code, root=origin.root, paths=naming(clashes[-1]), onto=onto), clashes[-1])


def _whole_for(
    holdings: Holdings, private: PrivateCopy | None, branch: Branch, share: _Share, parent: str
) -> list[Delta]:
    """Return all of the share, less the inherited changes to files that have since been committed or put back."""
    paths, settled = {path for delta, is_inherited in share.whole if is_inherited for path in delta}, set[str]()
    if paths and parent:
        checkout = Folder(branch.origin.root)
        files = private.base.files(paths) if private else checkout.entries(paths)
        for path, version in files.items():
            if private:
                holdings.blobs.take(private.vault.contents, [version.digest])
            else:
                holdings.save_from(checkout, path, version)
        settled = branch.same_as_in(parent, paths, files)
    return [
        {path: edit for path, edit in delta.items() if not (is_inherited and path in settled)}
        for delta, is_inherited in share.whole
    ]
