"""Keeps credentials out of logs and error texts."""

from __future__ import annotations

import re
from collections.abc import Iterable

MASK = "[redacted]"
_CREDENTIAL = re.compile(
    r"""(?ix)
    (\bbearer\s+)[\w.~+/=-]{8,}
    | ((?:token|secret|password|api[_-]?key|ticket)["']?\s*[=:]\s*["']?)[^\s"'&]{6,}
    | (://)[^/\s:@]+:[^/\s@]+(?=@)
    | \bsk-[\w-]{16,}
    """
)


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """`text` without the given secrets, and without anything shaped like a credential."""
    for secret in secrets:
        if secret:
            text = text.replace(secret, MASK)
    return _CREDENTIAL.sub(lambda found: (found[1] or found[2] or found[3] or "") + MASK, text)
