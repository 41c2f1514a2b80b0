"""The Hermes that the plugin runs in: which chat is speaking, whether it is busy, and how to start a turn in it.

No other module but `posting` imports Hermes. A private name of Hermes's that is missing costs a route, or has a
restrained call refused. It never fails a person's turn.
"""

from __future__ import annotations

import asyncio
import inspect
import json
import os
import sys
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any

from hermes_codex.access.restraint import is_restrained
from hermes_codex.base.loose import object_at
from hermes_codex.plugin.names import GRANT, UNATTENDED_PLATFORMS

# A chat is the gateway's key of a session, or one of these.
TERMINAL = "terminal"  # of an interactive `hermes chat`
_PLACE = "place "  # and then a platform, a chat and a topic: a cron job has those, and no session
_TOOL_DEADLINE = 420.0  # Hermes's default
CONVERSATION_VARIABLE = "HERMES_CODEX_CONVERSATION"
_OUTSIDE_RUNTIMES = ("codex_app_server", "copilot-acp")
_WAKE_PATIENCE = 10.0
_CRON_TARGET = "HERMES_CRON_AUTO_DELIVER_"


@dataclass(frozen=True)
class Speaker:
    """The person who sent a command."""

    chat: str
    name: str  # who, and where
    place: str = ""  # the same chat, as a cron job names it
    source: object = None  # Hermes's own record of where the message came from

    @property
    def chats(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.chat, self.place)))


class Host:
    """What the plugin asks of the Hermes around it."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._can_inject = "session_key" in inspect.signature(context.inject_message).parameters  # from 0.20
        self._speaker = ContextVar[Speaker | None]("speaker", default=None)

    def note_speaker(self, event: Any, gateway: Any, **_: object) -> None:
        """Note who sent a message, as a `pre_gateway_dispatch` hook, since a command's handler is not told."""
        source = event.source
        self._speaker.set(None)
        if not (source.is_bot or source.platform.value in UNATTENDED_PLATFORMS):
            name = f"{source.user_name or source.user_id}, in {source.platform.value}"
            place = _place(source.platform.value, str(source.chat_id), str(getattr(source, "thread_id", None) or ""))
            self._speaker.set(Speaker(gateway._session_key_for_source(source), name, place, source))

    def speaker(self) -> Speaker | None:
        """Return who sent the command that is being handled. None if it was a program, or Hermes itself."""
        return Speaker(TERMINAL, "the user of Hermes's terminal") if self._terminal() else self._speaker.get()

    def conversation(self) -> str:
        """Return the name that the caller gave this turn's conversation. Its subagents and reviews have it too."""
        process, _, name = os.environ.get(CONVERSATION_VARIABLE, "").partition(" ")
        if process == str(os.getpid()):
            return name
        try:
            return _session("CHAT_ID")
        except ImportError:  # `try_tool` fails too, so no restrained call is sent here
            return ""

    def hold_process(self, conversation: str) -> None:
        """Make all that this process does part of one conversation, even if Hermes loads the plugin afresh."""
        os.environ[CONVERSATION_VARIABLE] = f"{os.getpid()} {conversation}"

    def run_command(self, arguments: list[str]) -> None:
        """Do what `hermes ARGUMENTS` does, in this process, whose command line stays as it was."""
        from hermes_cli.main import main

        sys.argv[1:] = arguments
        main()

    def try_tool(self, name: str, conversation: str) -> object:
        """Send a tool that does nothing on the way that all tools take, as a turn in that conversation would."""
        from gateway.session_context import set_session_vars
        from hermes_cli.middleware import run_tool_execution_middleware

        def in_turn() -> object:
            if self.conversation() != conversation:
                set_session_vars(platform="a2a", chat_id=conversation)
            return run_tool_execution_middleware(name, {}, lambda _: "")

        return copy_context().run(in_turn)

    def resolve(self, path: str, task_id: str | None) -> str:
        """Return the absolute path that Hermes's file tools mean by `path`."""
        from tools.file_tools import _resolve_path_for_task

        return str(_resolve_path_for_task(path, task_id or "default"))

    def outside_runtime(self) -> str:
        """Return the other agent to which Hermes hands its whole turns, if it is set up so."""
        from hermes_cli.config import load_config

        model = object_at(load_config(), "model")
        chosen = {str(model.get(key)).strip().lower() for key in ("openai_runtime", "api_mode", "provider")}
        return next((name for name in _OUTSIDE_RUNTIMES if name in chosen), "")

    def is_attended(self) -> bool:
        """Return True if a person began this turn, and not a program such as a webhook or Codex's `call_hermes`."""
        return _session("PLATFORM") not in UNATTENDED_PLATFORMS and _session("SOURCE") != "tool"

    def chat(self) -> str:
        """Return the chat whose turn this thread is running, or "" if no later turn can be started there."""
        from gateway.session_context import async_delivery_supported

        if self._terminal():
            return TERMINAL
        is_chat = _session("PLATFORM") and self.is_attended() and async_delivery_supported()
        return _session("KEY") if is_chat and self.is_gateway() and self._is_granted() else ""

    def may_delegate(self) -> bool:
        """Return True if this turn is a person's or a cron job's."""
        return (self.is_attended() or _session("PLATFORM") == "cron") and not is_restrained(self.conversation())

    def place(self) -> str:
        """Return this turn's chat as a cron job names it. In a cron job, that is where it reports, or "" if nowhere."""
        from gateway.session_context import get_session_env

        parts = ("PLATFORM", "CHAT_ID", "THREAD_ID")
        is_job = _session("PLATFORM") in ("", "cron")
        platform, chat_id, thread_id = (
            str(get_session_env(f"{_CRON_TARGET}{part}") or "") if is_job else _session(part) for part in parts
        )
        return _place(platform, chat_id, thread_id) if chat_id and platform not in UNATTENDED_PLATFORMS else ""

    def job_chat(self) -> str:
        """Return the chat of the cron job that this thread is running, or ""."""
        return self.place() if _session("PLATFORM") in ("", "cron") else ""

    def longest_call(self) -> float:
        """Return the seconds for which a tool may wait, which is a little less than Hermes gives it."""
        from hermes_cli.config import load_config

        limit = object_at(load_config(), "timeouts", "tools").get("sequential_call")
        return 0.9 * (limit if isinstance(limit, (int, float)) and limit > 0 else _TOOL_DEADLINE)

    def refusal_of(self, tool: str, args: dict[str, Any], about: dict[str, Any]) -> str:
        """Return why the person's own hooks forbid a call that the plugin takes over, or "" if they allow it."""
        if not self._can_inject:  # 0.19 has asked them already
            return ""
        from hermes_cli.plugins import resolve_pre_tool_block

        ids = {name: about.get(name) or "" for name in ("task_id", "session_id", "tool_call_id", "turn_id")}
        return str(resolve_pre_tool_block(tool, args, **ids) or "")

    def is_gateway(self) -> bool:
        """Return True once this process is a gateway in which the plugin can start a turn."""
        if self._can_inject:
            return bool(getattr(self._manager(), "has_gateway_message_injector", False))
        gateway = running_gateway()
        return getattr(gateway, "_running", False) and hasattr(gateway, "_inject_watch_notification")

    def is_busy(self, chat: str) -> bool:
        if chat == TERMINAL:
            return bool(getattr(self._terminal(), "_agent_running", False))
        return chat in getattr(running_gateway(), "_running_agents", ())

    def interjection(self) -> str:
        """Return what the person has sent while this turn's tools ran, and its model has yet to get."""
        try:
            return str(running_gateway()._running_agents[_session("KEY")]._pending_steer or "")
        except (AttributeError, ImportError, LookupError, TypeError):
            return ""

    def wake(self, chat: str, notice: str) -> bool:
        """Start a turn with `notice` as its message. True does not promise that the turn will come, or succeed."""
        if chat == TERMINAL:
            return bool(self._context.inject_message(notice))
        if not self.is_gateway():
            return False
        if self._can_inject:  # which checks the grant in the plugin's own profile, as this thread could not
            return bool(self._context.inject_message(notice, session_key=chat))
        if not self._is_granted():
            return False
        # 0.19 offers plugins no way in. This is how it reports its own background processes.
        gateway = running_gateway()
        waking = gateway._inject_watch_notification(notice, {"session_key": chat})
        return asyncio.run_coroutine_threadsafe(waking, gateway._gateway_loop).result(_WAKE_PATIENCE) is not False

    def is_interrupted(self) -> bool:
        """Return True if Hermes has given up the tool call that this thread is making."""
        from tools.interrupt import is_interrupted

        return bool(is_interrupted())

    def call_tool(self, name: str, arguments: dict[str, Any]) -> None:
        self._context.dispatch_tool(name, arguments)

    def _is_granted(self) -> bool:
        """Return True if Hermes's settings let the plugin start turns in the gateway. 0.19 would not check that itself.

        A gateway that serves several profiles shows this one's settings only to a turn's own thread.
        """
        from hermes_cli.config import load_config

        *section, switch = GRANT.split(".")
        return object_at(load_config(), *section).get(switch) is True

    def _manager(self) -> object:
        return getattr(self._context, "_manager", None)

    def _terminal(self) -> object:
        """Return the interactive `hermes chat` in this process, or None. One that answers a query and exits is none."""
        terminal = getattr(self._manager(), "_cli_ref", None)
        return None if getattr(terminal, "_single_query_mode", False) else terminal


def place_of(chat: str) -> list[str]:
    """Return the platform, the chat's id and the topic of a cron job's chat, and nothing for any other."""
    return list(json.loads(chat.removeprefix(_PLACE))) if chat.startswith(_PLACE) else []


def _place(platform: str, chat_id: str, thread_id: str) -> str:
    return _PLACE + json.dumps([platform.lower(), chat_id, thread_id])


def _session(name: str) -> str:
    from gateway.session_context import get_session_env

    return str(get_session_env(f"HERMES_SESSION_{name}"))


def running_gateway() -> Any:
    """Return the gateway in this process, or None. Importing its module would make this process pass for one."""
    return getattr(sys.modules.get("gateway.run"), "_gateway_runner_ref", lambda: None)()
