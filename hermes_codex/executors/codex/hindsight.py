"""Puts together what a Codex turn did, from its transcript, those of its subagents and the log of their calls."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Iterator

from hermes_codex.base.files import parse_line
from hermes_codex.base.loose import text_at
from hermes_codex.base.text import clip, one_line
from hermes_codex.core.receipt import Command
from hermes_codex.core.sentences import say
from hermes_codex.core.task import MAX_ANSWER
from hermes_codex.executors.base import Hindsight, Report, Traces
from hermes_codex.executors.codex.home import CodexHome
from hermes_codex.executors.codex.log import LoggedCall, logged_calls, timed_calls
from hermes_codex.executors.codex.turn import Correcting, RecordedTurn, read_turns

_SCRIPT = "exec"  # it writes only through the tools that it calls, which are logged too
_WAITS = re.compile(
    rf"{_SCRIPT}|wait|sleep|\w+_agents?|send_(input|message\w*)|followup_task|request_\w+|update_plan|view_image|web_search"
)
_START_NOTED_AFTER = 0.3  # Codex gives a command this long to fail before it notes its start
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)", re.MULTILINE)


def complete(report: Report, home: CodexHome, traces: Traces, corrected: Correcting) -> None:
    """Add to a turn's report what its output did not show."""
    lines = home.lines_from(report.session_id, traces.transcript_from)
    if not (turn := next(read_turns(lines, traces.since, corrected), None)):
        return
    threads = {report.session_id: [turn]}
    for thread, name, turns in _subagents(home, turn, {report.session_id}):
        threads[thread] = turns
        for own in turns:
            report.patched |= own.patched
            for call, command in own.commands.items():
                report.commands[call] = Command(one_line(shlex.join(command.words), 500), command.exit_code)
        if (cut_off := turns[-1].cut_off) and not any(cut_off in one.words for one in turns[-1].commands.values()):
            report.commands[f"{thread}.cut-off"] = Command(one_line(cut_off, 500))
        if not (turns[-1].is_complete or any(thread in one.stopped for own in threads.values() for one in own)):
            report.notes.append(say("subagent_cut_off", name=one_line(name or thread, 60)))
    for logged in logged_calls(traces.errors):
        if not any(logged.id in one.commands for one in threads.get(logged.thread, ())):
            _take_unrecorded(logged, threads.get(logged.thread, [turn])[-1], report)
    if turn.remarks:  # exec prints them as it prints the answer
        report.answer = clip(turn.last_message or "", MAX_ANSWER)
    every_turn = [one for turns in threads.values() for one in turns]
    report.hindsight = Hindsight(
        turn.around.in_force if turn.around else None,
        list(dict.fromkeys(refusal for one in every_turn for refusal in one.blocked)),
        {name: sum(one.tokens.get(name, 0) for one in every_turn) for name in turn.tokens},
        turn.error_code,
        turn.http_status,
        turn.resets_at,
        turn.model,
        [remark for one in every_turn for remark in one.remarks],
        list(_busy(every_turn, traces)),
        turn.barred,
    )


def _busy(turns: list[RecordedTurn], traces: Traces) -> Iterator[tuple[float, float]]:
    """Yield when each command, patch or MCP tool ran. One that was never seen to end goes on for ever."""
    commands = {call: one.ran for turn in turns for call, one in turn.commands.items() if one.ran[1]}
    for call in timed_calls(traces.errors):
        if not _WAITS.fullmatch(call.tool):
            ended = commands.pop(call.id, (0.0, math.inf if call.goes_on else call.end))[1]
            yield call.start, max(call.end, ended)
    yield from ((start - _START_NOTED_AFTER, end) for start, end in commands.values())
    for turn in turns:  # a command that is interrupted as it starts leaves no record but its script's
        if turn.last_call and turn.last_call[0] == _SCRIPT and not turn.is_complete:
            yield turn.last_call[1], turn.last_call_ended
    for tool, since in (one for turn in turns for one in turn.open_calls.values()):
        if tool == _SCRIPT or not _WAITS.fullmatch(tool):
            yield since, math.inf


def _subagents(home: CodexHome, turn: RecordedTurn, seen: set[str]) -> Iterator[tuple[str, str, list[RecordedTurn]]]:
    """Yield the thread, the name and the turns of each subagent that worked for this turn, at any depth."""
    for thread, name in turn.subagents.items():
        if thread not in seen:
            seen.add(thread)
            # One that was stopped as it began has no turn on record.
            turns = list(read_turns(home.lines_from(thread, 0), turn.started, turn.corrected))
            yield (
                thread,
                name,
                turns or [RecordedTurn(turn.started, turn.corrected, is_complete=thread not in turn.spawned)],
            )
            for own in turns:
                yield from _subagents(home, own, seen)


def _take_unrecorded(call: LoggedCall, turn: RecordedTurn, report: Report) -> None:
    """Take in a call that has no record: a patch, a command that was refused unstarted, or one stopped at once."""
    heading, has_heading, printed = call.output.partition("Output:\n")
    code = int(stated[1]) if has_heading and (stated := _EXIT_CODE.search(heading)) else None
    output = printed if has_heading else call.output
    if call.tool == "apply_patch":
        turn.note_output(call.arguments, output, code)
    elif call.tool == "exec_command" and (command := text_at(parse_line(call.arguments.encode()), "cmd")):
        turn.note_output(command, output, code)
        if code and turn.has_items:
            report.commands[call.id] = Command(one_line(command, 500), code)
