"""Asks a Hermes that has no gateway, through `hermes chat -Q`. Its one-shot mode, `-z`, would skip approvals."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO

from hermes_codex.access.restraint import CHAT_BEGINS, CHAT_REFUSED, is_restrained
from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json, parse_line
from hermes_codex.base.system import processes, trees
from hermes_codex.base.system.programs import find_on_path
from hermes_codex.base.version import PROGRAM
from hermes_codex.clients.hermes import cli_output
from hermes_codex.clients.hermes.exchange import CallEnding, CallOutcome, Question, unsent
from hermes_codex.clients.hermes.restrained import Unguarded
from hermes_codex.clients.hermes.settings import CLI_SCHEME
from hermes_codex.clients.hermes.ways_in import through_plugin, ways_in
from hermes_codex.core.sentences import say

PROGRAM_VARIABLE = "HERMES_CLI_PATH"
STOP_GRACE = 0.8  # the server may have only 2 s left to live
_MARK_VARIABLE = "HERMES_CODEX_CALL"
_WITHHELD = ("HERMES_YOLO_MODE", "HERMES_A2A_TOKEN", "INBOUND_REPORT_TOKEN")
_SESSION = re.compile(r"^session_id: (\S+)$", re.MULTILINE)
NOT_RESUMED = say("not_resumed")
_PROBLEM = re.compile(rf"^{re.escape(CHAT_REFUSED)}(.+)", re.MULTILINE)
_NO_PLUGIN = f"its program did not load the plugin of {PROGRAM}. The user can run `{PROGRAM} install --plugin`"
_DOES_NOT_FIT = say("does_not_fit", program=PROGRAM)


@dataclass(frozen=True)
class _Run:
    exit_code: int | None  # None if we stopped it
    output: str
    errors: str


def command_for(url: str, environ: Mapping[str, str]) -> list[str]:
    """Return the start of the command line for `cli:` or `cli:PROFILE`."""
    profile = url.removeprefix(CLI_SCHEME)
    if profile and not re.fullmatch(r"\w[\w.-]*", profile):
        raise SetupError(say("bad_profile", url=repr(url)))
    return [_find_hermes(environ), *(["-p", profile] if profile else [])]


def _find_hermes(environ: Mapping[str, str]) -> str:
    """Return Hermes's full path. Windows would look in the current folder first, but Codex can write there."""
    named = os.path.expanduser(environ.get(PROGRAM_VARIABLE, "").strip())
    program = named or str(find_on_path("hermes", environ) or "")
    if not (os.path.isabs(program) and shutil.which(program)):
        missing = say("not_a_program", path=named) if named else say("no_hermes")
        raise SetupError(say("install_hermes", missing=missing, variable=PROGRAM_VARIABLE))
    if program.lower().endswith((".cmd", ".bat")):
        raise SetupError(say("hermes_is_batch", program=program, variable=PROGRAM_VARIABLE))
    return program


def ask(
    command: Sequence[str], environ: Mapping[str, str], question: Question, session: str, conversation: str = ""
) -> CallOutcome:
    """Ask Hermes by its command line. Raises Unguarded if the conversation has a restraint that would not hold."""
    chat = ["chat", "-Q", "--source", "tool", *([f"--resume={session}"] if session else [])]
    message, restrained = question.message, is_restrained(conversation)
    for way in (
        [through_plugin(command, chat, message, conversation)] if restrained else ways_in(command, chat, message)
    ):
        try:
            run = _run(way.argv, environ, question, way.stdin)
        except (OSError, UnicodeEncodeError) as error:
            return unsent(
                "unreachable", say("hermes_not_started", program=command[0], why=error, variable=PROGRAM_VARIABLE)
            )
        if run.exit_code is None or not way.is_shut(run.exit_code, run.errors):
            break
    else:
        if restrained:
            raise Unguarded(next(iter(_PROBLEM.findall(run.errors)), _NO_PLUGIN))
        return unsent("bad_message", _DOES_NOT_FIT)
    run = replace(run, errors=run.errors.replace(f"{CHAT_BEGINS}\n", ""))
    if session and run.exit_code == 1 and f"Session not found: {session}" in run.errors.splitlines():
        outcome = ask(command, environ, question, "", conversation)  # Hermes quit before it looked at the message
        return outcome.noting(NOT_RESUMED)
    session = [session, *_SESSION.findall(run.errors)][-1]
    if run.exit_code is None:
        outcome = question.cut_short(say("hermes_stopped"))
    elif run.exit_code:
        outcome = cli_output.of_failure(run.output, _SESSION.sub("", run.errors).strip(), run.exit_code)
    else:
        outcome = cli_output.of_success(run.output, run.errors, _record_of(session, command, environ, question))
    outcome = outcome.noting(NOT_RESUMED if "found but has no messages" in run.errors else "", way.notice)
    # The process is gone, so no late answer can reach the next call: every ending here is clean.
    return replace(outcome, ending=CallEnding.CLEAN, session=session)


def _record_of(session: str, command: Sequence[str], environ: Mapping[str, str], question: Question) -> Json:
    """Return Hermes's record of a session, or {} if it gives none."""
    if not session:  # with no id, Hermes would export them all
        return {}
    try:
        run = _run([*command, "sessions", "export", f"--session-id={session}", "-"], environ, question)
    except OSError:
        return {}
    return next(filter(None, map(parse_line, run.output.encode().split(b"\n"))), {})


def _run(argv: Sequence[str], environ: Mapping[str, str], question: Question, stdin: bytes = b"") -> _Run:
    mark = os.urandom(16).hex()
    env = {name: value for name, value in environ.items() if name not in _WITHHELD}
    env |= {"PYTHONIOENCODING": "utf-8", _MARK_VARIABLE: mark}
    # Files, not pipes: something that Hermes leaves running would hold a pipe open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        process = subprocess.Popen(
            argv, env=env, stdin=given, stdout=output, stderr=errors, creationflags=processes.NO_WINDOW
        )
        while (exit_code := process.poll()) is None:
            if not question.wait(0.02):
                _stop(process, f"{_MARK_VARIABLE}={mark}")
                break
        return _Run(exit_code, _text(output), _text(errors))


def _stop(process: subprocess.Popen[bytes], mark: str) -> None:
    """End Hermes and the commands that it started."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if sys.platform == "win32":
            taskkill = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "taskkill.exe")
            command = [taskkill, "/T", "/F", "/PID", str(process.pid)]
            subprocess.run(command, capture_output=True, timeout=5, creationflags=processes.NO_WINDOW)
        else:
            process.terminate()
            process.wait(STOP_GRACE)
    process.kill()
    process.wait()
    trees.end_marked(mark)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace").replace("\r\n", "\n")
