"""The step in which the bridge runs the conversation's check, and gives its verdict."""

from __future__ import annotations

import re
from dataclasses import replace

from hermes_codex.base.files import Json, key_for, read_json, write_json
from hermes_codex.bridge.copying.workplace import Workplace
from hermes_codex.bridge.running.conclusion import Conclusion
from hermes_codex.bridge.running.steps.base import Scene, Step
from hermes_codex.bridge.running.steps.commands import ending_of
from hermes_codex.bridge.running.watcher import Reading
from hermes_codex.core import records
from hermes_codex.core.asking import APPROVED
from hermes_codex.core.checks import COULD_NOT_RUN, FAILED, PASSED, Check
from hermes_codex.core.options import READ_ONLY
from hermes_codex.core.sentences import say
from hermes_codex.core.task import State, Task
from hermes_codex.core.waiting import Failure, StepResult
from hermes_codex.runs.attempt import Attempt
from hermes_codex.worktree.paths import naming

_SEEN = "seen.json"  # in the run's folder: the fingerprint of the files as the check found them
_RUNS_AFTER_A_LOSS = 2
_INSTALLS = re.compile(
    r"\b(install|npm (i|ci)|(uv|yarn|pnpm|poetry|cargo) (add|sync)|go (get|mod)|(npm run|yarn) build|make)\b"
)


class RunCheck(Step):
    name = "check"

    def is_due(self, task: Task) -> bool:
        if task.is_aside or not task.options.command("check"):
            return False
        own = self.results_in(task)
        losses = sum(bool(one.facts.get("was_lost")) for one in own)
        may_run_again = own and own[-1].facts.get("was_lost") and losses < _RUNS_AFTER_A_LOSS
        return bool(not own or task.run.done[-1].was_turn or may_run_again)

    def prepare(self, scene: Scene) -> Attempt | StepResult:
        task, folder = scene.task, scene.enter()
        is_read_only = task.options.sandbox == READ_ONLY or Workplace.of(scene.folder).is_read_only
        if is_read_only and not task.verb and not any(one.verdict == APPROVED for one in scene.watcher.decisions):
            return StepResult(self.name)
        files = scene.workplaces.fingerprint(scene.key, task.options.workspace, in_copy=task.isolated)
        if task.verb != self.name and (earlier := _verdict_on(files, scene)) and not _has_changed_more(scene):
            return with_verdict(self.name, replace(earlier, is_earlier=True, repairs=0))
        write_json(scene.folder / _SEEN, {"files": files})
        turn, _ = scene.planner.turn_of(task, folder)
        scene.stay.before_check()
        return scene.planner.command_attempt(task, turn, self.name, task.options.check)

    def result(self, scene: Scene, reading: Reading | None, failure: Failure | None) -> StepResult:
        task, ran = scene.task, ending_of(scene, reading, failure)
        files = [read_json(scene.folder / _SEEN)["files"]] if reading else []
        if scene.stay.after_check() and reading:  # what it left behind must not make its own verdict stale
            files.append(scene.workplaces.fingerprint(scene.key, task.options.workspace, in_copy=task.isolated))
        if ran.exit_code == 0 and (rewritten := scene.stay.rewritten_by_check()):
            ran = replace(ran, obstacle=say("check_rewrote", paths=naming(rewritten)))
        verdict = COULD_NOT_RUN if ran.obstacle else FAILED if ran.exit_code else PASSED
        check = Check(task.options.check, verdict, ran.exit_code, ran.output, cause=ran.obstacle)
        check = replace(check, files=tuple(filter(None, files)), workspace=task.options.workspace)
        result = with_verdict(self.name, replace(check, in_copy=task.isolated, limits=_limits_of(task)))
        facts: Json = {"was_lost": ran.was_lost, "attempt": reading.attempt.number if reading else 0}
        if verdict == FAILED and task.run.has_had_a_turn:
            facts["failed_changes"] = _changes_so_far(scene)
        return replace(result, facts=result.facts | facts)

    def conclude(self, scene: Scene, conclusion: Conclusion) -> Conclusion:
        task, check, receipt = scene.task, latest_check(scene.task), conclusion.receipt
        if check and conclusion.state is State.CANCELED and (check.has_passed or task.run.done[-1].step != self.name):
            # The files may have changed since, and a pass holds only once edited tests have been looked into.
            check = Check(check.command, COULD_NOT_RUN, cause=say("command_canceled"))
        if check and check.is_earlier and len(self.results_in(task)) > 1:  # a repair changed nothing
            check = replace(check, is_earlier=False)
        if task.verb == self.name and conclusion.state is State.COMPLETED:
            conclusion = replace(conclusion, answer=check.headline() if check else say("check_is_off"))
        receipt = receipt and replace(receipt, check=check, is_unchecked=bool(receipt.changes.total) and not check)
        return replace(conclusion, receipt=receipt)


def with_verdict(step: str, check: Check) -> StepResult:
    return StepResult(step, facts={"check": records.dump(check)})


def latest_check(task: Task) -> Check | None:
    """Return the last verdict that a step of the task's run has given."""
    found = (result.facts["check"] for result in reversed(task.run.done) if "check" in result.facts)
    return next((records.load(Check, one) for one in found), None)


def _verdict_on(files: str, scene: Scene) -> Check | None:
    """Return the verdict that these exact files have from the same command under the same limits, if any."""
    task, conversation = scene.task, scene.conversation
    whole = (one.receipt.check for one in scene.ledger.find(filter(None, [conversation.checked_by])) if one.receipt)
    check = latest_check(task) or next(whole, conversation.check)
    if not check or check.verdict == COULD_NOT_RUN or files not in check.files:
        return None
    asked = (task.options.check, task.options.workspace, task.isolated, _limits_of(task))
    return check if (check.command, check.workspace, check.in_copy, check.limits) == asked else None


def _has_changed_more(scene: Scene) -> bool:
    """Return True if, since the last check, the run has changed any file, or may have installed packages."""
    last = next((one.facts for one in reversed(scene.task.run.done) if "attempt" in one.facts), {})
    since = (one for one in scene.watcher.readings if one.attempt.number > last.get("attempt", 0))
    commands = (
        text for one in since for text in (one.attempt.spec.command, *(c.command for c in one.report.commands.values()))
    )
    return any(map(_INSTALLS.search, commands)) or _changes_so_far(scene) != last.get("failed_changes", "")


def _changes_so_far(scene: Scene) -> str:
    """Return a digest of all that the run has changed, ignored files included, or "" if that is nothing."""
    layers = scene.stay.so_far(replace(scene.watcher.activity(), is_alone=scene.task.isolated)).layers
    edits = sorted(repr(edit) for _, delta in layers for edit in delta.items())
    return key_for(*edits) if edits else ""


def _limits_of(task: Task) -> str:
    return f"{task.options.agent} {task.options.sandbox} {task.options.network}"
