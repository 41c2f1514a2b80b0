"""The step that runs a passing check once more, in a scratch copy with the tests as they were before."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hermes_codex.base.files import read_json, write_json
from hermes_codex.bridge.copying.workplace import Workplace
from hermes_codex.bridge.running.steps.base import Scene, Step
from hermes_codex.bridge.running.steps.check import latest_check, with_verdict
from hermes_codex.bridge.running.steps.commands import ending_of
from hermes_codex.bridge.running.watcher import Reading
from hermes_codex.core.checks import COULD_NOT_RUN, EDITED, PASSED
from hermes_codex.core.deciding_files import deciding_among
from hermes_codex.core.task import Task
from hermes_codex.core.waiting import Failure, StepResult
from hermes_codex.runs.attempt import Attempt
from hermes_codex.worktree.limits import PROBLEMS

if TYPE_CHECKING:
    from hermes_codex.copies.earlier import EarlierVersion

_EDITED = "edited.json"  # in the run's folder: the files that were put back
_LARGEST_SCRIPT = 2**18


class CheckUnedited(Step):
    name = "check-unedited"

    def is_due(self, task: Task) -> bool:
        check = latest_check(task)
        return bool(check and check.verdict == PASSED and not check.is_earlier and not self.results_in(task))

    def prepare(self, scene: Scene) -> Attempt | StepResult:
        task, copies, workspace = scene.task, scene.workplaces.custody.copies, Path(scene.task.options.workspace)
        folder = scene.enter()
        under_way = None if task.isolated else scene.stay.so_far(scene.watcher.activity())
        changed = copies.conversation_changes(scene.key, workspace, isolated=task.isolated, under_way=under_way)
        here = Path(Workplace.of(scene.folder).folder or workspace)
        edited = deciding_among(changed, task.options.check, lambda path: _text_before(here, path, changed))
        if not edited:
            return StepResult(self.name)
        write_json(scene.folder / _EDITED, {"paths": edited})
        put_back, hidden = {path: changed[path] for path in edited}, scene.workplaces.hidden(str(workspace))
        scratch = copies.scratch_copy(scene.key, workspace, put_back, isolated=task.isolated, hidden=hidden)
        elsewhere = Workplace(str(scratch.folder), str(scratch.root), str(scratch.checkout))
        turn, _ = scene.planner.turn_of(task, folder, elsewhere)
        turn = replace(turn, read_only=(*turn.read_only, *scratch.read_only))
        return scene.planner.command_attempt(task, turn, self.name, task.options.check)

    def result(self, scene: Scene, reading: Reading | None, failure: Failure | None) -> StepResult:
        ran, check = ending_of(scene, reading, failure), latest_check(scene.task)
        assert check
        scene.workplaces.custody.copies.remove_scratch_copy(scene.key)
        if ran.exit_code == 0 and not ran.obstacle:
            return StepResult(self.name)
        if not (scene.folder / _EDITED).exists():  # so it is not known that the tests are the same
            return with_verdict(self.name, replace(check, verdict=COULD_NOT_RUN, cause=ran.obstacle))
        edited = tuple(read_json(scene.folder / _EDITED)["paths"])
        return with_verdict(
            self.name, replace(check, verdict=EDITED, edited=edited, cause=ran.obstacle, output=ran.output)
        )


def _text_before(folder: Path, path: str, changed: dict[str, EarlierVersion]) -> str:
    with contextlib.suppress(*PROBLEMS):
        if path in changed:
            return (changed[path].read() or b"")[:_LARGEST_SCRIPT].decode("utf-8", "replace")
        if (folder / path).is_file():
            with (folder / path).open(encoding="utf-8", errors="replace") as file:
                return file.read(_LARGEST_SCRIPT)
    return ""
