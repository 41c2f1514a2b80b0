"""What the bridge needs from an agent."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from hermes_codex.access.credentials import Credentials
from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.files import Json
from hermes_codex.core.asking import NEVER, Decision
from hermes_codex.core.confinement import Blocked, InForce
from hermes_codex.core.events import Event
from hermes_codex.core.option_table import EFFORTS
from hermes_codex.core.options import FULL_ACCESS, PACKAGES, READ_ONLY, Options
from hermes_codex.core.receipt import Command
from hermes_codex.core.remarks import Remark
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Image
from hermes_codex.core.waiting import Failure
from hermes_codex.executors.login_shell import LoginShell
from hermes_codex.executors.own_home import OwnHome

_LONGEST_COMPLAINT = 16_000
STARTED = "hermes-codex-bridge:started"  # a lone command's first line on standard error, once its sandbox is up


@dataclass(frozen=True)
class Whereabouts:
    """Where an agent's program comes from, and where it may be besides PATH."""

    package: str  # on npm
    native: tuple[str, ...] = ()  # where npm keeps the native program, seen from its shim's node_modules
    app_copy: str = ""  # the Windows app's own copy under LOCALAPPDATA, which moves at each update
    sealed_folder: str = ""  # a copy in a folder of this name starts only from inside its app


@dataclass(frozen=True)
class InCopy:
    """What a turn in a private copy needs to know. Its options name the copy's workspace."""

    root: Path  # the top of the copy
    checkout: Path  # the top of the person's working tree
    workspace: Path  # the person's, for which their settings were written


@dataclass(frozen=True)
class Turn:
    options: Options
    folder: Path  # private to this attempt
    session_id: str = ""
    images: tuple[Image, ...] = ()
    allow_callback: bool = False
    program: Path | None = None  # for asking the agent about its own settings
    environ: Mapping[str, str] = field(default_factory=dict)
    hidden: tuple[Path, ...] = ()  # the bridge's files and other callers' folders, which the run must never read
    credentials: Credentials = field(default_factory=Credentials)  # the person's, which their own grants can give back
    read_only: tuple[Path, ...] = ()  # what it must not change, even inside a folder where it may write
    shown: Path | None = None  # a folder for files that its commands need; it goes when the task ends
    logins: Path | None = None  # the same for files with a mirror's log-in; with no network, its parent is hidden
    allow_connectors: bool = False
    may_be_unconfined: bool = False  # the operator lets this agent run where nothing can be hidden from it
    patience: float = 60.0  # for the agent to report its settings
    image_files: tuple[Path, ...] = ()
    fork_of: str = ""  # the thread from a copy of which a new one starts
    in_copy: InCopy | None = None
    is_review: bool = False  # the prompt is what to review, for an agent that has a way of its own
    approvals: str = NEVER  # any other mode needs a two-way run
    for_guest: bool = False
    shell: LoginShell = field(default_factory=LoginShell)  # the person's, if the run has a sandbox
    home: OwnHome | None = None  # the conversation's own, if the run may write but not in the person's
    package_hosts: tuple[str, ...] = ()  # all that /network packages reaches; one may open with "*."


@dataclass(frozen=True)
class Grants:
    """What a turn's commands may do, by its options and the agent's own settings."""

    folders: tuple[Path, ...]  # where they may write, besides the next
    temporary: tuple[Path, ...]
    has_network: bool = False
    reads_all: bool = False  # its own settings hide nothing, so `may_read` need not be asked


@dataclass(frozen=True)
class Invocation:
    arguments: list[str]  # the prompt is never among them
    files: Mapping[Path, bytes] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # for the caller, on what could not be done as asked
    variables: Mapping[str, str] = field(default_factory=dict)  # added to its environment
    channel: Json = field(default_factory=dict)  # for a two-way run: the `name` of a module in `channels`, and its plan
    for_agent: tuple[str, ...] = ()  # sentences for its prompt, on what its sandbox gives it
    program: Path | None = None  # the one that takes the arguments, if that is not the agent's


@dataclass
class Hindsight:
    """What is known of a turn besides its timeline, from the agent's output or from its own record."""

    in_force: InForce | None = None
    blocked: list[Blocked] = field(default_factory=list)
    tokens: dict[str, int] = field(default_factory=dict)  # this turn's alone
    error_code: str = ""
    http_status: int = 0
    resets_at: float = 0.0  # when a limit that is used up starts afresh
    model: str = ""
    remarks: list[Remark] = field(default_factory=list)
    busy: list[tuple[float, float]] = field(default_factory=list)  # from when to when a command or an edit ran
    barred: list[str] = field(default_factory=list)  # folders in the workspace that its sandbox kept read-only


@dataclass(frozen=True)
class Traces:
    """Where an attempt left traces besides its output."""

    errors: Path  # its standard error
    transcript_from: int = 0  # the size that the agent's own record of the thread had before it
    since: float = 0.0  # when it began, if that size could not be known


@dataclass
class Report:
    """What an agent's output has said so far."""

    began: bool = False  # from here on it may have acted on the prompt
    ended: bool = False
    succeeded: bool = False
    session_id: str = ""
    answer: str = ""
    error: str = ""
    tokens: dict[str, int] = field(default_factory=dict)
    context_tokens: int = 0
    commands: dict[str, Command] = field(default_factory=dict)
    patched: set[str] = field(default_factory=set)
    denied: list[str] = field(default_factory=list)
    open_calls: dict[str, str] = field(default_factory=dict)  # tool names, by item
    hindsight: Hindsight = field(default_factory=Hindsight)
    is_offline: bool = False  # its last word was that it cannot reach its model
    notes: list[str] = field(default_factory=list)  # for the caller
    has_subagents: bool = False  # they may write their records after its final event

    @property
    def waits_on_hermes(self) -> bool:
        return any(name.endswith("call_hermes") for name in list(self.open_calls.values()))


@dataclass(frozen=True)
class SessionFacts:
    """The size of a thread, from the agent's own records. All zero where it keeps none that we read."""

    tokens: dict[str, int] = field(default_factory=dict)  # the total that its reports count on from
    context_tokens: int = 0
    transcript_bytes: int = 0


class Executor(Protocol):
    """Runs one agent. Its module also defines `WHEREABOUTS`, and `executor(settings)` to make it.

    A subclass needs only `invocation` and `read`.
    """

    takes_images: bool = False
    takes_supplies: bool = False  # it uses a turn's `shell`, `home` and `package_hosts`, which are otherwise left blank
    compaction_prompt: str = ""  # blank if the way to shed context is a new thread

    def invocation(self, turn: Turn) -> Invocation:
        """Return the command line of a turn, whose prompt comes on standard input."""

    def read(self, line: Json, report: Report) -> list[Event]:
        """Note one line of output in `report`, and return what it adds to the timeline."""

    def check(self, options: Options) -> None:
        """Raise InvalidParams if the options hold a limit that this agent cannot keep."""
        if options.sandbox == READ_ONLY or options.network in ("off", PACKAGES):
            raise InvalidParams(say("limit_not_kept", agent=options.agent))

    def command_invocation(self, turn: Turn, command: str) -> Invocation:
        """Return how to run one shell command in the turn's sandbox, with no model. Raises if that cannot be done.

        `lone_command.refusal` tells whether its exit code is the command's verdict. To end it, signal its whole
        process group. Afterwards, call `tidy`.
        """
        raise InvalidParams(say("no_lone_command", agent=turn.options.agent))

    def grants(self, turn: Turn) -> Grants:
        return Grants((Path(turn.options.workspace),), (Path(os.path.realpath(tempfile.gettempdir())),))

    def confines(self, options: Options) -> bool:
        """Return True if the system keeps the commands of such a task from writing outside its workplace."""
        return options.sandbox != FULL_ACCESS

    def may_read(self, turn: Turn, path: Path) -> bool:
        """Return False if the user's settings for this agent keep its runs from reading that file."""
        return True

    def efforts(self, turn: Turn) -> Sequence[str]:
        """Return the efforts that the turn's model takes."""
        return EFFORTS

    def look_back(self, report: Report, traces: Traces) -> None:
        """Complete a report from what the agent recorded besides its output."""
        return

    def tidy(self, attempt: Path) -> None:
        """Remove what the agent itself left in the workspace, once the attempt with that folder has ended."""
        return

    def complaints(self, errors: Path) -> Iterator[str]:
        """Yield the lines of an attempt's standard error that are the agent's own words."""
        with contextlib.suppress(FileNotFoundError), errors.open(encoding="utf-8", errors="replace") as file:
            yield from iter(lambda: file.readline(_LONGEST_COMPLAINT), "")

    def is_about(self, decision: Decision, blocked: Blocked) -> bool:
        """Return True if the decision was on the very action that had been blocked."""
        return False

    def has_stored(self, session_id: str, transcript_from: int, words: str) -> bool:
        """Return True if the agent's own record of a thread, past that size, holds these words of a prompt."""
        return False

    def diagnose(self, report: Report, stderr: str) -> Failure | None:
        """Return why it failed, if the agent said."""
        advice = "Ask on the same context to go on."
        return Failure("agent_error", f"{report.error}\n{advice}") if report.error else None

    def session_facts(self, session_id: str) -> SessionFacts:
        return SessionFacts()
