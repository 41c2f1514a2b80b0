"""The result of one check of `doctor`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.text import one_line

OK, WARN, FAIL = "ok", "warn", "fail"
TODO = "todo"  # only after `install`: it fails until the user takes a step that `install` has named
MEND = "Mend that, then run `doctor` again."
REINSTALL = "Run `hermes-codex-bridge install`."


@dataclass(frozen=True)
class Finding:
    check: str
    status: str
    detail: str
    fix: str = ""


def answered(check: str, answer: str, fix: str) -> Finding:
    """Judge an answer to the connection check. It must hold "pong", and not only by quoting the request."""
    if re.search(r"(?<!reply with: )(?<![a-z])pong(?![a-z])", answer.lower()):
        return Finding(check, OK, f"answered: {one_line(answer)}")
    return Finding(check, FAIL, f'It was asked for "pong", and answered: {one_line(answer, 600)}', fix)


def guarded(check: str, findings: Iterable[Finding], fix: str = MEND) -> Iterator[Finding]:
    """Yield a check's findings. An error becomes its failure, and ends only this check."""
    try:
        yield from findings
    except (BridgeError, OSError) as error:
        yield Finding(check, FAIL, str(error), fix)
