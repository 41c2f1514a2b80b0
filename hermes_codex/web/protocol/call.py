"""One A2A request as the verbs see it: who asks, and what they may be shown."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

from hermes_codex.a2a.audience import Audience
from hermes_codex.a2a.dialects import Dialect
from hermes_codex.a2a.standard import V1, Standard
from hermes_codex.base.files import Json
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.core.task import Task
from hermes_codex.web.http.messages import Request


@dataclass(frozen=True)
class A2aCall:
    bridge: Bridge
    request: Request
    dialect: Dialect
    params: Json
    audience: Audience
    traceparent: str
    held: contextlib.ExitStack  # closed once the reply, or the last of a stream, has been made

    @property
    def owner(self) -> str:
        return self.audience.owner

    @property
    def standard(self) -> Standard:
        """Return the call's standard dialect, for a method that the original lacked."""
        return self.dialect if isinstance(self.dialect, Standard) else V1

    def task(self, task_id: str) -> Task:
        """Return the task that the call names. Raises NotFound unless the caller may see it."""
        return self.bridge.service.ticket(task_id, self.owner).task

    def shown(self, task: Task) -> Task:
        """Return the task with words for how it stands, and without what is not the caller's to know."""
        return self.discreet(self.bridge.service.describe(task))

    def discreet(self, task: Task) -> Task:
        return self.bridge.discretion.task(task, self.owner)
