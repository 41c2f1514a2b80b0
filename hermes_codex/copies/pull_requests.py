"""Opens a draft pull request for a pushed branch, or brings the verdict of the open one up to date."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.redact import redact
from hermes_codex.base.text import one_line
from hermes_codex.copies import limits
from hermes_codex.copies.as_the_person import AsThePerson
from hermes_codex.copies.holdings import Holdings
from hermes_codex.core.sentences import say

_OPENING, _CLOSING = "<!-- verdict -->", "<!-- end of the verdict -->"
_VERDICT = re.compile(f"{_OPENING}.*?{_CLOSING}", re.DOTALL)
_BODY_CHARACTERS = 60_000  # GitHub refuses more than 65,536


class _Refused(Exception):
    """Raised when a `gh` command fails. The text says why."""


@dataclass(frozen=True)
class PullRequest:
    """The pull request of a branch that has just been pushed."""

    person: AsThePerson
    address: str
    branch: str
    commit: str
    cleaned: Callable[[str], str]  # takes the remote's secrets out of a text

    def publish(self, holdings: Holdings, verdict: str, answer: str, otherwise: list[str]) -> list[str]:
        """Open or update the pull request, and return notes on that. They end in `otherwise` where none is opened."""
        record, top = holdings.record, str(self.person.origin.root)
        # It comes first, where nothing in an answer can hide it or pass for it.
        block = f"{_OPENING}\n{redact(verdict).replace('<!--', '&lt;!--')}\n\nFor {self.commit}.\n{_CLOSING}"
        known, program = record.pulls.get(top), self.person.find("gh")
        if not program or self.person.run(program, "auth", "status", seconds=limits.GH_SECONDS).code != 0:
            return [say("pull_outdated", link=known, why="gh is not signed in"), *otherwise] if known else otherwise
        try:
            link, body = self._open_one(program)
            if link:
                known, code = link, "pull_known"
                updated, found = _VERDICT.subn(lambda _: block, body, count=1)
                if updated != body or not found:
                    self._gh(program, "edit", link, "--body-file=-", feed=updated if found else f"{block}\n\n{body}")
            elif known and record.pulled.get(top) == self.commit:
                return [say("pull_closed", link=known)]
            else:
                known = None
                link, code = self._create(program, f"{block}\n\n---\n{redact(answer)}\n"), "pull_opened"
        except _Refused as refusal:
            why = one_line(self.cleaned(str(refusal)), 200).rstrip(".")
            return [say("pull_outdated", link=known, why=why)] if known else [say("pull_failed", why=why), *otherwise]
        record.pulls[top], record.pulled[top] = link, self.commit
        with contextlib.suppress(OSError):
            holdings.save()
        return [say(code, link=self.cleaned(link))]

    @property
    def _which(self) -> tuple[str, str]:
        return f"--repo={self.address}", f"--head={self.branch}"

    def _open_one(self, program: Path) -> tuple[str, str]:
        """Return the link and the body of the branch's open pull request, or blanks. A fork's does not count."""
        listed = self._gh(program, "list", *self._which, "--state=open", "--json=url,body,isCrossRepository")
        try:
            own = [(str(one["url"]), str(one["body"])) for one in json.loads(listed) if not one["isCrossRepository"]]
        except (ValueError, KeyError, TypeError):
            raise _Refused("gh gave no list of pull requests") from None
        return own[0] if own else ("", "")

    def _create(self, program: Path, body: str) -> str:
        subject = self.person.origin.run("log", "-1", "--no-show-signature", "--format=%s", self.commit, "--")
        title = f"--title={one_line(redact(subject.decode(errors='replace')), 200)}"
        said = self._gh(
            program, "create", "--draft", *self._which, title, "--body-file=-", feed=body[:_BODY_CHARACTERS]
        )
        if not (link := re.search(r"https?://\S+", said)):
            raise _Refused("gh gave no link")
        return link[0]

    def _gh(self, program: Path, *arguments: str, feed: str = "") -> str:
        said = self.person.run(program, "pr", *arguments, seconds=limits.GH_SECONDS, feed=feed.encode(errors="replace"))
        if said.code != 0:
            raise _Refused(said.errors.strip() or "gh did not answer")
        return said.output
