"""Where one run works and what its agent is told of that. It is a file of the run's, so it outlasts a restart."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.base.files import read_json, write_json
from hermes_codex.bridge.discretion import path_pattern
from hermes_codex.changes.git_places import paths_to_guard
from hermes_codex.core import records
from hermes_codex.core.asking import NEVER
from hermes_codex.core.options import READ_ONLY, WORKSPACE_WRITE
from hermes_codex.core.task import Task
from hermes_codex.executors.base import InCopy, Turn

_FILE = "workplace.json"
_GUARDED = 20  # each slows every command. What a run plants in the others is put back when it ends


@dataclass(frozen=True)
class Workplace:
    """Where one run works. The default is the task's own workspace, with nothing to say."""

    folder: str = ""  # the copy of the workspace
    root: str = ""  # the top of the copy
    checkout: str = ""  # the top of the person's working tree
    for_agent: tuple[str, ...] = ()
    for_sender: tuple[str, ...] = ()
    is_read_only: bool = False  # whatever its options say, since it may edit no checkout and has no copy

    @classmethod
    def of(cls, run_folder: Path) -> Workplace:
        try:
            return records.load(cls, read_json(run_folder / _FILE))
        except FileNotFoundError:
            return cls()

    def save(self, run_folder: Path) -> None:
        if self != Workplace():
            write_json(run_folder / _FILE, records.dump(self))

    def moved(self, turn: Turn) -> Turn:
        """Return `turn`, which names the person's workspace, as it runs here."""
        if self.is_read_only:
            return replace(turn, options=replace(turn.options, sandbox=READ_ONLY), approvals=NEVER)
        if not self.folder:
            return replace(turn, read_only=(*turn.read_only, *_git_places(turn)))
        in_copy = InCopy(Path(self.root), Path(self.checkout), Path(turn.options.workspace))
        return replace(turn, options=replace(turn.options, workspace=self.folder), in_copy=in_copy)

    def redirected(self, task: Task) -> Task:
        """Return the task with the copy's path wherever its prompt or a correction has the checkout's."""
        if not self.folder:
            return task
        checkout, home = Path(self.checkout), Path.home()
        short = [Path(top, checkout.relative_to(home)) for top in ("~", "$HOME", "${HOME}") if home in checkout.parents]
        # The copy's own path comes first, since it may lie inside the checkout.
        patterns = [path_pattern(path) for path in (Path(self.root), checkout, *short)]
        either = re.compile(rf"(?:{'|'.join(one.pattern for one in patterns)})(?!\.\w)", patterns[0].flags)
        corrections = tuple(replace(one, text=either.sub(lambda _: self.root, one.text)) for one in task.corrections)
        return replace(task, prompt=either.sub(lambda _: self.root, task.prompt), corrections=corrections)


def _git_places(turn: Turn) -> list[Path]:
    """Return the places from which git takes programs, less the top `.git`, which each agent's sandbox guards."""
    workspace = Path(turn.options.workspace)
    places = paths_to_guard(workspace) if turn.options.sandbox == WORKSPACE_WRITE else []
    return [path for path in places if path != workspace / ".git"][:_GUARDED]
