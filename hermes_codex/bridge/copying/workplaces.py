"""Readies the folder in which each run works, and measures and saves what the run changed there."""

from __future__ import annotations

import contextlib
import functools
import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from hermes_codex.bridge.copying import words
from hermes_codex.bridge.copying.claims import Claim
from hermes_codex.bridge.copying.custody import Custody, key_of
from hermes_codex.bridge.copying.workplace import Workplace
from hermes_codex.changes._joining import joined
from hermes_codex.changes.measure import measure_changes, record_before
from hermes_codex.changes.report import Findings
from hermes_codex.core import records
from hermes_codex.core.changes import Changes
from hermes_codex.core.options import FULL_ACCESS, READ_ONLY, Policy
from hermes_codex.core.sentences import say
from hermes_codex.core.task import OPERATOR, Task
from hermes_codex.core.verbs import VERBS
from hermes_codex.core.waiting import Failure, RunState
from hermes_codex.errors import BridgeError, InvalidParams, NotFound
from hermes_codex.executors.base import Report
from hermes_codex.files import matching, read_json, write_json
from hermes_codex.private_files import private_files
from hermes_codex.settings import Settings, codex_home
from hermes_codex.work_area import WorkArea

REVIEWED_BYTES = 200_000
_BEFORE, _SPAN = "before", "span-"


class Workplaces:
    """Prepares a run's folder before each attempt, and records its changes at a pause and at the end."""

    def __init__(self, settings: Settings) -> None:
        self.custody = Custody(settings.state)
        self._settings = settings
        self._left_out = [WorkArea(settings.state).root, settings.state.root, codex_home(settings.environ).resolve()]

    def placed(self, task: Task, *, refusing: bool = False) -> Task:
        """The task with `isolated` set. With `refusing`, an `/isolate on` that cannot be obeyed raises its reason."""
        chosen = task.options.isolate
        if chosen == "on" and refusing:
            self.custody.copies.repository_of(Path(task.options.workspace))
        is_isolated = chosen == "on" or (not chosen and self._settings.policy.isolate and not self._why_no_copy(task))
        return task if task.isolated == is_isolated else replace(task, isolated=is_isolated)

    def enter(self, task: Task, run_folder: Path, state: RunState) -> Failure | None:
        """Get ready for an attempt. Returns why it cannot be made, if so."""
        key = key_of(task.owner, task.context_id)
        try:
            folder = Path(task.options.workspace)
            if task.options != self._settings.policy.choose(task.options, {}):
                return None  # the planner refuses it, and nothing may be copied first
            read = self.custody.copies.repository_of(folder) if task.isolated else folder
            with self.custody.claims.holding(Claim(key, [read])):
                workplace = self._resumed(task, key, run_folder, state) if state.began else self._ready(task, key)
                workplace.save(run_folder)
                if not state.began or _span_file(run_folder, state.settled).exists():
                    record_before(Path(workplace.folder or folder), run_folder / _BEFORE, self._left_out)
        except BridgeError as error:
            if not (task.isolated or task.is_review):
                raise
            reason = "nothing_to_review" if isinstance(error, NotFound) else "no_copy"
            has_copy_aside = not task.isolated and self.custody.had_unkept(key)
            return Failure(reason, f"{error}{f' {words.REVIEW_THE_COPY}' * has_copy_aside}\nNothing was run.")
        return None

    def pause(self, task: Task, run_folder: Path, attempt: int, patched: Collection[str]) -> None:
        """Close a stretch of work in place, so that what others edit during the pause is not counted as the task's."""
        if not task.isolated:
            self._close_span(task, run_folder, attempt, patched)

    def _close_span(self, task: Task, run_folder: Path, attempt: int, patched: Collection[str]) -> None:
        if (run_folder / _BEFORE).exists():
            changes = self._measure(task, run_folder, patched, saving=_can_write(task))
            write_json(_span_file(run_folder, attempt), records.dump(changes))
            shutil.rmtree(run_folder / _BEFORE)

    def leave(self, task: Task, run_folder: Path, report: Report, *, approved: bool) -> tuple[Changes, str]:
        """What the run changed, and what can be done next. Once `approved`, even a read-only run may have written."""
        could_write = approved or _can_write(task)
        key, custody = key_of(task.owner, task.context_id), self.custody
        spans = [records.load(Changes, read_json(path)) for path in sorted(matching(run_folder, f"{_SPAN}*.json"))]
        if not spans or (run_folder / _BEFORE).exists():
            spans.append(self._measure(task, run_folder, report.patched, saving=could_write))
        changes = joined(spans)
        with contextlib.suppress(BridgeError):
            if not custody.is_empty:
                news = words.after_review(custody.copies.news(key), report.answer) if task.is_review else []
                custody.copies.set_news(key, news)
        can_commit = may_commit(self._settings.policy, task.owner)
        if task.isolated:
            return changes, self._next_for_copy(key, can_commit=can_commit)
        return changes, words.next_in_place(changes, can_commit=can_commit) if could_write else ""

    def _next_for_copy(self, key: str, *, can_commit: bool) -> str:
        found = self.custody.look_at(key)
        try:
            cautions = self.custody.copies.cautions(key, has_unkept=bool(found))
        except BridgeError as error:  # so it is not known that there is nothing to keep
            return f"It ran in a private copy. {error}"
        return words.next_for_copy(len(found.unkept) if found else 0, cautions, can_commit=can_commit)

    def _why_no_copy(self, task: Task) -> str:
        try:
            self.custody.copies.repository_of(Path(task.options.workspace))
        except InvalidParams as error:
            return str(error)
        except BridgeError:  # a fault that may pass: the task then fails, and does not edit the checkout unasked
            return ""
        return ""

    def _ready(self, task: Task, key: str) -> Workplace:
        review = self._review_prompt(task, key) if task.is_review else ""
        workplace = self._in_copy(task, key) if task.isolated else self._in_place(task, key)
        news: list[str] = []
        with contextlib.suppress(BridgeError):  # a damaged record must not stop work in place
            news = [] if self.custody.is_empty else self.custody.copies.news(key)
        return replace(workplace, for_agent=(*words.since_last_turn(news), *workplace.for_agent), review=review)

    def _resumed(self, task: Task, key: str, run_folder: Path, state: RunState) -> Workplace:
        """The workplace of a run that goes on. A copy that is still in the state directory moves now."""
        workplace = Workplace.of(run_folder)
        if not (workplace.root and Path(workplace.root).is_relative_to(self._settings.state.copies)):
            return workplace
        if not _span_file(run_folder, state.settled).exists():
            self._close_span(task, run_folder, state.settled, ())
        return replace(self._in_copy(task, key, refresh=False), review=workplace.review)

    def _in_copy(self, task: Task, key: str, *, refresh: bool = True) -> Workplace:
        workspace, options = Path(task.options.workspace), task.options
        is_sandboxed = options.agent == "codex" and options.sandbox != FULL_ACCESS
        is_held_in = is_sandboxed or not _can_write(task)
        place = self.custody.copies.open(
            key, workspace, hidden=self._hidden(task), sandboxed=is_held_in, refresh=refresh and not task.is_review
        )
        for_agent = (words.about_the_copy(place.root, place.checkout), *place.notes)
        for_sender = () if is_held_in else (words.without_a_sandbox(task),)
        return Workplace(str(place.folder), str(place.root), str(place.checkout), for_agent, for_sender)

    def _in_place(self, task: Task, key: str) -> Workplace:
        """The workspace itself, with a note for a sender or an agent who may have expected a copy."""
        if self._settings.policy.isolate and not task.options.isolate:
            return Workplace(for_sender=(words.ran_in_place(self._why_no_copy(task)),))
        has_unkept = not self.custody.is_empty and self.custody.had_unkept(key)
        for_agent = (words.not_in_a_copy(task.options.workspace),) * (has_unkept or task.options.isolate == "off")
        return Workplace(for_agent=for_agent, for_sender=(words.COPY_LEFT_ASIDE,) * has_unkept)

    def _review_prompt(self, task: Task, key: str) -> str:
        shown = self.custody.copies.diff(key, isolated=task.isolated, limit=REVIEWED_BYTES)
        if not shown.changes.total:
            raise NotFound(say("nothing_to_review"))
        return words.review_prompt(task, VERBS["review"].argument_in(task.prompt.strip()) or "", shown.changes)

    def _measure(self, task: Task, run_folder: Path, patched: Collection[str], *, saving: bool) -> Changes:
        workspace, before, hints = Path(task.options.workspace), run_folder / _BEFORE, sorted(patched)
        if task.isolated or not saving:  # what changes under a read-only run is somebody else's work
            return measure_changes(
                Path(Workplace.of(run_folder).folder or workspace), before, hints, None, self._left_out
            )
        key = key_of(task.owner, task.context_id)
        # Made only when there is something to save, so that a bridge which answers questions stays small.
        span = functools.cache(lambda: self.custody.copies.span(key, workspace, self._hidden(task)))

        def witness(findings: Findings, started_ns: int) -> None:
            if findings.differences or findings.origin == "left":
                span()(findings, started_ns)

        changes = measure_changes(workspace, before, hints, witness, self._left_out)
        if span.cache_info().currsize or changes.method == "none":
            self.custody.copies.save(key, task.id, workspace, span(), changes)
        return changes

    def _hidden(self, task: Task) -> list[Path]:
        """What no copy may hold, and no undo may touch."""
        workspace, state = Path(task.options.workspace), self._settings.state.root
        return [*private_files(self._settings, workspace), *([] if workspace.is_relative_to(state) else [state])]


def may_commit(policy: Policy, owner: str) -> bool:
    """Whether `owner` may send /commit. It writes in `.git`, and a guest may do only what its runs could."""
    return owner == OPERATOR or policy.defaults.sandbox == FULL_ACCESS


def _span_file(run_folder: Path, attempt: int) -> Path:
    """What the run changed up to the pause after that attempt."""
    return run_folder / f"{_SPAN}{attempt:06}.json"


def _can_write(task: Task) -> bool:
    return task.options.sandbox != READ_ONLY
