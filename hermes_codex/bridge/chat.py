"""Answers the messages that the plugin brings from a chat, with facts and at once. It collects no result."""

from __future__ import annotations

import time
from dataclasses import replace

from hermes_codex.base.errors import BridgeError, InvalidParams
from hermes_codex.base.text import one_line
from hermes_codex.bridge.service import Service
from hermes_codex.bridge.verbs.fitting import fitting, is_known
from hermes_codex.bridge.verbs.scope import CANCEL_WAIT
from hermes_codex.core.chat_commands import (
    ABOUT_NO_CONTEXT,
    chat_help,
    command_for,
    first_word,
    for_a_chat,
    words_of_command,
)
from hermes_codex.core.message import Message, task_id_for
from hermes_codex.core.news import ChatReply, news_of
from hermes_codex.core.task import OPERATOR
from hermes_codex.core.verbs import VERBS, Verb, Waits
from hermes_codex.core.workstream import context_name

_CHOICES = 12


def answer_chat(service: Service, message: Message) -> ChatReply:
    """Accept a task, or carry out a verb, which may be spelled as `/codex VERB [CONTEXT] …`."""
    try:
        if (words := words_of_command(message.text)) is not None:
            message = _meant_by(service, words, message)
        if message.verb is VERBS["help"]:
            return ChatReply(words=chat_help())
        return _carried_out(service, message)
    except BridgeError as error:
        context = context_name(message.context_id)
        return ChatReply(context, for_a_chat(str(error), context), is_refused=True)


def _carried_out(service: Service, message: Message) -> ChatReply:
    context, verb = context_name(message.context_id), message.verb
    is_known_id = not verb and service.parts.ledger.find([task_id_for(message)])
    with service.send(message, lambda: True) as sent:
        if sent.reply.waits is Waits.FOR_END:
            sent.ticket.done.wait(CANCEL_WAIT)
        reply, task = sent.reply, sent.reply.annotated(sent.ticket.task)
    if verb:
        service.parts.resends.delivered(message)
    if not task.is_stored:
        patch = reply.outcome.changes.diff if reply.outcome else ""
        about = "" if verb and verb.name in ABOUT_NO_CONTEXT else context
        return ChatReply(context, for_a_chat(reply.words, about), patch, task.handouts)
    is_twin = not verb and task.message_id != message.message_id and message.text not in task.replies.values()
    return ChatReply(
        context_name(task.context_id),
        task_id=task.id,
        news=news_of(task, time.time()),
        is_repeat=bool(is_known_id or is_twin),
        is_awaited=reply.waits is Waits.FOR_NEWS,
        is_cancel=reply.waits is Waits.FOR_END,
    )


def _meant_by(service: Service, words: str, sent: Message) -> Message:
    """Return the message that `/codex WORDS` stands for. It is always a verb, and never a prompt."""
    name, rest = first_word(words or "tasks")
    if not (verb := VERBS.get(name.lower().strip("/.!"))):
        raise InvalidParams(f'There is no verb "{one_line(name, 40)}", so nothing was done.\n{chat_help()}')
    context, argument = first_word(rest)
    if not (context and is_known(service.parts, OPERATOR, context)):
        # A misspelled context must not be taken for the project's check, which is remembered.
        if rest and not verb.argument:
            lead = f'There is no context "{one_line(context, 40)}", so nothing was done.'
            raise InvalidParams(_with_choices(lead, verb, fitting(service.parts, OPERATOR, verb)))
        context, argument = _only_context(service, verb, rest), rest
    message = Message.read(f"/{verb.name} {argument}".strip(), context_id=context, sender=sent.sender)
    if not (message.verb or getattr(message.intent, "call", None)):
        raise InvalidParams(f"Nothing was done. Send {command_for(verb.name, context)} {verb.placeholder}".strip())
    return replace(message, message_id=sent.message_id)


def _only_context(service: Service, verb: Verb, argument: str) -> str:
    names_a_task = verb.waits is Waits.FOR_END and argument.lower() not in ("", "all")
    if verb.name in (*ABOUT_NO_CONTEXT, "retry") or names_a_task:
        return ""
    if len(names := fitting(service.parts, OPERATOR, verb)) == 1:
        return names[0]
    lead = "Several contexts fit, so nothing was done." if names else f"There is nothing to {verb.name}."
    raise InvalidParams(_with_choices(lead, verb, names, one_line(argument, 80)))


def _with_choices(lead: str, verb: Verb, names: list[str], argument: str = "") -> str:
    if not names:
        return f"{lead} /tasks lists what there is."
    choices = [f"{command_for(verb.name, name)} {argument}".strip() for name in names[:_CHOICES]]
    more = [f"and {len(names) - _CHOICES:,} more"] if len(names) > _CHOICES else []
    return "\n".join([f"{lead} Send one of these:", *choices, *more])
