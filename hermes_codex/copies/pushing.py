"""Pushes a conversation's branch with the person's own git, and opens a draft pull request for it."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from hermes_codex.base.errors import Conflict, NotFound, SetupError
from hermes_codex.base.redact import MASK, redact
from hermes_codex.base.text import one_line
from hermes_codex.base.words import stacked
from hermes_codex.copies import committing, limits
from hermes_codex.copies.as_the_person import AsThePerson, Said
from hermes_codex.copies.bounds import Bounds
from hermes_codex.copies.branch import branch_for
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.copies.results import Outcome
from hermes_codex.core.checks import quoted
from hermes_codex.core.sentences import say
from hermes_codex.worktree.edits import as_changes
from hermes_codex.worktree.git_dir import small_file

_SETTINGS = r"(remote|url|credential|http|ssh|protocol|lfs)\..+|core\.(sshcommand|gitproxy)|branch\..+\.pushremote"
_COMMANDS = (
    r"core\.(sshcommand|gitproxy)|credential\.(.+\.)?helper|remote\..+\.receivepack|lfs\.customtransfer\..+\.path"
)
_ONLY_THIS_BRANCH = ("--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--no-signed", "--porcelain")
_USER = re.compile(r"(?<=://)[^/\s]+(?=@)")
_NOT_A_PATH = re.compile(r"[^/\\]{2,}:")
_LINK = re.compile(r"https?://[^\s'\"<>]+")


@dataclass(frozen=True)
class PushRequest:
    """What a push needs to know besides the conversation."""

    name: str
    environ: Mapping[str, str]
    answer: str  # for the pull request, like the next
    verdict: str


def push(holdings: Holdings, request: PushRequest, bounds: Bounds) -> Outcome:
    """Push the branch in each repository to which the conversation has committed. Its notes say what came of that."""
    record, branch, notes, pushed = holdings.record, branch_for(request.name), list[str](), []
    is_behind = bool(record.tips) and committing.has_uncommitted(holdings, request.name, bounds)
    for top, last in sorted((Path(top), last) for top, last in record.tips.items()):
        bounds.check(top, top, ["."])
        origin = GitOrigin(top, holdings.job)
        if not origin.branch_has(branch, last):  # so one of that name is not this conversation's
            continue
        person = AsThePerson(origin, request.environ, [*bounds.roots, holdings.storage.work_area.root])
        remote, tip = _Remote(person, branch), origin.commit_at(f"refs/heads/{branch}")
        try:
            printed = remote.push(tip)
        except Conflict as error:
            raise Conflict(stacked(*notes, str(error))) from None
        verdict = say("pull_unchecked") if is_behind or tip != last else request.verdict
        verdict += " " + say("pull_differs") if record.caveats.get(str(top)) else ""  # it names no file of the person's
        notes.append(say("pushed", branch=branch, commit=tip[:10], remote=remote.name, root=top))
        notes += _pull_request(holdings, remote, f"{redact(request.answer)}\n\n---\n{verdict}\n", printed)
        pushed.append((top, tip))
    if not pushed:
        raise NotFound(say("nothing_to_push", branch=branch))
    notes.append(say("pushed_behind") if is_behind else request.verdict)
    notes += filter(None, record.caveats.values())
    return Outcome(as_changes({}), pushed[0][0], "conversation", "", tuple(notes), branch, tuple(pushed))


class _Remote:
    """The remote to which the person's `git push` would send a new branch."""

    def __init__(self, person: AsThePerson, branch: str) -> None:
        person.check_settings(_SETTINGS, _COMMANDS)
        self.person, self.branch, origin = person, branch, person.origin
        names = os.fsdecode(origin.run("remote")).split()
        chosen = (
            origin.settings.get(f"branch.{branch}.pushremote"),
            origin.settings.get("remote.pushdefault"),
            "origin",
        )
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
    def address(self) -> str:
        """Its address, without a user, a password or a query."""
        return re.sub(r"(?<=://)[^/\s]+@|\?.*", "", self._urls[0])

    def push(self, commit: str) -> list[str]:
        """Push the branch, and return a note with the link that the remote printed, if any. Raises Conflict."""
        person, origin = self.person, self.person.origin
        has_own_ssh = "core.sshcommand" in origin.settings or person.environ.keys() & {"GIT_SSH", "GIT_SSH_COMMAND"}
        more = origin.without_hooks() | ({} if has_own_ssh else {"GIT_SSH_COMMAND": "ssh -o BatchMode=yes"})
        git = (*origin.options(), "-c", "protocol.ext.allow=never", "-c", f"remote.{self.name}.mirror=false")
        steps: list[tuple[str, ...]] = [
            ("push", *_ONLY_THIS_BRANCH, "--", self._target, f"{commit}:refs/heads/{self.branch}")
        ]
        if b"git lfs" in small_file(origin.common / "hooks/pre-push") and any(origin.common.glob("lfs/objects/*")):
            steps.insert(0, ("lfs", "push", self.name, self.branch))  # which that hook would have done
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


def _pull_request(holdings: Holdings, remote: _Remote, body: str, otherwise: list[str]) -> list[str]:
    """Open a draft pull request unless the branch has one. Returns a note on it, or else `otherwise`."""
    person, pulls, top = remote.person, holdings.record.pulls, str(remote.person.origin.root)
    if top in pulls:
        return [say("pull_known", link=pulls[top])]
    if not (program := person.find("gh")):
        return otherwise

    def gh(*arguments: str, feed: str = "") -> Said:
        return person.run(program, *arguments, seconds=limits.GH_SECONDS, feed=feed.encode(errors="replace"))

    which = (f"--repo={remote.address}", f"--head={remote.branch}")
    if gh("auth", "status").code != 0:
        return otherwise
    # A kill may have come between an earlier one's opening and its record.
    said, code = gh("pr", "list", *which, "--state=open", "--json=url"), "pull_known"
    if said.code == 0 and not _LINK.search(said.output):
        subject = person.origin.run("log", "-1", "--no-show-signature", "--format=%s", f"refs/heads/{remote.branch}")
        title = f"--title={one_line(subject.decode(errors='replace'), 200)}"
        said, code = gh("pr", "create", "--draft", *which, title, "--body-file=-", feed=body), "pull_opened"
    if said.code != 0 or not (links := _LINK.findall(remote.cleaned(said.output))):
        return [say("pull_failed", why=one_line(remote.cleaned(said.errors), 200).rstrip(".")), *otherwise]
    pulls[top] = links[0]
    with contextlib.suppress(OSError):
        holdings.save()
    return [say(code, link=links[0])]
