"""Keeps the operator's paths and thread ids out of what the bridge tells a guest. An answer is never edited."""

from __future__ import annotations

import functools
import os
import re
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.words import edited
from hermes_codex.core import briefing
from hermes_codex.core.asking import AgentRequest
from hermes_codex.core.events import Event
from hermes_codex.core.receipt import Receipt
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings, codex_home
from hermes_codex.core.task import OPERATOR, Task
from hermes_codex.store.work_area import WorkArea


class Discretion:
    """Takes the operator's paths and thread ids out of the texts, tasks and events that a guest is shown."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def text(self, text: str, reader: str) -> str:
        if reader == OPERATOR:
            return text
        return edited(text, self._without_paths)

    def task(self, task: Task, reader: str) -> Task:
        if reader == OPERATOR:
            return task
        task = replace(task, request=task.request and self._request(task.request, reader))
        task = briefing.asking(task) if task.request and task.standing else task

        def without_thread(text: str) -> str:
            return text.replace(task.session_id, "<thread>") if task.session_id else text

        return replace(
            task,
            options=replace(task.options, workspace=""),
            session_id="",
            answer=task.answer if task.is_stored else self.text(task.answer, reader),
            status=self.text(edited(task.status, without_thread), reader),
            standing=self.text(edited(task.standing, without_thread), reader),
            notices=tuple(self.text(notice, reader) for notice in task.notices),
            receipt=task.receipt and self._receipt(task.receipt, reader),
        )

    def event(self, event: Event, reader: str) -> Event:
        if event.kind in ("message", "remark"):
            return event
        return replace(event, text=self.text(event.text, reader), output=self.text(event.output, reader))

    def _without_paths(self, text: str) -> str:
        for pattern, label in self._labels:
            text = pattern.sub(label, text)
        return text

    def _request(self, request: AgentRequest, reader: str) -> AgentRequest:
        subject, reason, allows = (
            self.text(text, reader) for text in (request.subject, request.reason, request.allows)
        )
        choices = tuple(self.text(choice, reader) for choice in request.choices)
        return replace(request, subject=subject, folder="", reason=reason, allows=allows, choices=choices)

    def _receipt(self, receipt: Receipt, reader: str) -> Receipt:
        names_roots = receipt.added and receipt.in_force and receipt.in_force.extra_roots
        return replace(
            receipt,
            changes=replace(receipt.changes, unchecked=self.text(receipt.changes.unchecked, reader)),
            commands=tuple(replace(one, command=self.text(one.command, reader)) for one in receipt.commands),
            denied=tuple(self.text(what, reader) for what in receipt.denied),
            blocked=tuple(
                replace(one, what=self.text(one.what, reader), remedy=self.text(one.remedy, reader))
                for one in receipt.blocked
            ),
            decisions=tuple(
                replace(one, subject=self.text(one.subject, reader), text=self.text(one.text, reader))
                for one in receipt.decisions
            ),
            in_force=receipt.in_force and replace(receipt.in_force, extra_roots=()),
            added=(say("added_roots", roots="other folders"), *receipt.added[1:]) if names_roots else receipt.added,
            check=receipt.check
            and replace(
                receipt.check,
                output=self.text(receipt.check.output, reader),
                cause=self.text(receipt.check.cause, reader),
            ),
            caveats=tuple(self.text(caveat, reader) for caveat in receipt.caveats),
            carried=tuple(self.text(warning, reader) for warning in receipt.carried),
            next_steps=self.text(receipt.next_steps, reader),
        )

    @functools.cached_property
    def _labels(self) -> list[tuple[re.Pattern[str], str]]:
        settings, environ = self._settings, self._settings.environ
        labels = {Path(environ.get("USERPROFILE") or environ.get("HOME") or ""): "~", CODE_ROOT: "<bridge>"}
        labels |= {settings.state.root: "<state>", codex_home(environ): "<codex home>"}
        labels[WorkArea(settings.state).root] = "<work area>"
        labels |= {Path(program): f"<{agent}>" for agent, program in settings.programs.items()}
        labels |= {root: f"<workspace {number}>" for number, root in enumerate(settings.policy.other_workspaces, 2)}
        labels[settings.policy.roots[0]] = "<workspace>"
        deepest_first = sorted((path for path in labels if len(path.parts) > 1), key=lambda path: -len(path.parts))
        return [(path_pattern(path), labels[path]) for path in deepest_first]


def path_pattern(path: Path) -> re.Pattern[str]:
    """Return a pattern for a path with either slash, or with the doubled ones of a quoted Windows path."""
    spelled = r"[\\/]{1,2}".join(map(re.escape, re.split(r"[\\/]", str(path))))
    return re.compile(rf"(?<![\w>~]){spelled}(?![\w-])", re.IGNORECASE if os.name == "nt" else 0)
