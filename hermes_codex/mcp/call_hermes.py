"""Makes one call to Hermes: guards against loops, takes the turn, asks, reports, and words the result."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent import futures
from dataclasses import replace

from hermes_codex.access.origin import Origin, origin_of
from hermes_codex.access.restraint import Restraint, Restraints, restraint_of
from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system import host
from hermes_codex.base.text import duration, title
from hermes_codex.base.words import spaced
from hermes_codex.clients.bridge.courier import Courier
from hermes_codex.clients.hermes import restrained, via_cli, via_gateway
from hermes_codex.clients.hermes.a2a import A2aClient, gateway_token, identity_of
from hermes_codex.clients.hermes.exchange import CallEnding, CallOutcome, Question, unsent
from hermes_codex.clients.hermes.held import HeldCalls, Particulars
from hermes_codex.clients.hermes.inflight import InFlight
from hermes_codex.clients.hermes.overtime import Overtime
from hermes_codex.clients.hermes.settings import CLI_SCHEME, HermesSettings
from hermes_codex.clients.hermes.turns import ContextTurn, Turns
from hermes_codex.core.sentences import say
from hermes_codex.mcp import hermes_wording
from hermes_codex.mcp.catalog import ORPHANED, Call
from hermes_codex.mcp.late_answers import LateAnswers
from hermes_codex.mcp.log import log, log_failure
from hermes_codex.mcp.progress import showing_progress
from hermes_codex.outbox import spool
from hermes_codex.outbox.writer import CallReport, OutboxWriter

_OPEN_FILES = 2_048  # for 256 calls at once and as many held ones; macOS starts a process with room for 256 files
_NEW_SESSION = say("new_session")
CALLBACK_REFUSED = say("callback_refused")


class CallHermes:
    def __init__(self, environ: Mapping[str, str]) -> None:
        with contextlib.suppress(OSError, ValueError):
            host.allow_many_files(_OPEN_FILES)
        self._environ = environ
        self._settings = HermesSettings(environ)
        self._state = StateDir.locate(environ)
        self._turns = Turns(self._state, log)
        self._held = HeldCalls(self._state)
        self._restraints = Restraints(self._state)
        self._overtime = Overtime(self._held, log)
        self._in_flight = InFlight(self._settings.state_file, log)
        self._courier = Courier(self._state, environ, log)
        self._outbox = OutboxWriter(self._state, "hermes_mcp", self._courier.carry, log)

    def run(self, call: Call) -> Json:
        message, profile = call.arguments["message"], call.arguments["profile"]
        with showing_progress(call, f"Hermes ({profile})"):
            if (words := " ".join(message.lower().split())) in ("/wait", "/cancel", "/cancel all"):
                return self._obey(call, words)
            context = call.arguments.get("context_id") or f"ctx-{os.urandom(16).hex()}"
            timeout, overtime = self._settings.task_timeout, self._settings.overtime
            report = self._outbox.start(profile, context, message, timeout + via_gateway.LONGEST_CANCEL)
            question = Question(message, timeout, call.cancelled, report.gateway_state, overtime=overtime)
            notes: list[str] = []
            try:
                outcome = self._ask(call, question, context, report, notes)
            except Exception as error:
                outcome = _of_exception(error)
        if isinstance(outcome, Particulars):
            return hermes_wording.noted(hermes_wording.still_going(outcome), *notes, failed=True)
        if outcome.state == "CANCELED" and call.cause == ORPHANED:
            outcome = replace(outcome, state="FAILED", category="writer_lost", error=spool.WRITER_LOST)
        _report_end(report, outcome, context)
        return hermes_wording.result_of(outcome, context, *notes, is_new="context_id" not in call.arguments)

    def tidy_up(self) -> None:
        """Deal with what earlier calls and servers left behind."""
        self._courier.carry_leftovers()
        self._turns.prune()
        self._held.prune()
        self._restraints.prune()
        self._in_flight.settle(self._gateway, self._conversations_in_use)

    def wait_for_held_calls(self, timeout: float | None) -> bool:
        """Wait until none of our calls is going on past its time-out. Return False if `timeout` passes first."""
        return self._overtime.wait(timeout)

    def close(self) -> None:
        """Cancel the calls that are going on past their time-out, and deliver the last reports."""
        self._overtime.cancel_all()
        self._overtime.wait(via_gateway.LONGEST_CANCEL)
        self._courier.close()

    def _obey(self, call: Call, word: str) -> Json:
        """Carry out `/wait` or `/cancel`. Neither is a call of its own, so neither is reported."""
        context = call.arguments.get("context_id", "")
        if origin_of(call.meta, self._environ, self._state) is Origin.RUN:
            return hermes_wording.result_of(_callback_refused(), context)
        try:
            hermes, restraint = self._identity(call.arguments["profile"]), self._restraint_on(call)
            late = LateAnswers(self._held, self._turns, hermes, context, restraint.prefix if restraint else "")
            return late.wait(call, self._settings.task_timeout) if word == "/wait" else late.cancel()
        except SetupError as error:
            problem = str(error)
        except OSError as error:
            problem = f"Cannot use the records of timed-out calls ({error}). Fix that, and send {word} again."
        return hermes_wording.result_of(unsent("configuration", problem), context)

    def _ask(
        self, call: Call, question: Question, context: str, report: CallReport, notes: list[str]
    ) -> CallOutcome | Particulars:
        """Return how the call ended, or its particulars if it goes on. Add to `notes` what only the caller may hear."""
        if origin_of(call.meta, self._environ, self._state) is Origin.RUN:
            return _callback_refused()
        profile, began, restraint = call.arguments["profile"], time.time(), self._restraint_on(call)
        ask = self._restrained_way_to(profile, question, restraint) if restraint else self._way_to(profile, question)
        hermes, prefix = self._identity(profile), restraint.prefix if restraint else ""
        late = LateAnswers(self._held, self._turns, hermes, context, prefix)
        turn = self._turns.take(hermes, prefix + context, question)
        if turn is None:
            return question.gave_up("busy", say("call_busy", time=duration(question.timeout / 2)))
        is_unknown = hermes.startswith(CLI_SCHEME) and not turn.session and "context_id" in call.arguments
        notice = turn.notice or (_NEW_SESSION if is_unknown else "")
        with contextlib.closing(turn):
            late.follow()
            pending = _in_background(lambda: _noticed(ask(turn), notice))
            waiting = question.time_left() - question.overtime if question.overtime else None
            has_ended = futures.wait([pending], waiting).done or question.cancelled.is_set()
            notes += late.reminders()
            if has_ended:
                outcome = pending.result()
            else:
                name, deadline = title(question.message), time.time() + question.time_left()
                held = Particulars(
                    profile, context, turn.conversation, turn.id, name, report.task_id, began, deadline, prefix
                )
                try:
                    self._hold(hermes, held, pending, question, report)
                    notes.insert(0, notice)
                    return held  # its turn stays open until someone collects a clean end
                except OSError as error:
                    outcome = _give_up(pending, question, error)
            turn.end(outcome)
        return outcome

    def _hold(
        self,
        hermes: str,
        held: Particulars,
        pending: futures.Future[CallOutcome],
        question: Question,
        report: CallReport,
    ) -> None:
        # Report this before the end can be reported. The longer limit stops the bridge failing the call as silent.
        status = say("call_goes_on", time=duration(question.timeout), more=duration(question.overtime))
        limit = question.overtime + via_gateway.LONGEST_CANCEL
        report.emit("state", state="WORKING", notice=status, timeout_seconds=limit)
        self._overtime.keep(
            hermes, held, pending, question.cancelled, lambda outcome: _report_end(report, outcome, held.context)
        )

    def _restraint_on(self, call: Call) -> Restraint | None:
        if call.arguments["profile"] in self._settings.unguarded:
            return None
        return restraint_of(call.meta, self._environ, self._state)

    def _way_to(self, profile: str, question: Question) -> Callable[[ContextTurn], CallOutcome]:
        """Return a function that asks this profile once it is given the turn. Raises SetupError."""
        if gateway := self._gateway(profile):
            return lambda turn: self._ask_gateway(gateway, profile, question, turn.conversation)
        command = via_cli.command_for(self._settings.profiles[profile], self._environ)
        return lambda turn: via_cli.ask(command, self._environ, question, turn.session, turn.conversation)

    def _restrained_way_to(
        self, profile: str, question: Question, restraint: Restraint
    ) -> Callable[[ContextTurn], CallOutcome]:
        """Return a function like `_way_to`'s, which sends only to a Hermes that shows it will keep the restraint."""
        gateway = self._gateway(profile)
        send = self._way_to(profile, replace(question, message=restrained.message_under(restraint, question.message)))

        def ask(turn: ContextTurn) -> CallOutcome:
            try:
                self._restraints.put(turn.conversation, restraint)
                if gateway:
                    check = functools.partial(self._ask_gateway, gateway, profile)
                    if failure := restrained.check_gateway(gateway.identity, self._restraints, question, check):
                        return failure
                outcome = send(turn)
            except restrained.Unguarded as why:
                return restrained.refusal(restraint, profile, why)
            return outcome.noting(restrained.HELD_TO_READING) if restraint.is_read_only and outcome.reply else outcome

        return ask

    def _ask_gateway(self, gateway: A2aClient, profile: str, question: Question, conversation: str) -> CallOutcome:
        record = self._in_flight.record(profile, conversation)
        return via_gateway.ask(gateway, question, conversation, record, self._settings.poll_interval)

    def _identity(self, profile: str) -> str:
        url = self._settings.profiles[profile]
        return url if url.startswith(CLI_SCHEME) else identity_of(url)

    def _gateway(self, profile: str) -> A2aClient | None:
        url = self._settings.profiles.get(profile)
        if url is None or url.startswith(CLI_SCHEME):
            return None
        return A2aClient(url, gateway_token(self._environ, self._state, url), self._settings.http_timeout)

    def _conversations_in_use(self) -> set[object]:
        # In this order, since a call is recorded as held before it gives up its turn.
        return self._turns.in_use() | {held.particulars().conversation for held in self._held.running()}


def _in_background(ask: Callable[[], CallOutcome]) -> futures.Future[CallOutcome]:
    pending: futures.Future[CallOutcome] = futures.Future()

    def work() -> None:
        try:
            pending.set_result(ask())
        except Exception as error:
            pending.set_result(_of_exception(error))

    threading.Thread(target=work, name="ask", daemon=True).start()
    return pending


def _noticed(outcome: CallOutcome, notice: str) -> CallOutcome:
    """Return the outcome with a notice about the conversation that its message went to, unless it was never sent."""
    return outcome if outcome.ending is CallEnding.UNSENT else replace(outcome, notice=notice).noting(outcome.notice)


def _give_up(pending: futures.Future[CallOutcome], question: Question, obstacle: OSError) -> CallOutcome:
    """Cancel a timed-out call whose answer nobody could collect."""
    question.cancelled.set()
    if (outcome := pending.result()).state != "CANCELED":
        return outcome
    error = say("call_cannot_go_on", time=duration(question.timeout), why=obstacle)
    return replace(outcome, state="FAILED", category="timeout", error=spaced(error, outcome.error))


def _callback_refused() -> CallOutcome:
    return unsent("callback_refused", CALLBACK_REFUSED, state="REJECTED")


def _of_exception(error: Exception) -> CallOutcome:
    """Return the outcome for the exception that is being handled."""
    if isinstance(error, SetupError):
        return unsent("configuration", str(error))
    log_failure("A call")
    return CallOutcome(category="internal_error", error=hermes_wording.BUG)


def _report_end(report: CallReport, outcome: CallOutcome, context: str) -> None:
    if outcome.category:
        log(f"A call ended with {outcome.category}" + (f" (task {outcome.task_id})." if outcome.task_id else "."))
    error = hermes_wording.error_of(outcome, context)
    report.finish(outcome.state, reply=outcome.reply, error=error, category=outcome.category, notice=outcome.notice)
