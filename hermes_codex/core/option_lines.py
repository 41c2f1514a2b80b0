"""Reads the options in a message's text: the lines that open it, and the limits that stand further down."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from hermes_codex.base.text import one_line
from hermes_codex.core.misspellings import misspelling_in
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.options import COMMAND_OPTIONS, opening_lines
from hermes_codex.core.sentences import say
from hermes_codex.core.verbs import VerbCall, read_verb

_FENCE = re.compile(r'\s*(`{3,}(?=[^`]*$)|~{3,}|"""(?=\s*$))')
# Looser than an opening line, so that no way of typing a limit drops it: in a list, in bold, or two on one line.
_STARTS_WITH_SLASH = re.compile(r"[\s\ufeff\u200b]*([-*+•]\s+|\d+[.)]\s+)?[*_`]*[/／]")
_SLASH_WORD = re.compile(r"(?<![\w/.~])[/／]([a-zA-Z]+)(?![\w/.-])[\s:=：\"'`“‘*]*([^/／]{0,40})")
_OTHER_SPELLINGS = {"off": "(off|no|none|false|0|disabled?)", "on": r"(on|yes|true|1|enabled?|\W*$)"}
_NEEDED_ABOVE = re.compile(r"(?i)/workspace [^\s(]*|/(check|after) .+")
_AGAIN = re.compile(r"(?i)((it|this|that|again|now|please|once more)[ ,!]*)+")
_PROSE = re.compile(
    r"(?i)(if|whether|that|this|the|an?|my|our|all|it|for|on|in|out|why|what|how|is|are|does|do|again|now|please)"
    r"( [^;&|<>=$]*)?"
)
MAX_POINTED_OUT = 3


@dataclass(frozen=True)
class TaskRequest:
    """The work that a message asks for: its prompt, its options, and the limits that hold whatever those come to."""

    prompt: str
    asked: dict[str, str]
    limits: dict[str, str]
    later_lines: tuple[tuple[str, str, str], ...] = ()  # below the opening: each line, its option and its value
    attach: tuple[str, ...] = ()
    after: tuple[str, ...] = ()  # context ids
    has_option_lines: bool = False
    call: VerbCall | None = None  # if the prompt is a verb, such as /review
    fault: str = ""  # why it may neither start an agent nor answer one, if it was probably meant otherwise

    def notes(self, chosen: Mapping[str, str]) -> list[str]:
        """Return what the sender should know of lines that were out of place, given the options that the task got."""
        notes = [
            say("late_line_obeyed", line=line)
            if OPTIONS[name].narrows(value) and chosen[name] == value
            else say("late_line_as_text", line=line)
            for line, name, value in self.later_lines[:MAX_POINTED_OUT]
        ]
        return notes + [
            say("narrower_holds", option=name, asked=self.asked[name], limit=limit)
            for name, limit in self.limits.items()
            if self.asked.get(name, limit) != limit == chosen[name]
        ]


def read_request(
    text: str, given: Mapping[str, str], limits: Mapping[str, str], after: Sequence[str] = ()
) -> TaskRequest:
    """Read a task's text. A line wins over the options that were `given` beside it, but never widens a limit."""
    opening, prompt = opening_lines(text)
    pairs = (*given.items(), *opening)
    stated = [(name, OPTIONS[name].spelled(value)) for name, value in pairs if not OPTIONS[name].is_list]
    later = tuple(dict.fromkeys(_later_lines(prompt)))
    narrowest: dict[str, str] = {}
    for name, value in (*limits.items(), *stated, *((name, value) for _, name, value in later)):
        if OPTIONS[name].narrows(value):
            narrowest[name] = OPTIONS[name].narrower(value, narrowest.get(name, value))
    attach = tuple(value for name, value in opening if name == "attach")
    named = (one for name, value in opening if name == "after" for one in _names_in(value))
    after, asked = tuple(dict.fromkeys(filter(None, (*after, *named)))), dict(stated)
    call = read_verb(prompt if prompt.strip() or after or "check" not in asked else "/check")
    if call and _AGAIN.fullmatch(asked.get("check", "")):
        del asked["check"]
    request = TaskRequest(prompt, asked, narrowest, () if call else later, attach, after, bool(opening), call)
    return replace(request, fault=_fault_in(request))


def _names_in(value: str) -> list[str]:
    """Return the contexts that an /after line names. A name that has a space is in quotes."""
    return ["".join(found) for found in re.findall(r"""["“]([^"”]+)["”]|([^\s,，、]+)""", value)]


def _fault_in(request: TaskRequest) -> str:
    for name in COMMAND_OPTIONS:
        if _PROSE.fullmatch(command := request.asked.get(name, "")):
            return say("command_is_prose", option=name, command=one_line(command, 60))
    if request.call:
        verb = request.call.verb
        return "" if verb.is_task else say("verb_alone", verb=verb.name)
    # To pass one of these on as text would run the task in the wrong place, too early, or unchecked.
    stated = {*request.asked, *(["after"] if request.after else [])}
    late = (name for line, name, _ in request.later_lines if name not in stated and _NEEDED_ABOVE.fullmatch(line))
    return misspelling_in(request.prompt) or next((say("line_too_late", option=name) for name in late), "")


def limits_in(text: str) -> dict[str, str]:
    """Return the limits that any lines of a text state."""
    return {name: value for _, name, value in _later_lines(text) if value}


def _later_lines(prompt: str) -> Iterator[tuple[str, str, str]]:
    for line in filter(_STARTS_WITH_SLASH.match, _outside_fences(prompt)):
        for place, (word, rest) in enumerate(_SLASH_WORD.findall(line[:200])):
            quoted, word = one_line(f"/{word} {rest}".rstrip("`*_ "), 60), word.lower()
            if limit := _limit_meant(word, rest):
                yield quoted, *limit
            elif word in OPTIONS and not place:
                yield quoted, word, ""


def _limit_meant(word: str, rest: str) -> tuple[str, str] | None:
    """Return the option and the value of a limit, even if it is typed as `/sandbx readonly`."""
    for option in OPTIONS.values():
        for limit in option.limits:
            spellings = _OTHER_SPELLINGS.get(limit) or limit.replace("-", r"[\W_]?")
            if re.match(rf"{spellings}(?![a-z0-9])", rest, re.IGNORECASE) and _is_close(word, option.name):
                return option.name, limit
    return None


def _is_close(word: str, name: str) -> bool:
    import difflib  # rarely needed, and the idle bridge's memory counts

    return difflib.SequenceMatcher(None, word, name).ratio() >= 0.75


def _outside_fences(text: str) -> list[str]:
    """Return the lines that are in no code fence. An unclosed fence is none, so it cannot swallow a limit."""
    outside: list[str] = []
    inside: list[str] = []
    fence = ""
    for line in text.splitlines():
        if not fence and (opened := _FENCE.match(line)):
            fence, inside = opened[1], []
        elif fence and line.strip().startswith(fence) and not line.strip().strip(fence[0]):
            fence, inside = "", []
        else:
            (inside if fence else outside).append(line)
    return outside + inside
