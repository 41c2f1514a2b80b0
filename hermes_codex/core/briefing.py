"""The words that the bridge adds: for the agent before a prompt, and for a caller whose task is not done yet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.text import count, duration, one_line
from hermes_codex.base.version import PROGRAM
from hermes_codex.base.words import join, parts_of, spaced, stacked
from hermes_codex.core.events import PIECES
from hermes_codex.core.remarks import with_how_to_reply
from hermes_codex.core.sentences import say
from hermes_codex.core.task import OPERATOR, Correction, State, Task
from hermes_codex.core.waiting import DEPENDENCY, TRY_NOW
from hermes_codex.core.workstream import context_name

DIGEST_PROMPT, DIGEST_ANSWER = 500, 1_000
# These open the paragraphs that stand before a task's own text. Codex stores them, so they are a format, and stay.
_PREFACE_MARK, _DIGEST_MARK = "This task comes from ", "This continues an earlier thread. "
HOW_TO_COLLECT = (
    'Do not send the task again. To get the answer, send the message /wait on the same context ("{context}"), '
    "and repeat that until it comes. /status looks without waiting, and /cancel stops the task."
)


def full_prompt(
    task: Task, *, allow_callback: bool, earlier: Sequence[Task], files: Sequence[Path], notes: Sequence[str]
) -> str:
    """Return the prompt that the agent gets. `files` are the copies of the task's attachments."""
    sender = task.sender_name(task.sender)
    callback = (
        "You may ask Hermes for something that only it has, but never hand this task back to it."
        if allow_callback
        else "Do not call Hermes back."
    )
    preface = (
        f"{_PREFACE_MARK}{sender}, through {PROGRAM}, as {task.id[:8]}. Say in your final message "
        f"what you changed and what you checked, and put there any question that is still open. {callback}"
    )
    if command := task.options.command("check"):
        notes = (*notes, f"When you have finished, the bridge runs this check itself: {command}")
    preface += "".join(f" {' '.join(note.split())}" for note in notes)  # the preface is one paragraph
    preface += f" Attached, for this task only: {', '.join(map(str, files))}" if files else ""
    return "\n\n".join(filter(None, [preface, _digest(earlier), task.prompt, *unheard(task)]))


def about_the_network(hosts: Sequence[str], *, has_loopback: bool) -> str:
    """Return what an agent is told of a network that is neither open nor closed."""
    outside = (
        f"commands can download from {', '.join(hosts)} and reach nothing else. An upload, or a request to another "
        "host, ends the whole command."
        if hosts
        else "commands have no network, and cannot reach this machine's services."
    )
    loopback = (
        " Each command has a loopback of its own, so start a server and its client in one command. Unix sockets do "
        "not work."
    )
    return f"Whatever you were told of the network, in this task {outside}{loopback if has_loopback else ''}"


def about_the_home(real: Path) -> str:
    """Return what an agent is told of its conversation's own home."""
    return f"~ is a scratch home for your tools, with links to the person's real one, {real}. Deliver nothing there."


def task_in(full: str) -> str:
    """Return the task's own text in a prompt that `full_prompt` made. Any other text comes back whole."""
    preface, _, rest = full.partition("\n\n")
    if not (preface.startswith(_PREFACE_MARK) and PROGRAM in preface):
        return full
    return rest.partition("\n\n")[2] if rest.startswith(_DIGEST_MARK) else rest


def continuation(task: Task) -> str:
    """Return what the agent is told after a wait or an interruption, in place of the prompt."""
    cause = (
        "to bring you a correction, so a command that was running may be only partly done"
        if task.run.interrupted
        else "by a usage limit or a fault of the provider, and that has passed"
    )
    words = (
        f"Your last turn was cut short {cause}. Continue that task from where it stopped, without repeating a step "
        "that is done, and end with the final message for all of it."
    )
    # A turn can fail before the agent has stored its prompt, and it would then continue an older task.
    check = f" If no earlier message here names the task {task.id[:8]}, do nothing, and say that it never reached you."
    is_named = task.inbox is not None  # 1.0 did not name its tasks
    return "\n\n".join([words + (check if is_named else ""), *unheard(task)])


def correction(task: Task, one: Correction) -> str:
    """Return a correction as the agent gets it."""
    sender = task.sender_name(one.sender)
    how = "Where it differs from the task so far, follow it, and let your final message cover the whole task"
    if one.reply_to:
        return f"Reply {one.id[:8]}, from {sender}, to what you just told or asked them. {how}:\n{one.text}"
    return f"Correction {one.id[:8]}, from {sender}. {how}:\n{one.text}"


def unheard(task: Task) -> list[str]:
    """Return the corrections that the agent has yet to get, as it gets them."""
    return [correction(task, one) for one in task.unheard]


def _digest(earlier: Sequence[Task]) -> str:
    lines = [
        f"- Asked: {one_line(task.prompt, DIGEST_PROMPT)}\n"
        f"  Outcome ({task.state.value}): {one_line(task.answer or task.status, DIGEST_ANSWER)}"
        for task in earlier
    ]
    heading = f"{_DIGEST_MARK}Its last exchanges, shortened, are background only; do not redo them:"
    return "\n".join([heading, *lines]) if lines else ""


def described(task: Task, ahead: int, now: float) -> Task:
    """Return an unfinished task with how it stands as its `standing`, and with what to do next too as its `status`."""
    if task.request:
        return asking(task)
    elapsed = duration(now - (task.started or now))
    if task.state is State.QUEUED:
        standing = say("stands_queued", time=duration(now - task.created), tasks=count(ahead, "task"))
    elif task.own_command:
        standing = say("checking", command=one_line(task.own_command, 100), time=elapsed)
    elif task.wait:
        standing = say("stands_waiting", time=elapsed)
    else:
        standing = say("stands_working", agent=task.agent_name, time=elapsed)
        if latest := next((event for event in reversed(task.events) if event.kind not in PIECES), None):
            what = say("of_kind", kind=latest.kind) + one_line(latest.text, 200)
            what = say("is_thinking") if latest.kind == "reasoning" else what
            standing = spaced(standing, say("latest_activity", time=duration(now - latest.at)) + what)
    standing = spaced(standing, one_line(task.status, 1_000))
    can_hurry = task.wait and task.is_paused and task.wait.reason != DEPENDENCY and task.owner == OPERATOR
    advice = HOW_TO_COLLECT.format(context=task.caller_context or task.context_id)
    return _standing_so(task, standing, stacked(TRY_NOW if can_hurry else "", advice))


def asking(task: Task) -> Task:
    """Return what `described` does for a task that has a request open. It follows from the task alone."""
    assert task.request
    advice = task.request.advice(task.id, task.caller_context or task.context_id, for_guest=task.owner != OPERATOR)
    return _standing_so(task, task.request.words(task.agent_name), advice)


def _standing_so(task: Task, standing: str, advice: str) -> Task:
    context = task.caller_context or task.context_id
    remarks = with_how_to_reply(task.open_remarks, task.agent_name, context) if task.open_remarks else ""
    notes = (f"Note: {notice}" for notice in task.notices)
    return replace(task, standing=standing, status=stacked(standing, advice, remarks, *notes))


def behind(task: Task, running: Sequence[Task]) -> str:
    """Return what a queued task should know of the running ones that it waits for."""
    words = [
        say("waits_for_request", task=one.id[:8], asks=one.request.heading(one.agent_name), id=one.request.id)
        if one.owner == task.owner or task.owner == OPERATOR
        else say("waits_for_operator")
        for one in running
        if one.request
    ]
    can_steer = any(one.conversation == task.conversation for one in running)
    return spaced(*words[:3], say("steer_instead") if can_steer else "")


def listed(task: Task, now: float) -> str:
    """Return one task of a list, in short lines: its id, state and context, its title, and what it waits for."""
    state: str = task.state.value
    if task.request or task.open_remarks:
        state = "asking"
    elif task.is_paused:
        state = "paused" if task.state is State.RUNNING else "held"
    age = duration(now - (task.finished or task.started or task.created))
    age, name = say("time_ago", time=age) if task.is_final else age, one_line(context_name(task.context_id), 40)
    lines = [say("listed", task=task.id[:8], state=say(f"state_{state}"), time=age, context=name)]
    lines.append(one_line(task.title, 40))
    if task.state is State.QUEUED and task.status:
        opening, *more = parts_of(task.status)
        lines.append(one_line(opening.removesuffix(".") if more else opening, 120))
    if task.state is State.FAILED:
        lines.append(one_line(task.status, 120))
    if task.receipt and (task.receipt.check or task.receipt.conflicts):
        lines += task.receipt.verdict_lines(with_output=False)
    return join("\n  ", lines)
