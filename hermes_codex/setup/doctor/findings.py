"""What a check of `doctor` comes to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hermes_codex.errors import BridgeError

OK, WARN, FAIL = "ok", "warn", "fail"
REINSTALL = "Run `hermes-codex-bridge install`."


@dataclass(frozen=True)
class Finding:
    check: str
    status: str
    detail: str
    fix: str = ""


def guarded(
    check: str, findings: Iterable[Finding], fix: str = "Mend that, then run `doctor` again."
) -> Iterator[Finding]:
    """An error ends this one check, as its failure."""
    try:
        yield from findings
    except (BridgeError, OSError) as error:
        yield Finding(check, FAIL, str(error), fix)
