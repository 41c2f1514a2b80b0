"""The base class of the agents' two-way protocols, as the keeper uses them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from hermes_codex.base.files import Json
from hermes_codex.base.loose import objects_at, text_at
from hermes_codex.runs.channels.requests import Requests
from hermes_codex.runs.channels.wire import Wire


class Channel:
    """One turn with an agent. Its module defines a subclass named `CHANNEL`, and its executor writes the `plan`."""

    def __init__(self, wire: Wire, requests: Requests, plan: Json) -> None:
        self.wire, self.requests, self.plan = wire, requests, plan
        self.takes_corrections = False

    def open(self, prompt: str) -> None:
        raise NotImplementedError

    def take(self, message: Json) -> None:
        """Act on one message from the agent."""
        raise NotImplementedError

    def correct(self, correction_id: str, text: str) -> None:
        """Pass a correction on. Once the agent has it, the channel notes "heard" with that id."""
        raise NotImplementedError

    def tend(self) -> None:
        """Do what is due besides the agent's messages. It is called many times a second."""

    def close(self) -> None:
        """End whatever the channel has started itself."""

    def end(self, last_line: Json) -> None:
        """Record the turn's final event, and let the agent go."""
        self.takes_corrections = False
        self.requests.withdraw()
        self.close()
        self.wire.record(last_line)
        self.wire.hang_up()

    def ask_each(self, key: object, questions: Sequence[Json], reply: Callable[[list[str]], None]) -> None:
        """Put the agent's questions one at a time, and `reply` with all of their answers."""
        answers: list[str] = []

        def keep(is_answered: bool, text: str) -> None:
            answers.append(text if is_answered else f"(No answer was given. {text} Use your own judgment.)")
            if len(answers) == len(questions):
                reply(answers)

        for question in questions:
            options = ((text_at(one, "label"), text_at(one, "description")) for one in objects_at(question, "options"))
            choices = [": ".join(filter(None, option)) for option in options]
            request = {"kind": "question", "subject": text_at(question, "question"), "choices": choices}
            self.requests.add(key, request, keep)
        if not questions:
            reply([])
