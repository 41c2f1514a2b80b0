"""The server's log, which is its standard error. Clients keep it, so it holds no message and no credential."""

import os


def log(text: str) -> None:
    import contextlib

    from hermes_codex.base.redact import redact

    with contextlib.suppress(OSError):
        os.write(2, f"hermes-codex-bridge: {redact(text)}\n".encode(errors="backslashreplace"))


def log_failure(what: str) -> None:
    """Log the exception that is being handled."""
    import traceback

    log(f"{what} failed.\n{traceback.format_exc().rstrip()}")
