"""Recognises a prompt that looks like a verb or an option and is none, so that it starts no agent."""

from __future__ import annotations

import re

from hermes_codex.base.text import one_line
from hermes_codex.base.words import spaced
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.sentences import say
from hermes_codex.core.typing_slips import as_meant
from hermes_codex.core.verbs import CHANGE_VERBS, VERBS

_SLASH_WORD = re.compile(r"(?<![^\s`*\"'“‘(])/([a-zA-Z][a-zA-Z-]*)(?![\w/]|\.\w)")  # and no path, such as /etc/hosts
_ABOUT_A_ROUTE = re.compile(r"\b(GET|POST|PUT|DELETE|endpoint|route|page|command|handler)\b")
_OTHER_WORDS = {"stop": "cancel", "abort": "cancel", "revert": "undo", "merge": "keep", "apply": "keep"}
_OTHER_WORDS |= {"readonly": "sandbox", "read-only": "sandbox", "offline": "network", "isolated": "isolate"}
_USUAL_ROUTES = ("stats", "task", "reviews", "preview", "store", "checkout")  # as in "/stats is broken"
_SHORT_REPLY = 6  # words
_AS_A_TASK = say("reword_as_task")


def misspelling_in(prompt: str) -> str:
    """Return a refusal with the right spelling if the prompt was probably meant for the bridge, and otherwise ""."""
    text = as_meant(prompt)
    first_line = as_meant(text.partition("\n")[0][:200])
    opening = _SLASH_WORD.match(first_line)
    meant = _meant_by(opening[1].lower(), len(first_line.split())) if opening else _verb_within(text)
    quoted = say("not_understood", text=one_line(first_line if opening else text, 60))
    if meant in VERBS and not (meant in OPTIONS and text != first_line):
        return spaced(quoted, say("send_verb", verb=VERBS[meant].usage), _AS_A_TASK)
    if meant:
        line = f"/{meant} {OPTIONS[meant].placeholder}"
        return spaced(quoted, say("send_line", line=line), _AS_A_TASK)
    if opening and first_line.rstrip(".!?。！？") == opening[0]:
        return spaced(quoted, say("see_help"), _AS_A_TASK)
    return ""


def _meant_by(word: str, words_in_line: int) -> str:
    """Return the verb or option that a line's opening word stands for. A longer line needs a closer likeness."""
    import difflib  # rarely needed, and the idle bridge's memory counts

    names = [*VERBS, *OPTIONS]
    if word in names or word in _OTHER_WORDS:
        return _OTHER_WORDS.get(word, word)
    if words_in_line <= 2:
        return "".join(difflib.get_close_matches(word, names, 1, 0.75))
    if word.removesuffix("s") in names or word in _USUAL_ROUTES:
        return ""
    with_letters_swapped = [name for name in names if sorted(name) == sorted(word)]
    return "".join(with_letters_swapped[:1] or difflib.get_close_matches(word, names, 1, 0.85))


def _verb_within(text: str) -> str:
    """Return the verb in a short reply such as "Looks good, /keep it", or on the last line of a longer one."""
    last_line = as_meant(text[-200:].rpartition("\n")[2])
    if len(text[:200].split()) <= _SHORT_REPLY and not _ABOUT_A_ROUTE.search(text):
        return next((word for word in _SLASH_WORD.findall(text.lower()) if word in VERBS), "")
    return name if (name := last_line[1:].rstrip(".!")) in CHANGE_VERBS and last_line[0] == "/" else ""
