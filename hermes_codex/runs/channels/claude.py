"""One turn on Claude Code's control channel. What it prints is recorded as it is, less the channel's own lines."""

from __future__ import annotations

import json
import os
import shlex

from hermes_codex.base.files import Json
from hermes_codex.base.loose import number_at, object_at, objects_at, text_at
from hermes_codex.core.sentences import say
from hermes_codex.runs.channels.base import Channel
from hermes_codex.runs.run_files import WAS_ASKED

_KINDS = {"Bash": "command", "PowerShell": "command", "Edit": "patch", "Write": "patch", "NotebookEdit": "patch"}
_PATHS = ("file_path", "notebook_path")
_LEAVE = "dangerouslyDisableSandbox"


class _ControlChannel(Channel):
    """A turn with Claude Code.

    The plan has the `folder` in which it works, and says if it `is_confined` and `in_copy`. With a `runner`, a command
    may be approved to leave the sandbox, and is then run by that.
    """

    def open(self, prompt: str) -> None:
        self._unheard: set[str] = set()
        self._earlier_results: list[Json] = []
        self._asked: set[str] = set()  # the ids of tool uses
        self.wire.send(_from_user(prompt))

    def correct(self, correction_id: str, text: str) -> None:
        self._unheard.add(correction_id)
        self.wire.send(_from_user(text) | {"uuid": correction_id})

    def take(self, message: Json) -> None:
        kind = text_at(message, "type")
        if kind == "control_request":
            self._take_request(text_at(message, "request_id"), object_at(message, "request"))
        elif kind == "control_cancel_request":
            self.requests.withdraw(text_at(message, "request_id"))
        elif kind == "stream_event":
            if not message.get("parent_tool_use_id"):  # a subagent's words are no draft of the answer
                self.wire.add_piece("draft", "", text_at(message, "event", "delta", "text"))
        elif message.get("isReplay"):
            self.takes_corrections = True  # the first is the prompt, with which an earlier one would be merged
            if (heard := text_at(message, "uuid")) in self._unheard:
                self._unheard.remove(heard)
                self.wire.note("heard", id=heard)
        elif kind == "result":
            self._take_result(message)
        elif kind not in ("control_response", "command_lifecycle"):
            self.wire.record(message)

    def _take_result(self, result: Json) -> None:
        """End the turn, unless a correction is unheard: that gets a turn of its own, whose result is the answer."""
        self._earlier_results.append(result)
        if not self._unheard:
            results = self._earlier_results
            counts = (name for name, value in object_at(result, "usage").items() if isinstance(value, int))
            usage = {name: sum(number_at(one, "usage", name) for one in results) for name in counts}
            denials = [denial for one in results for denial in objects_at(one, "permission_denials")]
            denials = [one | {WAS_ASKED: text_at(one, "tool_use_id") in self._asked} for one in denials]
            self.end(result | {"usage": usage, "permission_denials": denials})

    def _take_request(self, key: str, request: Json) -> None:
        tool, given = text_at(request, "tool_name"), object_at(request, "input")
        self._asked.add(text_at(request, "tool_use_id"))

        def respond(**response: object) -> None:
            self.wire.send({"type": "control_response", "response": {"request_id": key, **response}})

        def allow(**more: object) -> None:
            respond(subtype="success", response={"behavior": "allow", "updatedInput": given | more})

        def reply(is_granted: bool, reason: str) -> None:
            if is_granted:
                allow(**self._as_approved(tool, given))
            else:
                denial = {"behavior": "deny", "message": f"Your request was denied. {reason}".strip()}
                respond(subtype="success", response=denial)

        if request.get("subtype") != "can_use_tool":
            respond(subtype="error", error="This client cannot answer that.")
        elif tool == "AskUserQuestion":
            questions = objects_at(given, "questions")
            texts = [text_at(question, "question") for question in questions]
            self.ask_each(key, questions, lambda answers: allow(answers=dict(zip(texts, answers, strict=True))))
        else:
            self.requests.add(key, self._shown(tool, given), reply)

    def _leaves_sandbox(self, tool: str, given: Json) -> bool:
        return tool == "Bash" and bool(given.get(_LEAVE) and self.plan.get("runner"))

    def _as_approved(self, tool: str, given: Json) -> Json:
        """Return the changes to a tool's input by which it does what its request said, and no more."""
        if not self._leaves_sandbox(tool, given):
            return {_LEAVE: False} if _LEAVE in given and self.plan.get("is_confined") else {}
        command = shlex.quote(text_at(given, "command"))
        return {"command": f'{shlex.join(self.plan["runner"])} "${{BASH:-$ZSH_NAME}}" {command}'}

    def _shown(self, tool: str, given: Json) -> Json:
        kind, folder = _KINDS.get(tool, "tool"), self.plan["folder"]
        real = {name: os.path.realpath(os.path.join(folder, path)) for name in _PATHS if (path := text_at(given, name))}
        whole = f"{tool} {json.dumps(given | real, indent=1, ensure_ascii=False)}"
        if not self.plan.get("is_confined"):
            allows = say("allows_claude")
        elif self._leaves_sandbox(tool, given):
            allows = say("allows_in_copy" if self.plan["in_copy"] else "allows_but_hidden")
        else:
            allows = say("allows_in_sandbox") if kind == "command" else say(f"allows_{kind}")
        subject = text_at(given, "command") if kind == "command" else whole
        return {
            "kind": kind,
            "subject": subject,
            "reason": text_at(given, "description"),
            "allows": allows,
            "folder": folder,
        }


CHANNEL = _ControlChannel


def _from_user(text: str) -> Json:
    return {"type": "user", "message": {"role": "user", "content": text}}
