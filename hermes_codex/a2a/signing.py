"""Signs the agent card with RS256. The `openssl` program does the cryptography."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import subprocess
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.system import processes, programs

SHORTEST_KEY_BITS = 2_048  # verifiers refuse less
# A client checks the card as it has parsed it: without the other version's fields, nor (in 0.3) those at their default.
_DROPPED_BY_BOTH = {"protocolVersion", "preferredTransport", "securitySchemes.bearer.type"}
_DROPPED_BY_V1 = {"url", "security", "capabilities.stateTransitionHistory", "securitySchemes.bearer.scheme"}
_DROPPED_BY_V03 = {
    "supportedInterfaces",
    "securityRequirements",
    "capabilities.extendedAgentCard",
    "securitySchemes.bearer.httpAuthSecurityScheme",
}


class Signer:
    """A signer of cards with one RSA key. Creating it checks that the key can be used."""

    def __init__(self, key: Path) -> None:
        self._key = key
        self.key_id = hashlib.sha256(self._openssl("rsa", "-in", str(key), "-pubout", "-outform", "DER")).hexdigest()
        if len(self._sign(b"")) * 8 < SHORTEST_KEY_BITS:
            raise self._unusable(f"it has fewer than {SHORTEST_KEY_BITS:,} bits")

    def signed(self, card: Json) -> Json:
        """Return the card, signed for both A2A 1.0 and 0.3."""
        protected = _base64url(_canonical({"alg": "RS256", "kid": self.key_id, "typ": "JOSE"}))
        signatures = []
        for dropped in (_DROPPED_BY_V1, _DROPPED_BY_V03):
            payload = _base64url(_canonical(_without(card, dropped | _DROPPED_BY_BOTH)))
            signature = _base64url(self._sign(f"{protected}.{payload}".encode()))
            signatures.append({"protected": protected, "signature": signature})
        return card | {"signatures": signatures}

    def _sign(self, data: bytes) -> bytes:
        return self._openssl("dgst", "-sha256", "-binary", "-sign", str(self._key), data=data)

    def _openssl(self, *arguments: str, data: bytes = b"") -> bytes:
        program = programs.find_on_path("openssl.exe" if os.name == "nt" else "openssl", os.environ)
        if program is None:
            raise SetupError("--sign-key needs the openssl program on PATH. Install it; Git for Windows has one.")
        try:
            done = subprocess.run(
                [program, *arguments, "-passin", "pass:"],  # or an encrypted key would make it prompt
                input=data,
                capture_output=True,
                timeout=30,
                creationflags=processes.NO_WINDOW,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SetupError(f"--sign-key could not run {program}: {error}.") from None
        if done.returncode:
            raise self._unusable("openssl cannot read it as an RSA private key without a passphrase")
        return done.stdout

    def _unusable(self, why: str) -> SetupError:
        return SetupError(f"Cannot sign with {self._key}: {why}. Make a key with `openssl genrsa -out card.pem 2048`.")


def _without(value: Any, dropped: Collection[str], path: str = "") -> Any:
    """Return `value` without the dropped fields, and without empty texts, arrays and objects, as A2A requires."""
    if isinstance(value, dict):
        kept = ((name, inner) for name, inner in value.items() if path + name not in dropped)
        pruned = ((name, _without(inner, dropped, f"{path}{name}.")) for name, inner in kept)
        return {name: inner for name, inner in pruned if inner not in ("", [], {})}
    if isinstance(value, list):
        return [item for item in (_without(item, dropped, path) for item in value) if item not in ("", [], {})]
    return value


def _canonical(value: Json) -> bytes:
    """Return `value` as canonical JSON (RFC 8785). It must be all ASCII and hold no fractions."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
