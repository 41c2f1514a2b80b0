"""Spells our verbs as a person types them in a chat, where Hermes takes a bare `/keep` for a command of its own."""

from __future__ import annotations

import re

from hermes_codex.core.verbs import VERBS

COMMAND = "codex"
APPROVE, DENY = "codexok", "codexno"  # one word each: Telegram allows no hyphen, and Hermes rewrites an underscore
ABOUT_NO_CONTEXT = ("tasks", "usage", "help", "approve")
# The first two alternatives are somebody else's words, and stay as they are: a quoted line, and a command or a title.
_VERB = re.compile(rf"(?m)^ *[|-] .*|`[^`\n]*`|\"[^\"\n]*\"|(?<![^\s(])/({'|'.join(VERBS)})(?![\w/-]|\.\w)")
_TYPED = re.compile(rf"(?is)\s*/{COMMAND}(?:@\w+)?(?:\s+(.*))?")
_FIRST_WORD = re.compile(r"(?s)\s*(?:[\"“]([^\"“”]+)[\"”]|(\S*))\s*(.*)")


def command_for(verb: str, context: str = "") -> str:
    """Return what to type for a verb on a context."""
    named = "" if verb in ABOUT_NO_CONTEXT else f'"{context}"' if re.search(r"\s", context) else context
    return f"/{COMMAND} {verb} {named}".strip()


def for_a_chat(text: str, context: str = "") -> str:
    """Return one of the bridge's texts with each verb that it offers spelled as a command that works in a chat."""
    return _VERB.sub(lambda found: command_for(found[1], context) if found[1] else found[0], text)


def words_of_command(text: str) -> str | None:
    """Return what follows `/codex`, or None if the text is not that command."""
    return (found[1] or "").strip() if (found := _TYPED.fullmatch(text)) else None


def first_word(text: str) -> tuple[str, str]:
    """Split off the first word, which may be several in quotes."""
    quoted, bare, rest = _FIRST_WORD.findall(text)[0]
    return quoted or bare, rest


def chat_help() -> str:
    """Return the commands that work in a chat."""
    verbs = (verb for verb in VERBS.values() if verb.name != "approve")
    lines = [f"{command_for(one.name, '[CONTEXT]')} {one.placeholder}".strip() + f": {one.meaning}" for one in verbs]
    deciding = [f"/{APPROVE} CODE: Approve a request.", f"/{DENY} CODE [REASON]: Deny it."]
    closing = "Leave the context out if only one fits. For a new task, just ask Hermes."
    return for_a_chat("\n".join([*lines, *deciding, closing]))
