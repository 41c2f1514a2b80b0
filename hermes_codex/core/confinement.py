"""The sandbox that a run really had and what it refused, in words for the caller."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass

from hermes_codex.base.text import one_line
from hermes_codex.base.words import spaced
from hermes_codex.core.asking import NEVER
from hermes_codex.core.options import FULL_ACCESS, PACKAGES, READ_ONLY, WORKSPACE_WRITE, Options, Policy
from hermes_codex.core.sentences import say

ROOTS_NAMED = 5
MEND_SANDBOX = say("mend_sandbox")
_FETCHES_PACKAGES = re.compile(
    r"\b(pip3? (install|download|wheel)|(p?npm|yarn|poetry) (i|install|ci|add|update|lock)|npx|uvx?|cargo|go)(?!\S)"
)


@dataclass(frozen=True)
class InForce:
    """The sandbox that a turn had."""

    sandbox: str
    network: bool = False  # the whole of it
    extra_roots: tuple[str, ...] = ()  # writable, besides the workspace, its own home and the temporary folder
    loopback: bool = False  # each command had one of its own
    hosts: tuple[str, ...] = ()  # it could download from these alone

    @property
    def reach(self) -> str:
        """Return how far its network went, in a word."""
        return "on" if self.network else PACKAGES if self.hosts else "loopback" if self.loopback else "off"


class Need(str, enum.Enum):
    """What a blocked action lacked."""

    WRITE = "write"
    GIT = "git"  # to write in `.git`
    NETWORK = "network"
    HOST = "host"  # under /network packages: another host, or an upload
    READ = "read"
    ESCALATION = "escalation"  # the agent asked to leave the sandbox, and did not say what for
    RULE = "rule"  # a rule forbids it: one of the user's, or one built into Codex
    PERMISSION = "permission"  # Claude Code's
    FENCE = "fence"  # Codex's network proxy, without which the bridge lets no command start
    SANDBOX = "sandbox"  # one that starts


@dataclass(frozen=True)
class Blocked:
    """A command or an edit that was refused."""

    what: str
    need: Need
    remedy: str = ""
    host: str = ""  # the one that was refused

    def line(self, more: int = 0) -> str:
        opening = {Need.PERMISSION: "Permission denied", Need.SANDBOX: "Blocked, since the sandbox cannot start"}
        others = f" (and {more:,} more)" if more else ""
        return f"{opening.get(self.need, 'Blocked')}: {one_line(self.what)}{others}. {self.remedy}"


def additions(asked: Options, network: bool, extra_roots: tuple[str, ...]) -> list[str]:
    """Return what a run has that its options do not give it. Folders, if there are any, come first."""
    more = [f"and {len(extra_roots) - ROOTS_NAMED} more"] if len(extra_roots) > ROOTS_NAMED else []
    roots = ", ".join([*(one_line(root, 200) for root in extra_roots[:ROOTS_NAMED]), *more])
    unasked_network = network and asked.network != "on" and asked.sandbox != FULL_ACCESS
    return [*([say("added_roots", roots=roots)] if roots else []), *([say("added_network")] if unasked_network else [])]


def surprises(asked: Options, found: InForce | None) -> list[str]:
    """Return notes on each way in which the sandbox in force was not the one asked for."""
    if found is None:
        return []
    notes = [say("other_sandbox", found=found.sandbox, asked=asked.sandbox)] if found.sandbox != asked.sandbox else []
    if asked.network and found.network != (asked.network == "on"):
        notes.append(say("other_network", found="on" if found.network else "off", asked=asked.network))
    return [spaced(note, say("decided_by_agent")) for note in notes]


@dataclass(frozen=True)
class Leeway:
    """What the sender of a task could do about an action that was blocked."""

    asked: Options
    found: InForce | None
    policy: Policy
    approvals: str  # the operator's mode
    can_commit: bool
    can_ask: bool = True  # False for a command that the bridge runs itself

    def remedy(self, need: Need, what: str = "") -> str:
        """Return the narrowest ways to let the action `what` through, which lacked this."""
        is_read_only = (self.found.sandbox if self.found else self.asked.sandbox) == READ_ONLY
        if need in (Need.WRITE, Need.ESCALATION) and is_read_only and self.asked.sandbox != READ_ONLY:
            return say("made_read_only")
        writing = self._writable() if is_read_only else say("other_folder")
        approval = self._approval() if self.can_ask else ""
        commit = say("commit_instead") if self.can_commit else ""
        lacks_loopback = self.asked.network == "off" and self.asked.sandbox != FULL_ACCESS
        loopback = say("default_has_loopback") if lacks_loopback else ""
        sentences = {
            Need.WRITE: [say("to_allow", how=writing), approval],
            Need.GIT: [say("git_read_only"), commit, approval],
            Need.NETWORK: [say("to_allow", how=self._network(what)), loopback, approval],
            Need.HOST: [say("to_allow", how=say("allow_domain") + self._network()), approval],
            Need.READ: [say("hidden_path")],
            Need.ESCALATION: [say("escalation", network=self._network(what), writing=writing), approval],
            Need.RULE: [say("forbidden")],
            Need.PERMISSION: [say("to_allow", how=writing if is_read_only else say("claude_rule")), approval],
            Need.FENCE: [say("fence_was_down")],
            Need.SANDBOX: [MEND_SANDBOX],
        }
        return spaced(*sentences[need])

    def _writable(self) -> str:
        is_allowed = WORKSPACE_WRITE in self.policy.sandboxes
        return f"/sandbox {WORKSPACE_WRITE}" + ("" if is_allowed else say("raise_sandbox"))

    def _network(self, what: str = "") -> str:
        may_have_packages = self.asked.network != PACKAGES and _FETCHES_PACKAGES.search(what)
        value, flag = (PACKAGES, "allow_packages") if may_have_packages else ("on", "allow_network")
        if value in self.policy.choices("network"):
            return f"/network {value}"
        once_allowed = f"/network {value}" + say(flag)
        return say("network_default", otherwise=once_allowed) if self.asked.network == "off" else once_allowed

    def _approval(self) -> str:
        if self.approvals == NEVER:
            return say("could_ask")
        return say("approvals_are_off" if self.asked.approvals == NEVER else "can_ask")
