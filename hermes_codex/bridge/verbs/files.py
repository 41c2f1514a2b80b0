"""The verb /get, which returns one file from a conversation's folder or private copy, and never a secret."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.errors import InvalidParams, NotFound
from hermes_codex.base.path_patterns import is_denied
from hermes_codex.base.text import count, one_line
from hermes_codex.bridge.copying.custody import key_of
from hermes_codex.bridge.ledger import Ticket
from hermes_codex.bridge.verbs.scope import Reply, Scope, handles
from hermes_codex.core.handouts import Handout, is_report_or_picture
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Task, conversation_key
from hermes_codex.executors.turns import turn_for
from hermes_codex.worktree.fetching import TooLarge, read_without_links
from hermes_codex.worktree.ignoring import Repositories
from hermes_codex.worktree.limits import PROBLEMS
from hermes_codex.worktree.paths import folder_of, inside, shown

MAX_SIZE = 10 * 2**20
_USUAL_SECRETS = (
    *(".git", ".env", ".env.*", ".envrc", "*.env", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore"),
    *("*.tfstate", "*.tfvars", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", "_netrc", ".npmrc", ".pypirc"),
    *(".pgpass", ".git-credentials", "credentials.json", ".ssh", ".aws"),
)
_TEMPLATES = (".env.example", ".env.sample", ".env.template")


@handles("get")
def get(scope: Scope) -> Reply:
    name = scope.call.argument.strip().strip("\"'`“”")
    if not name:
        raise InvalidParams(say("name_the_file"))
    files = _ConversationFiles(scope)
    path = files.find(name)
    data = files.read(path)
    said = scope.said(say("file_sent", path=shown(path), size=count(len(data), "byte"), where=files.where))
    file = Handout.of(shown(path).rpartition("/")[2], data)
    return replace(said, ticket=Ticket(replace(said.ticket.task, handouts=(file,))))


class _ConversationFiles:
    """The folder in which a conversation last worked. Paths are relative to it."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._tasks = scope, _started_tasks(scope)
        if not self._tasks:
            raise NotFound(say("no_files_yet"))
        self._task, self._workplaces = self._tasks[0], scope.parts.dispatcher.workplaces
        self._workspace = self._folder = self._top = Path(self._task.options.workspace)
        key = key_of(self._task.owner, self._task.context_id)
        copy = self._workplaces.custody.copies.standing(key) if self._task.isolated else None
        self.where = say("the_workspace")
        if copy and copy.folder and copy.checkout and self._workspace.is_relative_to(copy.checkout):
            self._top, self.where = copy.folder.resolve(), say("the_private_copy")
            self._folder = self._top / self._workspace.relative_to(copy.checkout)

    def find(self, name: str) -> str:
        """Return the path that a name leads to, through any links. Raises InvalidParams if that is outside."""
        policy = self._scope.parts.settings.policy
        as_in_checkout = inside(self._workspace, Path(name)) or name
        found = [policy.inside(start, as_in_checkout, [self._folder]) for start in (self._folder, self._top)]
        path = next((one for one in found if one and os.path.lexists(one)), found[0])
        is_allowed = policy.inside(self._workspace, ".", policy.roots)  # the operator may have changed those since
        relative = inside(self._folder, path) if is_allowed and path else None
        if not relative or (":" in relative and os.name == "nt"):
            raise InvalidParams(say("file_outside", name=one_line(name, 200), where=self.where))
        return relative

    def read(self, path: str) -> bytes:
        """Return a file's bytes. Raises InvalidParams if it may be a secret or is too large, or else NotFound."""
        settings, name = self._scope.parts.settings, one_line(shown(path), 200)
        if why := self._why_secret(path):
            raise InvalidParams(say("file_withheld", name=name, why=why))
        try:
            data = read_without_links(self._folder / path, MAX_SIZE)
        except TooLarge:
            raise InvalidParams(say("file_too_large_to_send", name=name, size=MAX_SIZE // 2**20)) from None
        except OSError as error:
            is_missing = isinstance(error, FileNotFoundError)
            why = say("file_not_in", where=self.where) if is_missing else str(error.strerror).lower()
            raise NotFound(say("file_unreadable", name=name, why=why)) from None
        if settings.has_token_in(data):
            raise InvalidParams(say("file_has_token", name=name))
        return data

    def _why_secret(self, path: str) -> str:
        # The rules name places in the checkout, so a file in a copy is judged as the one that it stands for.
        task, original = self._task, self._workspace / path
        turn = turn_for(self._scope.parts.settings, task.options, task.owner)
        hidden = [*self._workplaces.hidden(task.options.workspace), *turn.hidden]
        if is_denied(original, hidden) or not self._scope.parts.executors[task.options.agent].may_read(turn, original):
            return say("hidden_from_runs")
        if original.name not in _TEMPLATES and is_denied(Path("/", path), (Path("/**", one) for one in _USUAL_SECRETS)):
            return say("secret_by_name")
        is_own = not {path, inside(self._top, self._folder / path)}.isdisjoint(self._added())
        is_dotted = any(name.startswith(".") for name in path.split("/"))
        try:
            is_ignored = any(_is_ignored(root, path) for root in {self._workspace, self._folder})
            if is_dotted and not (is_own or _is_tracked(self._workspace, path)):
                return say("secret_by_dot")
        except PROBLEMS:
            return say("secret_if_ignored")
        is_own_report = is_own and is_report_or_picture(path)
        return say("secret_as_ignored") if is_ignored and not is_own_report else ""

    def _added(self) -> set[str]:
        changes = (one for task in self._tasks if task.receipt for one in task.receipt.changes.files)
        return {one.path for one in changes if one.kind == "added"}


def _started_tasks(scope: Scope) -> list[Task]:
    """Return the conversation's latest tasks that have had a folder to work in, the newest first."""
    ledger, owner, tasks = scope.parts.ledger, scope.message.owner, list[Task]()
    for context_id in scope.context_ids if scope.message.context_id else ():
        tasks += ledger.unfinished(conversation_key(owner, context_id))
        tasks += ledger.find(ledger.conversation(owner, context_id).recent[::-1])
    return [task for task in tasks if task.started and task.options.workspace]


def _is_ignored(root: Path, path: str) -> bool:
    if not (repository := Repositories(root).around(folder_of(path))):
        return False
    return repository.ignored([path]) != set() and not repository.tracked([path])


def _is_tracked(root: Path, path: str) -> bool:
    repository = Repositories(root).around(folder_of(path))
    return bool(repository and repository.tracked([path]))
