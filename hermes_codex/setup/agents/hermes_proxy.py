"""Keeps `a2a_call`, and the token that it sends, away from a proxy. It uses urllib, so urllib's rules apply."""

from __future__ import annotations

import urllib.request
from urllib.parse import urlsplit

from hermes_codex.setup.agents.hermes import Hermes
from hermes_codex.setup.agents.hermes_edits import HermesEdits
from hermes_codex.setup.changes import read_text
from hermes_codex.setup.formats import dotenv

LOOPBACK = "127.0.0.1"
_PROXY, _EXEMPT = "http_proxy", "no_proxy"


def exempt_loopback(edits: HermesEdits, url: str) -> None:
    """Add loopback to NO_PROXY if a proxy is set. Without one, the variable would turn off the system's proxy."""
    hermes = edits.hermes
    if urlsplit(url).hostname != LOOPBACK:  # urllib needs brackets around ::1, and Hermes's other client refuses them
        return
    for name in missing_exemptions(hermes, url):
        present = dotenv.value_of(read_text(hermes.env_file), name) or hermes.variable(name)
        entries = [entry for entry in present.split(",") if entry.strip()]
        value = ",".join(dict.fromkeys([*entries, LOOPBACK]))
        edits.set_secret(name, value, shown=value)


def missing_exemptions(hermes: Hermes, url: str) -> list[str]:
    """Return the NO_PROXY variables that would have to name `url`, for Hermes started from this shell or a service."""
    address, missing = urlsplit(url).netloc, []
    for shell in (True, False):
        name, exempt = _in_force(hermes, _EXEMPT, shell)
        entries = {entry.strip() for entry in exempt.split(",")}
        is_exempt = exempt == "*" or not entries.isdisjoint([address, address.rpartition(":")[0]])
        if _in_force(hermes, _PROXY, shell)[1] and not is_exempt and name not in missing:
            missing.append(name)
    return missing


def uses_system_proxy(hermes: Hermes, url: str) -> bool:
    """Return True if the system proxy of Windows or macOS would get the call. Any proxy variable displaces it."""
    if any(_in_force(hermes, name, True)[1] for name in (_PROXY, _EXEMPT, "https_proxy", "all_proxy")):
        return False
    return "http" in urllib.request.getproxies() and not urllib.request.proxy_bypass(urlsplit(url).netloc)


def _in_force(hermes: Hermes, lower: str, shell: bool) -> tuple[str, str]:
    """Return the spelling of a proxy variable that counts, and its value. Lower case wins, even when blank."""
    if (value := hermes.lookup(lower, shell=shell)) is not None:
        return lower, value
    return lower.upper(), hermes.lookup(lower.upper(), shell=shell) or ""
