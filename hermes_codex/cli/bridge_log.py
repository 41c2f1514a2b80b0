"""The bridge's log: rotated, free of secrets, and one entry to a line."""

from __future__ import annotations

import contextlib
import logging
import logging.handlers
from collections.abc import Iterator, Sequence
from pathlib import Path

from hermes_codex.base.redact import redact
from hermes_codex.base.text import printable

MAX_BYTES, BACKUPS = 2 * 2**20, 3


class _Formatter(logging.Formatter):
    def __init__(self, secrets: Sequence[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        # Indented, so that nothing in a message can pass for an entry of its own.
        return printable(redact(super().format(record), self._secrets)).replace("\n", "\n    ")


@contextlib.contextmanager
def logging_to(path: Path, secrets: Sequence[str], *, verbose: bool) -> Iterator[None]:
    """Log to a file while the block runs. Warnings reach the terminal too, and with `verbose` everything does."""
    logging.raiseExceptions = False  # a full disk is reported where it matters
    file = logging.handlers.RotatingFileHandler(path, maxBytes=MAX_BYTES, backupCount=BACKUPS, encoding="utf-8")
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.DEBUG if verbose else logging.WARNING)
    logger = logging.getLogger("hermes_codex")
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)
    for handler in (file, terminal):
        handler.setFormatter(_Formatter(secrets))
        logger.addHandler(handler)
    try:
        yield
    finally:
        for handler in (file, terminal):
            logger.removeHandler(handler)
        with contextlib.suppress(OSError):
            file.close()
