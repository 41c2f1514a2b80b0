"""Keeps track of what passes between a run's agent and people: its requests, their decisions, and corrections."""

from __future__ import annotations

from collections.abc import Iterable

from hermes_codex.base.files import Json
from hermes_codex.base.text import clip
from hermes_codex.core import records
from hermes_codex.core.asking import AgentRequest, Decision
from hermes_codex.core.events import MAX_DETAIL, Event
from hermes_codex.core.remarks import Remark
from hermes_codex.core.task import Task
from hermes_codex.runs.run_files import NOTE


class Exchanges:
    """One run's open request, decisions, remarks and heard corrections, all read from its files."""

    def __init__(self) -> None:
        self.request: AgentRequest | None = None
        self.decisions: list[Decision] = []
        self.heard: tuple[str, ...] = ()
        self.remarks: tuple[Remark, ...] = ()

    def take_note(self, line: Json, task: Task) -> list[Event]:
        """Take in a line that the keeper wrote, and return what it adds to the timeline."""
        if line[NOTE] == "piece":
            return [Event(line["kind"], line["text"], item=line["item"] if line["kind"] == "output" else "")]
        if line[NOTE] == "heard":
            return self.hear([line["id"]], task)
        if line[NOTE] == "remark":
            self.remarks += (Remark.of(line["id"], line["text"], is_question=line["is_question"]),)
            return [Event("remark", self.remarks[-1].text)]
        if line[NOTE] == "asked":
            self.request = records.load(AgentRequest, line).spelled_out()
            return [Event("request", self.request.words(task.agent_name), item=self.request.id)]
        decision = records.load(Decision, line).shortened()
        self.decisions.append(decision)
        self.request = None if self.request and self.request.id == decision.id else self.request
        return [Event("decision", decision.line())]

    def hear(self, ids: Iterable[str], task: Task) -> list[Event]:
        """Note that the agent has these corrections."""
        new = [one for one in task.corrections if one.id in ids and one.id not in self.heard]
        self.heard += tuple(one.id for one in new)
        return [Event("correction", clip(one.text, MAX_DETAIL)) for one in new]
