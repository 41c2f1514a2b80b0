"""Writes A2A 1.0 and 0.3, which differ only in spelling. Strict clients refuse extra fields: ours go in `metadata`."""

from __future__ import annotations

from dataclasses import dataclass

from hermes_codex.base.files import Json
from hermes_codex.base.text import iso_time
from hermes_codex.core.checks import Check
from hermes_codex.core.handouts import Handout
from hermes_codex.core.receipt import Receipt
from hermes_codex.core.task import State, Task
from hermes_codex.core.workstream import context_name

STATE_NAMES = {state: state.name for state in State} | {State.QUEUED: "SUBMITTED", State.RUNNING: "WORKING"}


@dataclass(frozen=True)
class Standard:
    name: str  # "1.0" or "0.3"

    def sent(self, task: Task, history_length: int = 0) -> Json:
        written = self.task(task, history_length)
        return {"task": written} if self.name == "1.0" else written

    def task(self, task: Task, history_length: int = 0) -> Json:
        written: Json = {
            "id": task.id,
            "contextId": context_of(task),
            "status": self.status(task),
            "metadata": metadata(task),
        }
        if task.state is State.COMPLETED:  # on any other task, an artifact would hide the reason from Hermes
            written["artifacts"] = [self.artifact(task)]
        if history_length:
            asked = self.message(task, "user", task.message_id or f"{task.id}-prompt", task.prompt)
            answered = [self.message(task, "agent", f"{task.id}-answer", task.answer)] if task.answer else []
            written["history"] = [asked, *answered][-history_length:]
        return self.tagged("task", written)

    def state(self, state: State) -> str:
        name = STATE_NAMES[state]
        return f"TASK_STATE_{name}" if self.name == "1.0" else name.lower().replace("_", "-")

    def status(self, task: Task) -> Json:
        status: Json = {"state": self.state(task.shown_state), "timestamp": iso_time(task.updated)}
        footnote = task.footnote() if task.is_final and task.state is not State.COMPLETED else ""
        if text := "\n\n".join(filter(None, [task.status or task.answer, footnote])):
            about = task.request.id if task.request else task.state.value
            status["message"] = self.message(task, "agent", f"{task.id}-{about}", text)
        return status

    def artifact(self, task: Task) -> Json:
        # Hermes shows its model only the first artifact, so the receipt is that artifact's second part.
        texts = [task.answer, *([f"\n{footnote}"] if (footnote := task.footnote()) else [])]
        parts = [*map(self.text_part, texts), *map(self.file_part, task.handouts)]
        return {"artifactId": f"{task.id}-result", "name": f"{task.agent_name} result", "parts": parts}

    def message(self, task: Task, role: str, message_id: str, text: str) -> Json:
        role = f"ROLE_{role.upper()}" if self.name == "1.0" else role
        ids = {"messageId": message_id, "contextId": context_of(task), "taskId": task.id}
        return self.tagged("message", ids | {"role": role, "parts": [self.text_part(text)]})

    def text_part(self, text: str) -> Json:
        return {"text": text, "mediaType": "text/plain"} if self.name == "1.0" else {"kind": "text", "text": text}

    def file_part(self, file: Handout) -> Json:
        if self.name == "1.0":
            return {"raw": file.base64, "filename": file.name, "mediaType": file.media_type}
        return {"kind": "file", "file": {"bytes": file.base64, "name": file.name, "mimeType": file.media_type}}

    def tagged(self, kind: str, value: Json) -> Json:
        return value if self.name == "1.0" else {"kind": kind} | value


V1, V03 = Standard("1.0"), Standard("0.3")


def bare_state_name(name: str) -> str:
    """Return a state's name in capitals and with no prefix, however a dialect spells it."""
    return name.upper().replace("-", "_").removeprefix("TASK_STATE_")


def handouts_in(written: Json) -> list[Handout]:
    """Return the files in a task that 1.0 or the original's dialect wrote."""
    return [Handout(part["filename"], part["raw"]) for part in written["artifacts"][0]["parts"] if "raw" in part]


def context_of(task: Task) -> str:
    """Return the context id to show for a task. If the caller gave one, it is never replaced."""
    return task.caller_context or task.context_id


def metadata(task: Task) -> Json:
    found = {
        "resolvedContextId": task.context_id,
        "sessionId": task.session_id,
        "resumedFromNew": task.thread_replaced,
        "reason": task.reason,
        **vars(task.options),
        "standing": task.standing,
        "notices": list(task.notices),
        "ephemeral": not task.is_stored,
        "attachments": [one.name for one in task.attachments],
        "waiting": write_wait(task),
        "request": write_request(task),
        "remarks": write_remarks(task),
        "follows": task.follows,
        "after": list(map(context_name, task.after)),
        "inbox": not task.blocking and bool(task.inbox),
        "lastHeartbeat": task.heartbeat and iso_time(task.heartbeat),
        "lastActivity": not task.is_final and iso_time(task.last_activity),
        "receipt": task.receipt and write_receipt(task.receipt),
    }
    return {name: value for name, value in found.items() if value}


def write_wait(task: Task) -> Json | None:
    """Return what a task waits for besides its turn, or None. `paused` says that the wait may be long."""
    if not (wait := task.wait):
        return None
    until = iso_time(wait.until) if wait.until else None  # a task that is held for another has no such time
    return {"reason": wait.reason, "until": until, "paused": task.is_paused}


def write_request(task: Task) -> Json | None:
    """Return the request on which a task's agent waits, or None. `text` has all of it, ready to show."""
    if not (request := task.request):
        return None
    times = {"since": iso_time(request.since), "until": iso_time(request.until)}
    return vars(request) | times | {"choices": list(request.choices), "text": request.words(task.agent_name)}


def write_remarks(task: Task) -> list[Json]:
    """Return what the agent said to the person on the way. `open` marks those that a plain message would reply to."""
    still_open = task.open_remarks
    return [
        {"text": one.text, "question": one.is_question, "open": one in still_open, "words": one.words(task.agent_name)}
        for one in task.remarks
    ]


def write_check(check: Check) -> Json:
    named = ("command", "exit_code", "output", "repairs", "verdict")
    return {name: getattr(check, name) for name in named} | {
        "stale": check.is_stale,
        "edited": [*check.edited],
        "summary": check.headline(),
    }


def write_receipt(receipt: Receipt) -> Json:
    changes, tokens, found = receipt.changes, receipt.tokens, receipt.in_force
    return {
        "summary": receipt.summary(),
        "check": receipt.check and write_check(receipt.check),
        "notChecked": receipt.is_unchecked,
        "carried": list(receipt.carried),
        "conflicts": list(receipt.conflicts),
        "method": changes.method,
        "fileCount": changes.total,
        "files": [
            {"path": file.path, "kind": file.kind, "added": file.added, "removed": file.removed, "binary": file.binary}
            | ({"oldPath": file.old_path} if file.old_path else {})
            | ({"ignored": True} if file.ignored else {})
            | ({"doubtful": True} if file.doubtful else {})
            for file in changes.files
        ],
        "unchecked": changes.unchecked,
        "hasDiff": bool(changes.diff),
        "commandCount": receipt.command_count,
        "commands": [{"command": one.command, "exitCode": one.exit_code} for one in receipt.commands],
        "tokens": {"cachedInput" if name == "cached_input" else name: number for name, number in tokens.items()},
        "queuedSeconds": receipt.queued_seconds,
        "runSeconds": receipt.run_seconds,
        "denied": list(receipt.denied),
        "caveats": list(receipt.caveats),
        "blocked": [{"what": one.what, "need": one.need.value, "remedy": one.remedy} for one in receipt.blocked],
        "decisions": [vars(one) for one in receipt.decisions],
        "added": list(receipt.added),
        "next": receipt.next_steps,
        "inForce": found
        and {
            "sandbox": found.sandbox,
            "network": found.network,
            "extraRoots": [*found.extra_roots],
            "reach": found.reach,
            "hosts": [*found.hosts],
        },
    }
