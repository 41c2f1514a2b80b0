"""Reads what follows /commit, and refuses what was probably not meant as the commit's message."""

from __future__ import annotations

import re

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.text import one_line
from hermes_codex.core.sentences import say
from hermes_codex.core.verbs import CHANGE_VERBS, VERBS, read_verb

_DASHES = "[-–—]{1,2}"  # a phone makes one long dash of two
_SWITCHES = "|".join(name for name, _ in VERBS["commit"].switches)
_SWITCH = re.compile(rf"(?i)\s*{_DASHES}({_SWITCHES})[.,;:!。，]*(?:\s+|$)")
_MESSAGE = re.compile(rf"""(?s)\s*{_DASHES}(?:message|m)(?:[\s=]*["'“‘](.*?)["'”’](?:\s+|$)|(?:[\s=]+|$))""")
_STRAY_SWITCH = re.compile(rf"(?i)^{_DASHES}[a-z]\S*|(?<!\S){_DASHES}(?:{_SWITCHES}|amend)[.!。]*$")
_NEXT_VERB = re.compile(
    rf"(?i)(?:^(?:(?:and|then|&&?),? )+/?|(?:\b(?:and|then)|[,;&]) /)({'|'.join(CHANGE_VERBS)})( it)?\W?$"
)


def read_commit_argument(argument: str) -> tuple[set[str], str]:
    """Return the switches and the message. Raises InvalidParams. What `-m` has in quotes is taken as it is."""
    switches, quoted = set(), []
    while found := _SWITCH.match(argument) or _MESSAGE.match(argument):
        if found.re is _SWITCH:
            switches.add(found[1].lower())
        elif found[1]:
            quoted.append(found[1])
        argument = argument[found.end() :]
    rest = argument.strip()
    if stray := _STRAY_SWITCH.search(rest):
        raise InvalidParams(say("commit_switch_unknown", word=one_line(stray[0], 40)))
    verbs = [call.verb.name for line in rest.splitlines() if (call := read_verb(line))]
    if verbs := verbs or [verb.lower() for verb, _ in _NEXT_VERB.findall(rest)]:
        raise InvalidParams(say("commit_with_verb", verb=verbs[0]))
    return switches, "\n\n".join(filter(None, [*quoted, rest]))
