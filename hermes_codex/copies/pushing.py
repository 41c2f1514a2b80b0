"""Pushes a conversation's branch with the person's own git, and opens a draft pull request for it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from hermes_codex.base.errors import Conflict, NotFound, SetupError
from hermes_codex.base.redact import MASK, redact
from hermes_codex.base.text import count, one_line
from hermes_codex.base.words import spaced, stacked
from hermes_codex.copies import committing, limits, provenance
from hermes_codex.copies.as_the_person import AsThePerson
from hermes_codex.copies.bounds import Bounds
from hermes_codex.copies.branch import Branch, branch_for
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.copies.pull_requests import PullRequest
from hermes_codex.copies.results import Outcome
from hermes_codex.copies.unchecked import caveat_on
from hermes_codex.core.checks import Check, quoted
from hermes_codex.core.sentences import say
from hermes_codex.worktree.edits import as_changes
from hermes_codex.worktree.git_dir import small_file

_SETTINGS = r"(remote|url|credential|http|ssh|protocol|lfs)\..+|core\.(sshcommand|gitproxy)|branch\..+\.pushremote"
_COMMANDS = (
    r"core\.(sshcommand|gitproxy)|credential\.(.+\.)?helper|remote\..+\.receivepack|lfs\.customtransfer\..+\.path"
)
_VARIABLES = r"(GIT|GH|GCM|SSH)_.+"
_ONLY_THIS_BRANCH = ("--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--no-signed", "--porcelain")
_USER = re.compile(r"(?<=://)[^/\s]+(?=@)")
_NOT_A_PATH = re.compile(r"[^/\\]{2,}:")
_LINK = re.compile(r"https?://[^\s'\"<>]+")


@dataclass(frozen=True)
class PushRequest:
    """What a push needs to know besides the conversation."""

    name: str
    environ: Mapping[str, str]
    answer: str  # for the pull request
    check: Check | None
    warnings: Sequence[str] = ()  # of the work that it was built on
    hidden: Sequence[Path] = ()  # what no commit may hold


def push(holdings: Holdings, request: PushRequest, bounds: Bounds) -> Outcome:
    """Push the branch in each repository to which the conversation has committed. Its notes say what came of that."""
    record, name, notes, cautions, pushed = holdings.record, branch_for(request.name), list[str](), list[str](), []
    is_behind = bool(record.tips) and committing.has_uncommitted(holdings, request.name, bounds)
    check = request.check and replace(request.check, command=redact(request.check.command))  # before it is cut short
    headline = check.headline() if check else say("not_checked")
    for top, last in sorted((Path(top), last) for top, last in record.tips.items()):
        bounds.check(top, top, ["."])
        origin = GitOrigin(top, holdings.job)
        if not origin.branch_has(name, last):  # so one of that name is not this conversation's
            continue
        if provenance.could_be_agents_choice(holdings, origin):
            cautions.append(say("repository_untrusted", root=top))
            continue
        person = AsThePerson(origin, request.environ, [*bounds.roots, holdings.storage.work_area.root])
        remote, branch = _Remote(person, name), Branch(origin, name, holdings.blobs)
        caveat = "" if is_behind else caveat_on(holdings, branch, branch.tip, check, request.hidden)
        others = origin.unpushed(branch.tip, remote.name).difference(record.own_commits)
        try:
            printed = remote.push(branch.tip)
        except Conflict as error:
            raise Conflict(stacked(*notes, str(error))) from None
        notes.append(say("pushed", branch=name, commit=branch.tip[:10], remote=remote.description, root=top))
        notes += [say("pushed_along", commits=count(len(others), "commit"))] if others else []
        # The pull request names no file of the person's.
        verdict = say("pull_unchecked") if is_behind else spaced(headline, say("pull_differs") if caveat else "")
        proposal = PullRequest(person, remote.addresses[0], name, branch.tip, remote.cleaned)
        notes += proposal.publish(holdings, stacked(verdict, *request.warnings), request.answer, printed)
        cautions += filter(None, [caveat])
        pushed.append((top, branch.tip))
    if not pushed:
        raise SetupError(stacked(*cautions)) if cautions else NotFound(say("nothing_to_push", branch=name))
    notes += [say("pushed_behind") if is_behind else headline, *request.warnings, *cautions]
    return Outcome(as_changes({}), pushed[0][0], "conversation", "", tuple(notes), name, tuple(pushed))


class _Remote:
    """The remote to which the person's `git push` would send a new branch."""

    def __init__(self, person: AsThePerson, branch: str) -> None:
        person.check_settings(_SETTINGS, _COMMANDS, _VARIABLES)
        self.person, self.branch, origin = person, branch, person.origin
        names = os.fsdecode(origin.run("remote")).split()
        settings = origin.settings
        chosen = settings.get(f"branch.{branch}.pushremote"), settings.get("remote.pushdefault"), "origin"
        self.name = next((one for one in chosen if one in names), None) or (names[0] if len(names) == 1 else "")
        if not self.name:
            raise SetupError(say("no_remote", root=origin.root))
        self._urls = os.fsdecode(origin.run("remote", "get-url", "--push", "--all", "--", self.name)).splitlines()
        self._target = self.name
        for url in self._urls:
            if url.startswith("file://") or not _NOT_A_PATH.match(url):
                folder = origin.root / os.path.expanduser(unquote(url[7:]) if url.startswith("file://") else url)
                if person.could_be_agents(Path(os.path.normpath(folder))):  # its hooks would run
                    raise SetupError(say("remote_untrusted", remote=self.name))
                if url.startswith("."):  # git is not run in the checkout
                    self._target = str(folder)

    @property
    def addresses(self) -> list[str]:
        """Return its addresses, without a user, a password or a query."""
        return [redact(re.sub(r"(?<=://)[^/\s]+@|\?.*", "", url)) for url in self._urls]

    @property
    def description(self) -> str:
        return one_line(f"{self.name} ({', '.join(self.addresses)})", 500)

    def push(self, commit: str) -> list[str]:
        """Push the branch, and return a note with the link that the remote printed, if any. Raises Conflict."""
        person, origin = self.person, self.person.origin
        has_own_ssh = "core.sshcommand" in origin.settings or person.environ.keys() & {"GIT_SSH", "GIT_SSH_COMMAND"}
        more = origin.without_hooks() | ({} if has_own_ssh else {"GIT_SSH_COMMAND": "ssh -o BatchMode=yes"})
        git = (*origin.options(), "-c", "protocol.ext.allow=never", "-c", f"remote.{self.name}.mirror=false")
        steps = [["push", *_ONLY_THIS_BRANCH, "--", self._target, f"{commit}:refs/heads/{self.branch}"]]
        if b"git lfs" in small_file(origin.common / "hooks/pre-push") and any(origin.common.glob("lfs/objects/*")):
            steps.insert(0, ["lfs", "push", self.name, self.branch])  # which that hook would have done
        for step in steps:
            said = person.run(origin.program, *git, *step, seconds=limits.PUSH_SECONDS, more=more)
            if said.code != 0:
                is_behind = "[rejected]" in said.output
                code = "push_stopped" if said.code is None else "push_rejected" if is_behind else "push_failed"
                heading = say(code, branch=self.branch, remote=self.name)
                raise Conflict("\n".join([heading, *([] if is_behind else quoted(self.cleaned(said.errors)))]))
        printed = "\n".join(line for line in self.cleaned(said.errors).splitlines() if line.startswith("remote:"))
        return [say("remote_link", link=link) for link in _LINK.findall(printed)[:1]]

    def cleaned(self, text: str) -> str:
        """Return a program's words without any secret that an address holds."""
        held = (one for url in self._urls for one in (*_USER.findall(url), *re.findall(r"[?&][^=&]*=([^&]+)", url)))
        secrets = {spelled for one in held for part in one.split(":") for spelled in (part, unquote(part))}
        return redact(_USER.sub(MASK, text), sorted((one for one in secrets if len(one) > 3), key=len, reverse=True))
