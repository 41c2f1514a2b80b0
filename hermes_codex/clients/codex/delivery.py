"""Delivers one message: checks it, finds Codex, hands the message over, and reports how it went."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from threading import Event

from hermes_codex.access.origin import Origin, origin_of, sign_of_run
from hermes_codex.base.errors import BridgeError, Conflict, InvalidParams
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system.wakefulness import awake_time
from hermes_codex.base.text import one_line
from hermes_codex.clients.bridge.courier import Courier
from hermes_codex.clients.codex.app_server import REQUEST_TIMEOUT, app_server
from hermes_codex.clients.codex.program import find_codex
from hermes_codex.clients.codex.threads import Handover, Result, Verdict, not_delivered
from hermes_codex.core.option_lines import limits_in
from hermes_codex.core.sentences import say
from hermes_codex.core.task import DELIVERY
from hermes_codex.executors.codex.home import THREAD_ID
from hermes_codex.outbox.writer import OutboxWriter

MAX_MESSAGE = 1_000_000  # Codex takes 1,048,576 characters, and we add a line
MAX_LABEL = 64
REPORT_PATIENCE = 2.0  # after that the report waits in the outbox


@dataclass(frozen=True)
class Letter:
    thread_id: str
    text: str
    sender: str
    timeout: float

    def __post_init__(self) -> None:
        if not THREAD_ID.fullmatch(self.thread_id.lower()):
            fix = "Use the whole UUID, as `hermes-codex-bridge threads` lists it."
            raise InvalidParams(f'"{one_line(self.thread_id)}" is not a thread\'s id. {fix}')
        if not self.text.strip():
            raise InvalidParams("The message is empty. Pipe it in on standard input.")
        if len(self.text) > MAX_MESSAGE:
            raise InvalidParams(f"The message is over {MAX_MESSAGE:,} characters. Put it in a file and name that.")
        if limits := limits_in(self.text):
            line = " and ".join(f"/{name} {value}" for name, value in limits.items())
            raise InvalidParams(
                f"A thread has its own permissions, so {line} cannot be kept. Nothing was sent. "
                "Send it as a task instead, or put that line in a code fence if it is only text."
            )
        if not (self.sender.strip() and self.sender.isprintable() and len(self.sender) <= MAX_LABEL):
            raise InvalidParams(f"The sender's label must be one line of 1 to {MAX_LABEL} characters.")


def deliver(
    letter: Letter, state: StateDir, environ: Mapping[str, str], codex: str, stop: Event, warn: Callable[[str], None]
) -> Result:
    """Deliver a letter. `codex` is the --codex flag. Setting `stop` ends the wait, and withdraws it if possible."""
    thread_id, deadline = letter.thread_id.lower(), awake_time() + letter.timeout
    courier = Courier(state, environ, warn)
    outbox = OutboxWriter(state, DELIVERY, courier.carry, warn)
    report = outbox.start(letter.sender, thread_id, letter.text, letter.timeout + 4 * REQUEST_TIMEOUT)
    try:
        try:
            _keep_runs_out(state, environ, thread_id)
            with app_server(find_codex(codex, state, environ)) as server:
                text = f"Message from {letter.sender}, through hermes-codex-bridge:\n\n{letter.text}"
                result = Handover(server, thread_id).run(text, deadline, stop)
        except BridgeError as error:
            result = not_delivered(str(error))
        if result.verdict is Verdict.RECEIVED:
            report.finish("COMPLETED", reply=result.reply, notice=result.account)
        else:
            report.finish("FAILED", error=result.account, category=result.verdict.value)
        return result
    finally:
        courier.close(REPORT_PATIENCE)
        outbox.close()


def _keep_runs_out(state: StateDir, environ: Mapping[str, str], thread_id: str) -> None:
    if origin_of({}, environ, state) is not Origin.USER:
        raise Conflict(say("run_may_not_deliver"))
    if sign_of_run(state, thread_id):
        fix = say("follow_up_instead")
        raise Conflict(say("thread_has_run", fix=fix))
