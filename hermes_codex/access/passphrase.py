"""The passphrase with which a person approves where the token is no secret. Only a slow hash of it is stored."""

from __future__ import annotations

import hashlib
import hmac
import os
import threading
import unicodedata

from hermes_codex.base.errors import InvalidParams, SetupError
from hermes_codex.base.files import read_json, write_json
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.version import PROGRAM

FILE = "passphrase.json"
SHORTEST, LONGEST = 12, 1_000  # a run can read the hash, and guess at its leisure
SET_IT = f"Run `{PROGRAM} passphrase` in a terminal."
COST = 2**17  # with the block size, 128 MiB for each guess
_BLOCK_SIZE, _MOST_MEMORY = 8, 2**28
_ONE_AT_A_TIME = threading.Lock()


class Passphrase:
    """The stored passphrase. Whoever can write in the state directory can change it: no route does, and no run can."""

    def __init__(self, state: StateDir) -> None:
        self._state, self._path = state, state.root / FILE

    def is_set(self) -> bool:
        return os.path.lexists(self._path)

    def set(self, text: str) -> None:
        if not SHORTEST <= len(_plain(text)) <= LONGEST:
            advice = "Four or five unrelated words will do. Nothing was changed."
            raise InvalidParams(f"A passphrase has from {SHORTEST} to {LONGEST:,} characters. {advice}")
        salt = os.urandom(16)
        self._state.create()
        write_json(self._path, {"cost": COST, "salt": salt.hex(), "scrypt": _hashed(text, salt, COST).hex()})

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def matches(self, text: str) -> bool:
        try:
            stored = read_json(self._path)
            given = _hashed(text, bytes.fromhex(stored["salt"]), stored["cost"])
            return hmac.compare_digest(given, bytes.fromhex(stored["scrypt"]))
        except (OSError, ValueError, KeyError, TypeError) as error:
            problem = f"The passphrase cannot be checked against {self._path} ({error}), so nothing was approved."
            raise SetupError(f"{problem} Set it again. {SET_IT}") from None


def _plain(text: str) -> str:
    """Return the text in one form, whether it was typed in a browser, a terminal or an input method."""
    return unicodedata.normalize("NFKC", text).strip()


def _hashed(text: str, salt: bytes, cost: int) -> bytes:
    secret = _plain(text).encode("utf-8", "replace")
    with _ONE_AT_A_TIME:
        return hashlib.scrypt(secret, salt=salt, n=cost, r=_BLOCK_SIZE, p=1, maxmem=_MOST_MEMORY)
