"""Imports a state directory of the original program, which is only read."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json, key_for, read_json, write_atomic, write_json
from hermes_codex.base.invocation import typed_command
from hermes_codex.base.loose import number_at, objects_at, text_at
from hermes_codex.base.state_dir import StateDir, read_token
from hermes_codex.base.text import count, parse_time
from hermes_codex.core import records
from hermes_codex.core.conversation import RECENT_TASKS, Conversation, Session
from hermes_codex.core.options import Options
from hermes_codex.core.task import OPERATOR, Direction, ReportedCall, State, Task, conversation_key
from hermes_codex.core.workstream import Generation, Workstream, workstream_name
from hermes_codex.store.shelf import Shelf
from hermes_codex.store.tasks import TaskStore

_ENDED = {f"TASK_STATE_{state.name}": state for state in State if state not in (State.QUEUED, State.RUNNING)}
_INTERRUPTED = "This was unfinished when the history was imported, so its result is unknown. It was not run again."


@dataclass
class Imported:
    """What an import brought over, and what it had to skip."""

    source: Path
    tasks: int = 0
    threads: int = 0
    workstreams: int = 0
    tokens: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        amounts = {"task": self.tasks, "thread": self.threads, "workstream": self.workstreams, "token": self.tokens}
        listed = ", ".join(count(number, noun) for noun, number in amounts.items())
        headline = f"Imported from {self.source}: {listed}. Its files were left as they are."
        return "\n".join([headline, *self.notes, *self.problems])


def is_original(folder: Path) -> bool:
    return (folder / "tasks.json").is_file() or (folder / "sessions.json").is_file()


def was_imported(state: StateDir, source: Path) -> bool:
    return _marker(state, source).exists()


def import_original(state: StateDir, source: Path) -> Imported:
    """Copy the original's tasks, threads, workstreams and tokens from `source`.

    The caller holds the state directory's lock. What is here already wins, so this can be repeated.
    """
    if not is_original(source):
        raise SetupError(f"{source} has no tasks.json or sessions.json. Name the original's .codex-a2a folder.")
    result, store = Imported(source), TaskStore(state)
    tasks = list(_read_tasks(source, result))
    live = {task.id for task in store.load_live()}
    new = [task for task in tasks if task.id not in live and store.entry(task.id) is None]
    store.add_finished(new)
    if store.index.is_stale():
        store.repair_index(store.unlisted_rows())
    result.tasks = len(new)

    registry = _read(source / "sessions.json", result)
    streams = registry.get("workstreams")
    entries = [entry for entry in streams.values() if isinstance(entry, dict)] if isinstance(streams, dict) else []
    result.threads = _import_conversations(state, tasks, [*entries, *objects_at(registry, "sessions")])
    result.workstreams = _import_workstreams(state, entries)
    result.tokens = _import_tokens(state, source, result)
    if not result.problems:
        write_json(_marker(state, source), {"source": str(source)})
    return result


def _marker(state: StateDir, source: Path) -> Path:
    # A directory that was taken over where it stood may be moved later.
    return state.root / f"imported-{'in-place' if source == state.root else key_for(str(source))[:8]}.json"


def _read(path: Path, result: Imported) -> Json:
    try:
        return read_json(path)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        result.problems.append(f"{path} was skipped: {error}. Mend it, then run `{typed_command()} import` on it.")
        return {}


def _read_tasks(source: Path, result: Imported) -> Iterator[Task]:
    for number, record in enumerate(objects_at(_read(source / "tasks.json", result), "tasks"), 1):
        if re.fullmatch(r"[\w.-]{1,128}", text_at(record, "id")):
            yield _task(record, source)
        else:
            result.problems.append(f"Task {number} of {source / 'tasks.json'} was skipped: it has no usable id.")


def _task(record: Json, source: Path) -> Task:
    created = _time(record, "created_at")
    finished = _time(record, "finished_at") or _time(record.get("status"), "timestamp") or created
    state = _ENDED.get(text_at(record, "status", "state"), State.FAILED)
    said = "".join(text_at(part, "text") for part in objects_at(record, "status", "message", "parts"))
    task = Task(record["id"], Direction.OUTBOUND, state, text_at(record, "contextId"), "", created, finished)
    task = replace(task, started=created, finished=finished)
    if text_at(record, "direction") == "inbound":
        names = ("source", "operation_id", "profile", "gateway_task_id", "gateway_state")
        task = replace(
            task,
            direction=Direction.INBOUND,
            prompt=text_at(record, "message_summary"),
            answer=text_at(record, "reply_summary"),
            reason=text_at(record, "error_category"),
            call=records.load(ReportedCall, {name: text_at(record, name) for name in names}),
        )
    else:
        task = replace(
            task,
            prompt=text_at(record, "summary"),  # all that the original kept of it
            options=Options(agent="codex"),
            session_id=text_at(record, "session_id"),
            thread_replaced=record.get("resumed_from_new") is True,
            answer=(_answer(record, source) or said) if state is State.COMPLETED else "",
            status="" if state is State.COMPLETED else said,
        )
    was_unfinished = text_at(record, "status", "state") not in _ENDED
    return replace(task, reason="lost", status=_INTERRUPTED) if was_unfinished else task


def _answer(record: Json, source: Path) -> str:
    with contextlib.suppress(FileNotFoundError):
        if answer := (source / "results" / f"{record['id']}.txt").read_text(encoding="utf-8-sig", errors="replace"):
            return answer
    parts = (part for artifact in objects_at(record, "artifacts") for part in objects_at(artifact, "parts"))
    return "".join(text_at(part, "text") for part in parts)


def _import_conversations(state: StateDir, tasks: list[Task], entries: list[Json]) -> int:
    ran: dict[str, list[Task]] = {}
    for task in tasks:
        if task.direction is Direction.OUTBOUND and task.state is not State.REJECTED:
            ran.setdefault(task.context_id, []).append(task)
    threads = {text_at(one, "context_id"): text_at(one, "session_id") for one in entries if text_at(one, "session_id")}
    counted = {text_at(one, "context_id"): one for one in entries if "message_count" in one}
    shelf, imported = Shelf(state, "conversations", Conversation), 0
    for context_id in {*ran, *threads}:
        key, own, counters = conversation_key(OPERATOR, context_id), ran.get(context_id, []), counted.get(context_id)
        if shelf.get(key) is None:
            turns = max(len(own), number_at(counters, "message_count"))
            session = Session(threads.get(context_id, ""), turns, number_at(counters, "estimated_tokens"))
            conversation = Conversation(
                sessions={"codex": session} if session.id else {},
                recent=tuple(task.id for task in own[-RECENT_TASKS:]),
                last_used=max([_time(counters, "last_used_at"), *(task.updated for task in own)]),
                last_success=max((task.updated for task in own if task.state is State.COMPLETED), default=0.0),
            )
            shelf.put(key, conversation)
            imported += bool(session.id)
    return imported


def _import_workstreams(state: StateDir, entries: list[Json]) -> int:
    generations: dict[str, list[Generation]] = {}
    for entry in entries:
        name, number = workstream_name(text_at(entry, "context_id"))
        is_open = text_at(entry, "status") in ("", "active", "warning")
        closed = None if is_open else _time(entry, "closed_at") or _time(entry, "last_used_at")
        if name and number:
            generation = Generation(number, _time(entry, "created_at"), closed, text_at(entry, "rotate_reason"))
            generations.setdefault(name, []).append(generation)
    shelf = Shelf(state, "workstreams", Workstream)
    new = {name: found for name, found in generations.items() if shelf.get(key_for(OPERATOR, name)) is None}
    for name, found in new.items():
        *older, last = sorted(found, key=lambda generation: generation.number)
        archived = (replace(generation, closed=generation.closed or last.opened) for generation in older)
        shelf.put(key_for(OPERATOR, name), Workstream(name, OPERATOR, (*archived, last), last.number))
    return len(new)


def _import_tokens(state: StateDir, source: Path, result: Imported) -> int:
    imported = 0
    for target in (state.token_file, state.inbound_token_file):
        token = read_token(source / target.name)
        if not token and target == state.inbound_token_file and (source / "inbound.env").is_file():
            settings = (source / "inbound.env").read_text(encoding="utf-8-sig", errors="replace")
            token = "".join(re.findall(r"^\s*INBOUND_REPORT_TOKEN\s*=\s*[\"']?([!#-&(-~]+)", settings, re.M)[-1:])
        if token and not (ours := read_token(target)):
            write_atomic(target, token.encode() + b"\n")
            imported += 1
        elif token and token != ours:
            result.notes.append(f"{target} was kept. Copy the old token over it if callers still use that one.")
    return imported


def _time(record: object, name: str) -> float:
    try:
        return parse_time(text_at(record, name))
    except ValueError:
        return 0.0
