"""Keeps option lines out of what a person is offered. Typed in a chat, `/model NAME` would be Hermes's own command."""

from __future__ import annotations

import re

from hermes_codex.core.option_table import DEFAULT, OFF, OPTIONS

_VALUES = "|".join(sorted({OFF, DEFAULT, *(one for option in OPTIONS.values() for one in option.choices)}))
# The first three alternatives are somebody else's words: a quoted or listed line, a command, and a title.
_OPTION = re.compile(
    rf"(?m)^(?: *[|-] | +/).*|`[^`\n]*`|\"[^\"\n]*\"|"
    rf"(?<![^\s(])/((?:{'|'.join(OPTIONS)})(?: (?:{_VALUES}|[A-Z]{{4,}}))?)(?![\w/-]|\.\w)"
)


def without_option_lines(*texts: str) -> list[str]:
    """Return the bridge's texts with each option in quotes and not after a slash. The last says how to use one."""
    offered: list[str] = []

    def quoted(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        offered.append(f'"{found[1]}"')
        return offered[-1]

    *others, last = (_OPTION.sub(quoted, text) for text in texts)
    how = [f"For an option such as {offered[0]}, ask Hermes to send the task with it."] if offered else []
    return [*others, "\n".join(filter(None, [last, *how]))]
