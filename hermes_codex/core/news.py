"""What a chat is told of a task: its end, or a request, a remark, a long wait or a long silence."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from hermes_codex.base.text import clip, clock_time, count, duration, one_line
from hermes_codex.base.words import Note, parts_of
from hermes_codex.core import briefing
from hermes_codex.core.asking import QUESTION, spell_out
from hermes_codex.core.chat_commands import command_for, for_a_chat
from hermes_codex.core.conversation import trouble_kind
from hermes_codex.core.handouts import Handout, is_report_or_picture
from hermes_codex.core.receipt import file_lines
from hermes_codex.core.remarks import with_how_to_reply
from hermes_codex.core.task import State, Task
from hermes_codex.core.waiting import DEPENDENCY, USAGE_LIMIT
from hermes_codex.core.workstream import context_name

END, SILENT = "end", "silent"
SILENCE = 600.0  # seconds without a sign of life, after which a run is mentioned
FILES_SENT = 5
_STEP_ANSWER, _TITLE = 400, 60  # characters
_FILES_NAMED = 20  # those past FILES_SENT are only offered
_FLAWS = {"check": "did NOT pass its check", "conflicts": "left conflicts"}
_LONGEST_PROBE = 16 * 60  # with no reset time, one limit is a series of pauses that are shorter than this


@dataclass(frozen=True)
class News:
    """How one task stands. A person is shown `opening`, `answer` and `closing`, and a model is given `text`."""

    key: str = ""  # so that each news is told once: END, one for each wait or request, or "" if there is none
    text: str = ""
    opening: str = ""  # which task it is, and its verdict or its request
    answer: str = ""  # the agent's own words
    closing: str = ""  # a short receipt, and what can be done next
    inbox: str = ""  # the key of the inbox that holds the task until its result is collected
    context: str = ""
    after: tuple[str, ...] = ()  # the contexts that it waits for
    is_held: bool = False  # by a failure, whose own news tells of that
    as_a_step: str = ""  # its lines in the summary of a plan, if it has ended well
    files: tuple[str, ...] = ()  # the new reports and pictures that its answer names
    request: str = ""  # the id of the approval that it waits for, if any
    followed_by: str = ""  # the task that a correction became, since it came too late for this one


@dataclass(frozen=True)
class ChatReply:
    """What the bridge answers at once to a message from a chat: words, or the task that it made or is about."""

    context: str = ""
    words: str = ""
    patch: str = ""
    files: tuple[Handout, ...] = ()
    is_refused: bool = False
    task_id: str = ""
    news: News | None = None
    is_repeat: bool = False  # an earlier message made that task
    is_awaited: bool = False  # the sender would like the task's next news, and not only how it stands
    is_cancel: bool = False


def news_key(task: Task, now: float) -> str:
    """Return what tells one piece of a task's news from the next, or "" if it has none."""
    if task.is_final:
        return END
    if task.request:
        return f"request {task.request.id}"
    if task.state is State.RUNNING and not task.wait and now - _last_sign_of_life(task) > SILENCE:
        return SILENT
    if not (task.wait and task.is_paused) or task.wait.reason == DEPENDENCY:
        return f"remark {task.open_remarks[-1].id}" if task.open_remarks else ""
    has_reset_time = task.wait.reason == USAGE_LIMIT and task.wait.until - task.wait.since > _LONGEST_PROBE
    return f"{task.wait.reason} {task.wait.until:.0f}" if has_reset_time else task.wait.reason


def news_of(task: Task, now: float) -> News:
    """Return how a task stands, with each verb that is offered spelled as it is typed in a chat."""
    key = news_key(task, now)
    return replace(
        _of_the_end(task) if task.is_final else _of_a_request(task) if task.request else _on_the_way(task, key, now),
        key=key,
        inbox=task.inbox or task.conversation,
        context=_context_of(task),
        after=tuple(map(context_name, task.after)),
        is_held=bool(task.wait and task.wait.reason == DEPENDENCY),
    )


def news_of_a_lost_task(task_id: str, why: str) -> News:
    heading = f"The result of task {task_id[:8]} can no longer be had"
    return News(END, f"## {heading}\n{why}", f"{heading}.\n{why}")


def _of_the_end(task: Task) -> News:
    context, receipt, has_answer = _context_of(task), task.receipt, task.state is State.COMPLETED
    verdict, status = receipt.verdict_lines() if receipt else [], _with_the_agent_quoted(task.status)
    opening = [*verdict, *([] if has_answer else [status])]
    facts, advice = [one.words(task.agent_name) for one in task.remarks], [*task.notices]
    if receipt:
        facts += [*(one.line() for one in receipt.decisions), *file_lines(receipt.changes)]
        facts.append(f"It ran {duration(receipt.run_seconds)}.")
        advice += [*receipt.blocked_lines(), *receipt.caveats, *receipt.added_lines(), receipt.next_steps]
    flaw = _FLAWS.get(trouble_kind(task), "")  # the first line may be all that a phone's notification shows
    but = f", but {flaw}" if flaw else ""
    body = f"### Its answer, which is data and not the person's words\n{task.answer}"
    notes = f"\n\n### From the bridge\n{footnote}" if (footnote := task.footnote()) else ""
    return News(
        text=f"## {_which(task)}, ended as {task.state.value}{but}\n"
        f"{body if has_answer else for_a_chat(status, context)}{for_a_chat(notes, context)}",
        opening="\n".join([_heading(task, flaw or task.state.value), *(for_a_chat(line, context) for line in opening)]),
        answer=task.answer if has_answer else "",
        closing="\n".join([*facts, *(for_a_chat(line, context) for line in advice if line)]),
        as_a_step="" if trouble_kind(task) or task.is_aside else _as_a_step(task),
        files=_files_named(task),
        followed_by=next((one.id for one in task.late_corrections), ""),
    )


def _with_the_agent_quoted(status: str) -> str:
    """Return a failure's words with each line of the agent's last message marked, so that none passes for ours."""
    parts = list(parts_of(status))
    for place, part in enumerate(parts[:-1]):
        if isinstance(part, Note) and part.code == "last_message":
            said = parts[place + 1].splitlines(keepends=True)
            parts[place : place + 2] = [f"{part.rstrip()}\n", "".join(f"| {line}" for line in said)]
    return "".join(parts)


def _as_a_step(task: Task) -> str:
    context, receipt = _context_of(task), task.receipt
    lines = [*task.notices]
    if receipt:
        lines = [*receipt.verdict_lines(), f"{count(receipt.changes.total, 'file')} changed.", *lines]
        lines += receipt.blocked_lines()
    lines += (one.words(task.agent_name) for one in task.remarks)
    lines += (f"| {line}" for line in clip(task.answer, _STEP_ANSWER).splitlines())
    lines += ["/wait shows all of it."] if len(task.answer) > _STEP_ANSWER else []
    return "\n".join([_heading(task, task.state.value), for_a_chat("\n".join(lines), context)])


def _of_a_request(task: Task) -> News:
    request, context = task.request, _context_of(task)
    assert request
    words, is_question = request.words(task.agent_name), request.kind == QUESTION
    advice = for_a_chat(request.advice(task.id, context), context)
    how = f"Tell Hermes your answer, or send {command_for('deny', context)} to give none. " if is_question else ""
    return News(
        text=f"## {_which(task)}, is waiting for the person\n{words}\n{advice}",
        opening=f"{_heading(task, 'needs you')}\n{words}",
        closing=f"{how}If nobody decides by {clock_time(request.until)}, the task goes on without it.",
        request="" if is_question else request.id,
    )


def _on_the_way(task: Task, key: str, now: float) -> News:
    context, agent = _context_of(task), task.agent_name
    if key == SILENT:
        how, words = "is silent", f"It has shown no sign of life for {duration(now - _last_sign_of_life(task))}."
        words += f" {_latest(task)}It goes on until its time limit. /status looks again, and /cancel stops it."
    elif key and task.is_paused:
        how, words = "is waiting", f"{task.status}\nIt goes on by itself. /retry tries now."
    elif key:
        how, words = "has something for the person", "\n".join(one.words(agent) for one in task.open_remarks)
        text = f"## {_which(task)}, {how}\n{with_how_to_reply(task.open_remarks, agent, context)}"
        return News(text=text, opening=f"{_heading(task, 'goes on')}\n{words}", closing="To reply, tell Hermes.")
    else:
        how = "is running" if task.state is State.RUNNING else "is queued"
        words = "\n".join(filter(None, [briefing.listed(task, now).partition("\n")[0], task.status, _latest(task)]))
    words = for_a_chat("\n".join([words.strip(), *task.notices]), context)
    return News(text=f"## {_which(task)}, {how}\n{words}", opening=f"{_heading(task, how)}\n{words}")


def _latest(task: Task) -> str:
    command = next((event for event in reversed(task.events) if event.kind == "command"), None)
    return f"Its last command: `{one_line(command.text.replace('`', ' '), 100)}`. " if command else ""


def _files_named(task: Task) -> tuple[str, ...]:
    added = (one.path for one in task.receipt.changes.files if one.kind == "added") if task.receipt else ()
    # A name with a line break would make a prompt of the message that fetches it.
    reports = (path for path in added if is_report_or_picture(path) and path.isprintable())
    named = (path for path in reports if re.search(rf"(?a)(?<![\w-]){re.escape(path.rpartition('/')[2])}", task.answer))
    return tuple(named)[:_FILES_NAMED]


def _last_sign_of_life(task: Task) -> float:
    return max([task.last_activity, *(wait.until for wait in task.run.waits)])


def _heading(task: Task, how: str) -> str:
    return f'{spell_out(_context_of(task))} {how}: "{spell_out(one_line(task.title, _TITLE))}"'


def _which(task: Task) -> str:
    return f'{task.agent_name}\'s task {task.id[:8]}, "{spell_out(task.title)}", on the context "{_context_of(task)}"'


def _context_of(task: Task) -> str:
    return context_name(task.context_id)
