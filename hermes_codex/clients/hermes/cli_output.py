"""Finds the answer in what `hermes chat -Q` printed.

Quiet as it is meant to be, it also prints diffs, the model's reasoning, warnings and whatever a plugin prints, with
nothing to mark where they end. Hermes's own record of the session says which part the model wrote.
"""

from __future__ import annotations

import re
from dataclasses import replace

from hermes_codex.base.files import Json
from hermes_codex.base.loose import objects_at, text_at
from hermes_codex.base.text import clip
from hermes_codex.clients.hermes import replies
from hermes_codex.clients.hermes.exchange import MAY_HAVE_RUN, CallOutcome
from hermes_codex.core.sentences import say

DENIED = say("hermes_denied")
_UNFINISHED = say("out_of_steps")
_CUT = say("answer_cut")
_UNSEPARATED = say("answer_unseparated")
_WORTH_TELLING = {r"⏱ Timeout — denying command": DENIED, r"⚠️ +Reached maximum iterations": _UNFINISHED}
_KNOWN_PREAMBLE = re.compile(
    r"(\s*(Warning: Unknown toolsets: .*|⏱ Timeout — .*|\(clarify timed out .*|⚠ tirith security scanner .*"
    r"|Session \S+ was compressed into [^;]+;\s+resuming\s+the\s+descendant\s+with\s+your\s+transcript\.)\n)*"
)
_PROGRESS = re.compile(r"^(  ┊ |┌─ Reasoning )", re.MULTILINE)
_DIFF = re.compile(r"^  ┊ review diff\n(?:(?:[-+ @…].*|a/.* → .*)\n)*", re.MULTILINE)
_ERROR = re.compile(r"^Error: (.+)", re.MULTILINE)
_MASKED_WORD = re.compile(r"(?<!\S)\S*?(?:\w\.\.\.\w|\*\*\*)\S*")  # the record masks keys that were printed whole
_LONGEST_EXTRA = 2_000
_NOTICE_LINES = 20


def of_success(output: str, errors: str, session: Json) -> CallOutcome:
    """Return the outcome when Hermes exited with 0, which it does after some failures too. `session` may be empty."""
    messages = objects_at(session, "messages")
    if span := _span_of(_last_answer(messages), output):
        start, end = span
        outcome = _of_recorded(output[start:end], output[end:].strip(), text_at(messages[-1], "finish_reason"))
        return _with_warnings(outcome, output[:start])
    text = output[_preamble_end(output) :].strip("\n")
    has_progress = bool(_PROGRESS.search(text))
    if notice := "\n".join(_ERROR.findall(errors)) or ((messages or has_progress) and _closing_notice(text)):
        outcome = replies.failure(notice)
    elif text.strip():
        outcome = replies.outcome_of(text).noting(_UNSEPARATED if has_progress else "")
    else:
        outcome = CallOutcome(category="empty_reply", error=say("empty_reply", caution=MAY_HAVE_RUN))
    return _with_warnings(outcome, output)


def of_failure(output: str, errors: str, exit_code: int) -> CallOutcome:
    """Return the outcome when Hermes exited with an error."""
    text = _DIFF.sub("", output[_preamble_end(output) :]).strip("\n")
    said = _closing_notice(text) or text[text.rfind("\nHTTP ") + 1 :]
    reason = "\n".join(filter(None, [said, errors]))[-_LONGEST_EXTRA:] or say("no_reason")
    outcome = replies.failure(reason, say("hermes_exited", status=exit_code))
    return _with_warnings(replace(outcome, category="task_failed"), output)


def _of_recorded(text: str, extra: str, finish_reason: str) -> CallOutcome:
    if replies.is_failure(extra):
        return replies.failure(f"{text}\n\n{extra}")
    # Hermes records some of its own notices as the model's words, but gives those no finish reason.
    outcome = replies.answer(text) if finish_reason else replies.outcome_of(text)
    after = extra and say("printed_after", text=clip(extra, _LONGEST_EXTRA))
    return outcome.noting(_CUT if finish_reason == "length" else "", after)


def _preamble_end(output: str) -> int:
    found = _KNOWN_PREAMBLE.match(output)
    return found.end() if found else 0


def _last_answer(messages: list[Json]) -> list[str]:
    """Return the parts of a session's last answer: several if it hit the output limit and Hermes asked for more."""
    parts: list[str] = []
    for message in reversed(messages):
        text = text_at(message, "content")
        if message.get("role") == "assistant" and (not parts or message.get("finish_reason") == "length"):
            parts.insert(0, text)
        elif not (parts and text.startswith("[System:")):
            break
    return parts


def _span_of(parts: list[str], output: str) -> tuple[int, int] | None:
    """Return the start and end of the last whole lines in `output` that spell these parts."""
    texts = (part.replace("\r\n", "\n").strip() for part in parts)
    pattern = r"\s*".join(r"\S+".join(map(re.escape, _MASKED_WORD.split(text))) for text in texts if text)
    if not pattern:
        return None
    whole_lines = re.compile(rf"[ \t]*{pattern}[ \t]*$", re.MULTILINE)
    starts = [0, *(newline.end() for newline in re.finditer("\n", output))]
    with_room = starts[: len(starts) - pattern.count("\n")]
    return next((found.span() for start in reversed(with_room) if (found := whole_lines.match(output, start))), None)


def _closing_notice(text: str) -> str:
    """Return the failure notice that ends `text`, or ""."""
    lines = _DIFF.sub("", text).split("\n")[-_NOTICE_LINES:]
    return next(filter(replies.is_failure, ("\n".join(lines[start:]) for start in range(len(lines)))), "")


def _with_warnings(outcome: CallOutcome, printed: str) -> CallOutcome:
    told = (note for line, note in _WORTH_TELLING.items() if re.search(rf"^ *{line}", printed, re.MULTILINE))
    return outcome.noting(*told)
