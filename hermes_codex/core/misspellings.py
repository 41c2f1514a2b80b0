"""Refuses a message that looks like a verb or an option and is none, before it can start an agent."""

from __future__ import annotations

import re

from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.typing_slips import as_meant
from hermes_codex.core.verbs import VERBS
from hermes_codex.errors import InvalidParams
from hermes_codex.text import one_line

_SLASH_WORD = re.compile(r"(?<![^\s`*\"'“‘(])[/／]([a-zA-Z]+)(?![\w/-]|\.\w)")  # and no path, such as /etc/hosts
_FEW_WORDS = 3
_AS_A_TASK = "If it is a task for the agent, reword it so that it does not read as a command."


def refuse_if_misspelled(prompt: str) -> None:
    """Raise InvalidParams, with the right spelling, for a prompt that was probably meant for the bridge."""
    text = as_meant(prompt)
    first_line = as_meant(text.partition("\n")[0][:200])
    is_short = len(first_line.split()) <= _FEW_WORDS
    found = _SLASH_WORD.search(first_line) if is_short and text == first_line else _SLASH_WORD.match(first_line)
    if not found or any(verb.argument_in(text) is not None for verb in VERBS.values()):
        return
    usages = {name: verb.usage for name, verb in VERBS.items()}
    usages |= {name: f"/{name} {option.placeholder}" for name, option in OPTIONS.items()}
    word = found[1].lower()
    meant = word if word in usages else _closest(word, list(usages)) if is_short and not found.start() else ""
    opening = f'"{one_line(first_line, 60)}" was not understood, and nothing was run.'
    if meant:
        how = "as the whole message" if meant in VERBS else "on a line of its own, above the task"
        raise InvalidParams(f"{opening} Send {usages[meant]} {how}. {_AS_A_TASK}")
    if text.rstrip(".!?。！？") == found[0]:
        raise InvalidParams(f"{opening} /help lists what you can send. {_AS_A_TASK}")


def _closest(word: str, names: list[str]) -> str:
    import difflib  # rarely needed, and the idle bridge's memory counts

    return "".join(difflib.get_close_matches(word, names, 1, 0.75))
