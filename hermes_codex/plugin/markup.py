"""Puts text in a chat so that it stays text: it is not formatted, and becomes no file, command or mention."""

from __future__ import annotations

import re

# The first character of what would end a code block, of what Hermes cuts out of a message even inside one, and of
# what notifies people from inside one on Slack, Discord or Matrix.
_MARKUP = re.compile(
    r"`(?=``)|!(?=\[[^\]]*\]\()|<(?=img|[!@])|\[(?=\[\w+\]\])|(?<=MEDI)A(?=:)|@(?=(?:everyone|here|channel|room|all)\b)",
    re.IGNORECASE,
)


def fenced(*texts: str) -> str:
    """Return each text in a code block. It reads as it was, since all that is added is a space of no width."""
    return "\n".join(_block(_MARKUP.sub("\\g<0>\u200b", text)) for text in texts if text.strip())


def fenced_exactly(text: str) -> str:
    """Return a request in a code block. Nothing invisible is added to what a person approves."""
    return _block(_MARKUP.sub(lambda found: f"<U+{ord(found[0]):04X}>", text))


def _block(text: str) -> str:
    return f"```\n{text}\n```"
