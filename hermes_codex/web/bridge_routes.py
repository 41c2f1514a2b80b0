"""Plain routes about the bridge as a whole: its status, its queue, its workstreams, and stopping it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import replace

from hermes_codex.a2a.standard import write_wait
from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.loose import text_at
from hermes_codex.base.text import iso_time
from hermes_codex.base.version import VERSION
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.contexts import Standing
from hermes_codex.bridge.running.dependencies import held_contexts
from hermes_codex.core.options import AGENTS, PACKAGES, Options
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import OPERATOR, Direction, State, Task
from hermes_codex.core.workstream import context_name
from hermes_codex.executors.codex.executor import Codex
from hermes_codex.executors.codex.sandbox import Sandbox
from hermes_codex.executors.launcher import find_program
from hermes_codex.executors.turns import turn_for
from hermes_codex.outbox import spool
from hermes_codex.store.shelf import damaged_files
from hermes_codex.web.http.messages import Request, Response, json_response, worded_response


class BridgeRoutes:
    """Answers the routes that are about no single task."""

    def __init__(self, bridge: Bridge, shut_down: Callable[[], None]) -> None:
        self._bridge, self._shut_down = bridge, shut_down

    def status(self, request: Request) -> Response:
        settings = self._bridge.settings
        ours = [task for task in self._bridge.ledger.unfinished() if task.direction is Direction.OUTBOUND]
        defaults, (sandbox, warnings) = settings.policy.defaults, self._default_run()
        return worded_response(
            {
                "version": VERSION,
                "url": request.base_url,
                "pid": os.getpid(),
                "uptime_seconds": round(time.monotonic() - self._bridge.began, 2),
                "code_dir": str(CODE_ROOT),
                "state_dir": str(settings.state.root),
                "auth": bool(settings.token),
                "agent": defaults.agent,
                "programs": dict(settings.programs),
                "agents": {agent: _whereabouts(agent, settings) for agent in AGENTS},
                "workspace": defaults.workspace,
                "allowed_workspaces": list(map(str, settings.policy.roots)),
                "sandbox": defaults.sandbox,
                "sandbox_added": sandbox.added,
                "sandbox_gaps": sandbox.gaps,
                "sandbox_network": sandbox.reach,
                "sandbox_notes": sandbox.notes,
                "allow_network": settings.policy.allow_network,
                "allow_packages": PACKAGES in settings.policy.choices("network"),
                "allowed_domains": settings.domains,
                "approvals": settings.approvals,
                "approval_wait": settings.approval_wait,
                "approval_warnings": warnings,
                "passphrase_lacking": self._bridge.service.decisions.authority.lack(),
                "revealed": settings.revealed,
                "unconfined": settings.unconfined,
                "model": defaults.model,
                "allow_callback": settings.allow_callback,
                "max_concurrent": settings.max_concurrent,
                "isolate": settings.policy.isolate,
                "max_isolated": settings.max_isolated,
                "max_queue": settings.max_queue,
                "sync_wait": settings.sync_wait,
                "codex_timeout": settings.run_timeout,
                "running": sum(task.state is State.RUNNING for task in ours),
                "queued": sum(task.state is State.QUEUED for task in ours),
                "limit_wait": settings.limit_wait,
                "waiting": _waiting(ours),
                "asking": [
                    {"task": task.id, "request": task.request.id, "status": task.request.heading(task.agent_name)}
                    for task in ours
                    if task.request
                ],
                "runs_without_files": self._bridge.dispatcher.runs_without_files(),
                "outbox_backlog": len(spool.call_files(settings.state.outbox)),
                "warnings": list(settings.warnings),
                "damaged_files": list(map(str, damaged_files(settings.state))),
            }
        )

    def _default_run(self) -> tuple[Sandbox, list[str]]:
        """Return the sandbox that a task for Codex gets if it names no option, and any warnings about its approvals."""
        settings, codex = self._bridge.settings, self._bridge.executors["codex"]
        assert isinstance(codex, Codex)
        try:
            turn = turn_for(settings, replace(settings.policy.defaults, agent="codex"))
            return codex.sandbox(turn), codex.approval_warnings(replace(turn, approvals=settings.approvals))
        except (SetupError, OSError):  # `agents` and the tasks themselves say why
            return Sandbox(reach=""), []

    def retry(self, request: Request) -> Response:
        body, dispatcher = request.json(), self._bridge.dispatcher
        owner, context = text_at(body, "owner"), text_at(body, "context")
        context_ids = self._bridge.contexts.generations_of(owner, context) if context else ()
        waiting = [*dispatcher.try_now(), *dispatcher.release(owner, context_ids)]
        held = held_contexts(task for task in dispatcher.queue() if task.owner == owner)
        return json_response({"ok": True, "tasks": [task.id for task in waiting], "held": [*map(context_name, held)]})

    def shutdown(self, request: Request) -> Response:
        self._bridge.service.decisions.authority.check_stop(text_at(request.json(), "permit"))
        self._shut_down()
        return json_response({"ok": True})

    def workstreams(self, request: Request) -> Response:
        return json_response({"workstreams": list(map(_write_standing, self._bridge.contexts.listing()))})

    def end_generation(self, request: Request, name: str, *, rotate: bool) -> Response:
        stream = self._bridge.contexts.end_generation(OPERATOR, name, rotate=rotate)
        return json_response({"ok": True, "name": stream.name, "context_id": stream.context_id()})


def _waiting(tasks: list[Task]) -> list[Json]:
    """Return each reason for which unfinished tasks are not getting on, with those tasks' ids."""
    by_status: dict[str, list[Task]] = {}
    for task in filter(lambda task: task.status, tasks):
        by_status.setdefault(task.status, []).append(task)
    return [
        {"status": status, "tasks": [task.id for task in alike]} | (write_wait(alike[0]) or {})
        for status, alike in by_status.items()
    ]


def _whereabouts(agent: str, settings: Settings) -> Json:
    """Return the program that a task would start now, or why there is none."""
    try:
        return {"program": str(find_program(agent, settings.programs.get(agent, ""), settings.environ)), "problem": ""}
    except (SetupError, OSError) as error:
        return {"program": "", "problem": str(error)}


def _write_standing(standing: Standing) -> Json:
    stream, generation, conversation = standing.workstream, standing.generation, standing.conversation
    options = conversation.options or Options()
    session = conversation.session_for(options)
    moments = {
        "created_at": generation.opened,
        "last_used_at": conversation.last_used or generation.opened,
        "last_success_at": conversation.last_success,
        "closed_at": generation.closed,
    }
    is_open = generation.closed is None
    return {
        "name": stream.name,
        "owner": stream.owner,
        "generation": generation.number,
        "context_id": stream.context_id(generation.number),
        "session_id": session.id if session else "",
        "profile": "",
        "workspace": options.workspace,
        "model": options.model,
        "message_count": standing.health.messages,
        "estimated_tokens": standing.health.context_tokens,
        "file_size": standing.health.transcript_bytes,
        "idle_days": round(standing.health.idle_days, 2),
        "status": "active" if is_open else "archived",
        "rotate_reason": generation.reason,
        "ephemeral": stream.ephemeral,
        "warnings": standing.health.warnings() if is_open else {},
    } | {name: iso_time(moment) if moment else "" for name, moment in moments.items()}
