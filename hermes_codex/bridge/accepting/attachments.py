"""Takes in the files that come with a message, and keeps a copy of each until its task has ended."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from hermes_codex.access.private_files import hermes_profiles, private_files
from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.files import KEY_PATTERN, key_for, matching, write_atomic
from hermes_codex.base.path_patterns import is_within
from hermes_codex.base.text import one_line
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import OPERATOR, Attachment, Task
from hermes_codex.executors.base import Executor
from hermes_codex.executors.turns import turn_for
from hermes_codex.store.shelf import storing

MAX_FILES, MAX_SIZE = 10, 20 * 2**20
UNUSED_FOR = 3_600.0  # then an upload that no message named is removed
_IMAGE = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)


class Attachments:
    """The folder `attachments/`: uploads that wait for their message, and a folder of copies for each task."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._folder = settings, settings.state.attachments

    def receive(self, upload_id: str, name: str, offset: int, data: bytes) -> None:
        """Store one piece of an upload. A piece may be sent again."""
        folder = self._folder / key_for("upload", upload_id)
        path = folder / _safe_name(name)
        _check_size(name, offset + len(data))
        with storing(self._settings.state):
            folder.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                if not 0 <= offset <= file.tell():
                    raise InvalidParams(say("piece_missing", name=one_line(name)))
                file.truncate(offset)
                file.write(data)

    def take(
        self, task: Task, paths: Sequence[str], upload_ids: Sequence[str], agent: Executor
    ) -> tuple[Attachment, ...]:
        """Copy these files for a task. Raises InvalidParams, and keeps nothing, if one cannot be attached."""
        if len(paths) + len(upload_ids) > MAX_FILES:
            raise InvalidParams(say("too_many_files", most=MAX_FILES))
        sources = [*(self._allowed(task, name, agent) for name in paths), *map(self._uploaded, upload_ids)]
        try:
            return tuple(self._copy(task, number, source) for number, source in enumerate(sources, 1))
        except BaseException:
            self.remove(task)
            raise

    def remove(self, task: Task) -> None:
        shutil.rmtree(self._folder / key_for(task.id), ignore_errors=True)

    def task_ended(self, task: Task) -> None:
        if task.attachments:
            self.remove(task)

    def tidy(self, unfinished: Callable[[], Iterable[Task]]) -> None:
        """Remove old uploads, and the copies of tasks that a crash kept from being saved or cleared away."""
        old = [one for one in matching(self._folder, KEY_PATTERN) if time.time() - one.stat().st_mtime > UNUSED_FOR]
        needed = {key_for(task.id) for task in unfinished()} if old else set()
        for folder in old:
            if folder.name not in needed:
                shutil.rmtree(folder, ignore_errors=True)

    def _uploaded(self, upload_id: str) -> Path:
        if found := matching(self._folder / key_for("upload", upload_id), "*"):
            return found[0]
        raise InvalidParams(say("upload_gone"))

    def _allowed(self, task: Task, name: str, agent: Executor) -> Path:
        settings, workspace = self._settings, Path(task.options.workspace)
        received = [home.resolve() / "cache" for home in hermes_profiles(settings)] if task.owner == OPERATOR else []
        path, shown = settings.policy.inside(workspace, name, [*settings.policy.roots, *received]), one_line(name, 300)
        if path is None:
            raise InvalidParams(say("attachment_outside", name=shown, or_else=say("or_received") if received else ""))
        is_private = any(is_within(path, hidden) for hidden in private_files(settings, workspace))
        if is_private or not agent.may_read(turn_for(settings, task.options), path):
            raise InvalidParams(say("attachment_hidden", name=shown))
        return path

    def _copy(self, task: Task, number: int, source: Path) -> Attachment:
        data = _read(source)
        if self._settings.has_token_in(data):
            raise InvalidParams(say("holds_token", name=one_line(source.name)))
        name, folder = f"{number}-{_safe_name(source.name)}", self._folder / key_for(task.id)
        with storing(self._settings.state):
            folder.mkdir(parents=True, exist_ok=True)
            write_atomic(folder / name, data)
        return Attachment(name, len(data), hashlib.sha256(data).hexdigest(), bool(_IMAGE.match(data)))


def _read(path: Path) -> bytes:
    """Return the bytes of a plain file. It must still be the one that was checked, as a run may work in its folder."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))) as file:
            opened = os.fstat(file.fileno())
            if stat.S_ISREG(opened.st_mode) and path.resolve() == path and os.path.samestat(opened, path.lstat()):
                _check_size(path.name, opened.st_size)
                return file.read(opened.st_size)
        problem = say("not_a_plain_file")
    except OSError as error:
        problem = say("no_such_file") if isinstance(error, FileNotFoundError) else str(error.strerror).lower()
    raise InvalidParams(say("attachment_unreadable", name=one_line(str(path), 300), why=problem))


def _check_size(name: str, size: int) -> None:
    if size > MAX_SIZE:
        raise InvalidParams(say("file_too_large", name=one_line(name), most=MAX_SIZE // 2**20))


def _safe_name(name: str) -> str:
    """Return a name that every system takes, and that Codex does not split at a comma."""
    return re.sub(r"[^\w.-]+", "_", name.replace("\\", "/").rpartition("/")[2])[-60:].strip(".") or "file"
