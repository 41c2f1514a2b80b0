"""Checks a message that starts its conversation as a fork of one of the person's own Codex threads."""

from __future__ import annotations

from dataclasses import replace

from hermes_codex.base.errors import Conflict, InvalidParams
from hermes_codex.base.loose import text_at
from hermes_codex.base.text import one_line
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.option_lines import TaskRequest
from hermes_codex.core.settings import Settings, codex_home
from hermes_codex.core.task import Task
from hermes_codex.executors.codex.home import CodexHome
from hermes_codex.executors.launcher import find_program


def in_the_threads_folder(request: TaskRequest, thread_id: str, settings: Settings) -> TaskRequest:
    """Return the request, for Codex, and in the thread's own folder unless it names another."""
    folder = CodexHome(codex_home(settings.environ)).folder_of(thread_id)
    if folder is None:
        listing = "`hermes-codex-bridge threads` lists those that it has."
        raise InvalidParams(f'Codex has no thread "{one_line(thread_id, 60)}". Nothing was run. {listing}')
    if request.asked.get("agent", "codex") != "codex":
        raise InvalidParams("Only Codex can go on from a Codex thread. Nothing was run.")
    if not (folder or "workspace" in request.asked):
        folder = _ask_for_folder(thread_id, settings)
    return replace(request, asked={"workspace": folder, "agent": "codex"} | request.asked)


def check_is_first(ledger: Ledger, task: Task) -> None:
    if ledger.unfinished(task.conversation) or ledger.conversation(task.owner, task.context_id).sessions:
        raise Conflict("That context has a thread of its own already. Nothing was run. Give the fork a new context.")


def _ask_for_folder(thread_id: str, settings: Settings) -> str:
    """Ask Codex where a thread began, since its transcript is compressed."""
    from hermes_codex.clients.codex.app_server import app_server  # rarely needed, and the idle bridge's memory counts
    from hermes_codex.clients.codex.program import Program

    path = find_program("codex", settings.programs.get("codex", ""), settings.environ)
    with app_server(Program(path, settings.environ)) as codex:
        return text_at(codex.request("thread/read", threadId=thread_id), "thread", "cwd")
