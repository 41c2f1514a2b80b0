"""One call to Hermes from end to end: guard against loops, take the turn, ask, report, and word the result."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from dataclasses import replace

from hermes_codex.clients.bridge.courier import Courier
from hermes_codex.clients.hermes import via_cli, via_gateway
from hermes_codex.clients.hermes.a2a import A2aClient, gateway_token
from hermes_codex.clients.hermes.exchange import Ending, Outcome, Question, unsent
from hermes_codex.clients.hermes.inflight import InFlight
from hermes_codex.clients.hermes.settings import CLI_SCHEME, read_settings
from hermes_codex.clients.hermes.turns import Turns
from hermes_codex.errors import SetupError
from hermes_codex.files import Json
from hermes_codex.mcp.catalog import MAX_REPLY, Call, text_result
from hermes_codex.mcp.log import log, log_failure
from hermes_codex.mcp.progress import showing_progress
from hermes_codex.origin import Origin, origin_of
from hermes_codex.outbox.writer import CallReport, OutboxWriter
from hermes_codex.redact import redact
from hermes_codex.state_dir import StateDir
from hermes_codex.system import host
from hermes_codex.text import clip, duration

_OPEN_FILES = 2_048  # for 256 calls at once; macOS starts a process with room for 256 files in all
WILL_MOVE = " The next call on this context begins a fresh conversation in Hermes, so restate what it needs."
CALLBACK_REFUSED = (
    "You are working on a task that came through the bridge, and calling Hermes from it could make the two agents "
    "loop. Do the task yourself, and put any question for Hermes in your final answer. "
    "The operator can allow such calls by starting the bridge with --allow-callback."
)


class CallHermes:
    def __init__(self, environ: Mapping[str, str]) -> None:
        with contextlib.suppress(OSError, ValueError):
            host.allow_many_files(_OPEN_FILES)
        self._environ = environ
        self._settings = read_settings(environ)
        self._state = StateDir.locate(environ)
        self._turns = Turns(self._state, log)
        self._in_flight = InFlight(self._settings.state_file, log)
        self._courier = Courier(self._state, environ, log)
        self._outbox = OutboxWriter(self._state, "hermes_mcp", self._courier.carry, log)

    def run(self, call: Call) -> Json:
        message, profile = call.arguments["message"], call.arguments["profile"]
        context = call.arguments.get("context_id") or f"ctx-{os.urandom(16).hex()}"
        timeout = self._settings.task_timeout
        report = self._outbox.start(profile, context, message, timeout + via_gateway.LONGEST_CANCEL)
        question = Question(message, timeout, call.cancelled, report.gateway_state)
        try:
            with showing_progress(call, f"Hermes ({profile})"):
                outcome = self._ask(call, question, context)
        except SetupError as error:
            outcome = unsent("configuration", str(error))
        except Exception:
            log_failure("A call")
            text = "The MCP server hit a bug; its log has the details. The work may have run: check before you retry."
            outcome = Outcome(category="internal_error", error=text)
        return _conclude(outcome, report, context, is_new="context_id" not in call.arguments)

    def tidy_up(self) -> None:
        """Deal with what earlier calls and servers left behind."""
        self._courier.carry_leftovers()
        self._turns.prune()
        self._in_flight.settle(self._gateway, self._turns.in_use)

    def close(self) -> None:
        self._courier.close()

    def _ask(self, call: Call, question: Question, context: str) -> Outcome:
        if origin_of(call.meta, self._environ, self._state) is Origin.RUN:
            return unsent("callback_refused", CALLBACK_REFUSED, state="REJECTED")
        profile = call.arguments["profile"]
        url, gateway = self._settings.profiles[profile], self._gateway(profile)
        command = [] if gateway else via_cli.command_for(url, self._environ)
        turn = self._turns.take(gateway.identity if gateway else url, context, question)
        if turn is None:
            reason = f"An earlier call on this context is still running after {duration(question.timeout / 2)}."
            return question.gave_up("busy", f"{reason} Wait for its answer, or use another context_id.")
        with contextlib.closing(turn):
            if gateway:
                record = self._in_flight.record(profile, turn.conversation)
                outcome = via_gateway.ask(gateway, question, turn.conversation, record, self._settings.poll_interval)
            else:
                outcome = via_cli.ask(command, self._environ, question, turn.session)
            turn.end(outcome)
        if outcome.ending is Ending.UNSENT:
            return outcome
        notice = turn.notice
        if not (gateway or turn.session or notice) and "context_id" in call.arguments:
            notice = "No earlier session is known for this context, so Hermes began a new one."
        return replace(outcome, notice=f"{notice} {outcome.notice}".strip())

    def _gateway(self, profile: str) -> A2aClient | None:
        url = self._settings.profiles.get(profile)
        if url is None or url.startswith(CLI_SCHEME):
            return None
        return A2aClient(url, gateway_token(self._environ, self._state), self._settings.http_timeout)


def _conclude(outcome: Outcome, report: CallReport, context: str, *, is_new: bool) -> Json:
    """Report the end, and word it. The first block is Hermes's reply and nothing else; our notes follow it."""
    error = ""
    if outcome.category:
        ids = f"context_id: {context}" + (f"; Hermes task: {outcome.task_id}" if outcome.task_id else "")
        warning = WILL_MOVE if outcome.ending is Ending.OPEN else ""
        error = f"[{outcome.category}] {clip(redact(outcome.error), MAX_REPLY)}{warning}\n({ids})"
        log(f"A call ended with {outcome.category}" + (f" (task {outcome.task_id})." if outcome.task_id else "."))
    report.finish(outcome.state, reply=outcome.reply, error=error, category=outcome.category, notice=outcome.notice)
    notes = [outcome.notice] if outcome.notice else []
    if outcome.state == "INPUT_REQUIRED":
        notes.append(f'Hermes asks this before it goes on. Answer by calling again with context_id "{context}".')
    elif is_new and not error:
        notes.append(f'To follow up, call again with context_id "{context}".')
    return text_result(error or clip(outcome.reply, MAX_REPLY), *(f"[note] {n}" for n in notes), failed=bool(error))
