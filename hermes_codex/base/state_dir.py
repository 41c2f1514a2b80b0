"""Where things are in the state directory, which is also how our programs find each other."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json, read_json, write_atomic
from hermes_codex.base.locks import is_held
from hermes_codex.base.system import host

STATE_VARIABLE = "HERMES_CODEX_STATE_DIR"
START_FAILED = "Could not start: "  # in the log, before the reason


class StateDir:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.format_file = root / "format.json"
        self.lock_file = root / "bridge.lock"
        self.address_file = root / "bridge.json"
        self.token_file = root / "bridge.token"
        self.inbound_token_file = root / "inbound.token"
        self.log_file = root / "bridge.log"
        self.launch_file = root / "launch.json"  # how a background bridge is started
        self.stopped_file = root / "stopped"  # present after `stop`, so that nothing starts a bridge unasked
        self.holds_file = root / "holds.json"  # why an agent's queue is held
        self.seen_file = root / "seen.json"  # which failures the operator has seen
        self.sidecar_file = root / "sidecar.json"  # its keys are the files in which sidecars have their secrets
        self.outbox = root / "outbox"
        self.attachments = root / "attachments"
        self.copies = root / "copies"
        self.runs = root / "runs"
        self.damaged = root / "damaged"

    @classmethod
    def locate(cls, environ: Mapping[str, str], flag: str | None = None) -> StateDir:
        return cls(Path(flag or environ.get(STATE_VARIABLE) or "~/.hermes-codex-bridge").expanduser().resolve())

    def create(self) -> None:
        host.make_private_directory(self.root)

    def running_bridge(self) -> Json | None:
        """Return what the bridge on this directory says of itself (`url`, `pid`, ...), or None if none is up.

        The lock is checked first: after a crash, the port in a stale file may belong to anyone.
        """
        try:
            return read_json(self.address_file) if is_held(self.lock_file) else None
        except (OSError, ValueError):
            return None


def read_token(path: Path) -> str:
    """Return the token in a file, or "" if the file is missing or blank."""
    try:
        return check_token(path.read_text(encoding="utf-8-sig"), f"The token in {path}")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8, with the token on one line.") from None


def check_token(text: str, origin: str) -> str:
    token = text.strip()
    if not (token.isascii() and token.isprintable()):
        raise SetupError(f"{origin} cannot go into an HTTP header. Use one line of printable ASCII.")
    return token


def new_token() -> str:
    """Return a random token. Its prefix stops other tools from reading it as a number or as a flag."""
    return "hcb_" + os.urandom(24).hex()


def ensure_token(path: Path) -> str:
    """Return the token in a file, first creating one if the file is missing or blank."""
    token = read_token(path)
    if not token:
        token = new_token()
        write_atomic(path, token.encode() + b"\n")
    return token
