"""Everything that the operator can set for the sidecar, already checked."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.state_dir import StateDir, check_token

DEFAULT_PORT = 10_000
DEFAULT_RATE = 600
TENANT = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}")
TENANT_RULE = "1 to 64 letters, digits or . _ @ -, starting with a letter or digit"


@dataclass(frozen=True)
class Config:
    state: StateDir
    environ: Mapping[str, str] = field(repr=False)
    bridge_url: str  # blank: that of the bridge on the state directory
    bridge_token: str = field(repr=False)

    host: str
    port: int
    loopback: bool
    public_url: str
    tls_files: tuple[Path, Path] | None  # the certificate and its key

    tokens: Mapping[str, str] = field(repr=False)  # each with its tenant, or "" if it is bound to none
    token_origin: str
    tenant_mode: bool
    rate: int  # requests a minute for each caller; 0 is no limit

    push_allow: tuple[str, ...] | None
    reasoning: bool
    tracing: bool
    sign_key: Path | None


def read_tokens_file(path: Path) -> dict[str, str]:
    """Read lines of `TENANT TOKEN`, and return each token's tenant. An error names the line but never quotes it."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    tokens: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        words, where = re.split(r"(?:^|\s)#", line)[0].split(), f"Line {number} of {path}"
        if not words:
            continue
        if len(words) != 2 or not TENANT.fullmatch(words[0]):
            raise SetupError(f"{where} must be a tenant ({TENANT_RULE}), a space and its token.")
        if tokens.setdefault(check_token(words[1], f"{where} has a token that"), words[0]) != words[0]:
            raise SetupError(f"{where} repeats another tenant's token. Give each tenant its own.")
    if not tokens:
        raise SetupError(f"{path} names no tenant. Add a line with a tenant, a space and its token.")
    return tokens
