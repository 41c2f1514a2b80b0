"""Keeps credentials out of logs and error texts."""

from __future__ import annotations

import re
from collections.abc import Iterable

from hermes_codex.base.words import edited

MASK = "[redacted]"
_CREDENTIAL = re.compile(
    r"""(?ix)
    (\bbearer\s+)[\w.~+/=-]{8,}
    | ((?:token|secret|password|api[_-]?key|ticket)["']?\s*[=:]\s*["']?)[^\s"'&]{6,}
    | (://)[^/\s:@]+:[^/\s@]+(?=@)
    | \bsk-[\w-]{16,}
    | (?<![a-z0-9])(?-i:
        (?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|[sr]k_(?:live|test)_|pypi-Ag|AIza|ya29\.)[\w-]{16,}
        | (?:npm|hf)_[A-Za-z0-9]{30,} | A[KS]IA[A-Z0-9]{16}\b
        | (?<![_-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+
    )
    | -----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY(?s:.*?)(?:-----END\ [A-Z ]{1,40}-----|\Z)
    """
)
# A long secret keeps its two ends around three dots, which a range of git's or prose can resemble.
_GATEWAY_MARK = re.compile(
    r"""(?x)
    [\[«]redacted[\w:-]{0,20}[\]»]? | \[REDACTED\ [A-Z ]{1,20}\]
    | (?:[:=]["' ]{0,2}|Bearer\ )\*\*\*(?![*\w]) | \+\d+\*{4}\d+
    | (?<![\w./-])[\w-]{6}\.\.\.(?!HEAD|main|[a-z]{4}\b(?<!Bearer\ .{13}))[\w-]{4}(?![\w/-])
    | \b(?:sk[-_]|gh[pousr]_|xox|AKIA|eyJ)[\w-]{0,3}\.\.\.[\w-]{4}\b
    """
)
_BOLD_ITALIC = re.compile(r"\*\*\*\w[^*\n]{0,200}\*\*\*")


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Return `text` without the given secrets, and without anything shaped like a credential."""
    known = list(filter(None, secrets))

    def masked(part: str) -> str:
        for secret in known:
            part = part.replace(secret, MASK)
        return _CREDENTIAL.sub(lambda found: (found[1] or found[2] or found[3] or "") + MASK, part)

    return edited(text, masked)


def gateway_mark_in(text: str) -> str:
    """Return the first mark that Hermes's gateway may have put in place of a secret or an address, or ""."""
    found = _GATEWAY_MARK.search(_BOLD_ITALIC.sub("", text))
    return found[0] if found else ""
