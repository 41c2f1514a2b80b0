"""What is known of one conversation. It is one file, so that each verb takes effect in one step."""

from __future__ import annotations

import heapq
from collections.abc import Container
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.base.errors import StorageError
from hermes_codex.base.files import matching, read_json, write_json
from hermes_codex.changes.sorting import Sort
from hermes_codex.core import records
from hermes_codex.core.changes import Changes
from hermes_codex.core.sentences import say

RECORD = "record.json"
FORMAT = 2


@dataclass
class Part:
    """One delta of the conversation's."""

    id: str
    root: str  # the person's folder to which its paths are relative
    delta: str  # its name among the blobs
    at: float
    sort: Sort = Sort.ORDINARY
    loose: list[str] = field(default_factory=list)  # in format 1, the paths that no repository speaks for
    pieces: list[str] = field(default_factory=list)  # the ids of those that reached the checkout with it

    def sort_of(self, path: str) -> Sort:
        return Sort.LOOSE if path in self.loose else self.sort


@dataclass
class Piece:
    """All of a copy's unkept work, as another conversation took it over. Every copy that holds it knows its id."""

    id: str
    delta: str  # its name among the blobs. It also has the files whose change by an earlier piece was taken back
    holds: list[str] = field(default_factory=list)  # the earlier pieces that are part of it
    is_kept: bool = False  # so this copy's base has it


@dataclass
class Landing:
    """A keep or an undo of pieces, of which their other holders have yet to be told."""

    checkout: str
    pieces: list[str]
    is_kept: bool
    at: float


@dataclass
class UndoStep:
    """A keep, or a task that ran in place: what one undo takes back."""

    root: str
    workspace: str
    at: float
    task: str = ""  # empty for a keep
    parts: list[Part] = field(default_factory=list)  # the agent's work: a task's edits, or what a keep took
    applied: str = ""  # the delta that a keep made of that in the checkout
    has_modes: bool = True  # False where the executable bit means nothing
    problem: str = ""  # why it cannot be undone
    unsaved: list[str] = field(default_factory=list)  # changed files whose contents were not saved
    shared: list[str] = field(default_factory=list)  # files that somebody else changed too while the task ran
    notes: list[str] = field(default_factory=list)
    lost: str = ""  # the delta of the files that were deleted while a task's check ran, which only undo takes back
    undone: str = ""  # the delta that undid it
    undone_at: float = 0.0


@dataclass
class Copy:
    """A private copy."""

    number: int  # names its folder, so that discarding it moves nothing
    checkout: str
    workspace: str
    used: float
    common: str = ""  # names the snapshot of the files that it last had in common with the checkout
    base: str = ""  # in format 1, the git tree of those
    head: str = ""  # the person's commit at that time
    head_ref: str = ""  # and their branch
    has_modes: bool = True
    hidden: list[str] = field(default_factory=list)  # never copied or kept
    included: dict[str, int] = field(default_factory=dict)  # ignored files that were copied, and their times
    left_behind: list[str] = field(default_factory=list)  # some of the others. A folder ends in a slash
    rules_stamp: int = 0  # of the `.worktreeinclude` by which those were chosen
    packages: list[str] = field(default_factory=list)  # folders of links to installed packages
    sample: str = ""  # one unkept file. While it stays so, a task need not look for others before it starts
    set_up: str = ""  # the set-up command that has succeeded in it
    has_conflict: bool = False  # the last keep met one, so the next task gets the checkout's side
    unresolved: list[str] = field(default_factory=list)  # where that left markers
    draft: Part | None = None  # its unkept work, as last committed
    discarded_at: float = 0.0
    promised_days: int = 7  # for which it can be restored then
    is_retired: bool = False  # it made way for another with nothing unkept, so a restore passes it over
    pieces: list[Piece] = field(default_factory=list)  # its own that others took, and theirs. The oldest first
    has_joined: bool = False  # other conversations' work, since it was last kept
    inherited: list[Part] = field(default_factory=list)  # the record's, while it is discarded
    undecided: list[str] = field(default_factory=list)  # conflicts that no marker shows, until the agent is told
    to_tell: list[str] = field(default_factory=list)  # for the agent's next prompt

    def count_pieces(self, ids: Container[str], *, is_kept: bool) -> None:
        self.pieces = [replace(one, is_kept=is_kept) if one.id in ids else one for one in self.pieces]


@dataclass
class Answer:
    """What a verb did, so that a request which comes again can be told so."""

    requests: list[str]
    changes: Changes
    root: str
    of: str
    task: str = ""
    notes: tuple[str, ...] = ()
    branch: str = ""
    commits: dict[str, str] = field(default_factory=dict)


@dataclass
class Target:
    """One repository's part in a commit."""

    top: str
    around: str  # no program is run from here
    commit: str
    tip: str  # where the branch was before


@dataclass
class PendingCommit:
    """A commit whose branches are being moved. Whoever finds it finishes it, or moves them back."""

    branch: str
    targets: list[Target]
    parts: list[Part]
    answer: Answer
    draft: Part | None = None


@dataclass
class History:
    """Steps and commits that are stored apart from the record, so that a task need not read them."""

    steps: list[UndoStep] = field(default_factory=list)
    committed: list[Part] = field(default_factory=list)


@dataclass
class Record:
    """One conversation's copies, and what it has kept, undone and committed."""

    key: str
    v: int = 0
    work: str = ""  # the folder of its copies, relative to the work area
    copy: Copy | None = None
    discarded: list[Copy] = field(default_factory=list)
    earlier: list[str] = field(default_factory=list)  # each names a History, which comes before the next two
    steps: list[UndoStep] = field(default_factory=list)  # the oldest first
    committed: list[Part] = field(default_factory=list)  # what the branch has of this conversation
    tips: dict[str, str] = field(default_factory=dict)  # its last commit in each repository
    pending: PendingCommit | None = None
    has_forgotten: bool = False  # a step expired that was never committed
    transaction: str = ""  # the last one that took effect
    news: list[str] = field(default_factory=list)  # what the agent has yet to be told
    answers: list[Answer] = field(default_factory=list)  # the last few
    requests: list[str] = field(default_factory=list)  # in format 1, the last few that changed something
    inherited: list[Part] = field(
        default_factory=list
    )  # its work that reached the checkout through other conversations
    landing: Landing | None = None
    own_commits: list[str] = field(default_factory=list)  # all that it has made
    nested: dict[str, str] = field(default_factory=dict)  # each repository that lay inside a workspace, with that
    pulls: dict[str, str] = field(default_factory=dict)  # the link to its last pull request in each repository
    pulled: dict[str, str] = field(default_factory=dict)  # the last commit that this is known to have had

    def live_parts(self) -> list[Part]:
        """Return its work that the checkout has, the oldest first. The history must have been loaded."""
        own = (part for step in self.steps if not step.undone for part in step.parts)
        return list(heapq.merge(own, sorted(self.inherited, key=lambda part: part.at), key=lambda part: part.at))

    def last_step(self) -> UndoStep | None:
        return next((step for step in reversed(self.steps) if not step.undone), None)

    def copies(self) -> list[Copy]:
        return [*filter(None, [self.copy]), *self.discarded]


def load_record(home: Path, key: str = "") -> Record:
    """Return the record, or an empty one. A damaged one is an error, since the folder may hold unkept work."""
    try:
        record = records.load(Record, read_json(home / RECORD))
    except (FileNotFoundError, ValueError) as error:
        if isinstance(error, FileNotFoundError) and not matching(home, "[0-9]*/"):
            return Record(key)
        raise StorageError(say("copy_record_damaged", file=home / RECORD, prefix=home.name[:10], folder=home)) from None
    if record.v > FORMAT:
        raise StorageError(say("copy_record_newer", folder=home))
    return record


def save_record(path: Path, record: Record, *, durable: bool = True) -> None:
    write_json(path, records.dump(replace(record, v=FORMAT)), durable=durable)
