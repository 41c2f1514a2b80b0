"""Recognises, in what a command printed, that Codex's sandbox or rules stopped it. Codex has no code for that."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from pathlib import PurePath

from hermes_codex.core.confinement import InForce, Need
from hermes_codex.core.options import FULL_ACCESS

SANDBOX_BROKEN = r"^bwrap: |panicked at linux-sandbox|^sandbox-exec: |windows sandbox( failed)?: "
_SIGNS = re.MULTILINE | re.IGNORECASE
# Codex's own words, which open the output of a command that it never started.
_NOT_STARTED = (
    (r"approval policy is Never", Need.ESCALATION),
    (r"(apply_patch )?patch rejected", Need.WRITE),
    (r".{0,60}Rejected\(.*(policy forbids|required by policy|blocked by policy|rejected: )", Need.RULE),
)
_NO_NETWORK = re.compile(
    r"Could(n't| not) (resolve (host|proxy)|connect to server)|Temporary failure (in name resolution|resolving)"
    r"|Name or service not known|nodename nor servname|failed to lookup address|Network is unreachable"
    r"|Failed to establish a new connection|\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH)\b|\b(connect|listen) EPERM"
    r"|(sock|connect|dial |bind|listen).*\n?.*\n?.*Operation not permitted",
    _SIGNS,
)
_OTHER_SYSTEMS = {"darwin": "|Operation not permitted", "win32": "|Access (is|to the path .* is) denied"}
_NO_WRITING = re.compile(r"Read-only file system|\bEROFS\b" + _OTHER_SYSTEMS.get(sys.platform, ""), _SIGNS)
_NO_READING = re.compile(r"^.*(Permission denied|Operation not permitted).*$", _SIGNS)
# A command that only shows text may show those words from a file.
_SHOWS_TEXT = r"\s*(cat|head|tail|nl|sed -n|grep|rg|ls|wc|cd|echo|printf|git (diff|grep|log|show|blame))\b"


def need_shown_by(
    command: str, output: str, exit_code: int | None, found: InForce, denied: Sequence[str]
) -> Need | None:
    """What the command lacked, or None if nothing shows that it was blocked. `denied` are the unreadable paths."""
    if never_ran := next((need for sign, need in _NOT_STARTED if re.match(sign, output)), None):
        return never_ran
    if found.sandbox == FULL_ACCESS and found.network:
        return None
    steps = re.split(r"&&|\|\|?|;|\n", re.sub(r"'[^']*'|\"[^\"]*\"|2>(&1|/dev/null)", "", command))
    only_shows = all(re.match(_SHOWS_TEXT, step) and ">" not in step for step in steps if step.strip())
    if exit_code and re.search(SANDBOX_BROKEN, output, re.MULTILINE):
        return Need.SANDBOX
    names = [name for path in denied if (name := PurePath(path).name.rpartition("*")[2])]
    if any(name in line[0] for line in _NO_READING.finditer(output) for name in names):
        return Need.READ
    if only_shows:
        return None
    if not found.network and _NO_NETWORK.search(output):
        return Need.NETWORK
    return Need.WRITE if _NO_WRITING.search(output) else None
