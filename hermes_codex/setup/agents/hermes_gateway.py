"""Opens a profile's A2A gateway to Codex: on a port of its own, behind a token of its own, and with time to reply."""

from __future__ import annotations

import contextlib
import itertools
import math
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.state_dir import new_token, read_token
from hermes_codex.clients.hermes.a2a import TOKEN_FILE, own_token_file
from hermes_codex.setup.agents import hermes_platforms
from hermes_codex.setup.agents.hermes import DEFAULT_PROFILE, Hermes, is_masked, is_true
from hermes_codex.setup.agents.hermes_edits import HermesEdits
from hermes_codex.setup.changes import read_text
from hermes_codex.setup.record import InstallRecord

GATEWAY_TOKEN, GATEWAY_PORT = "A2A_BEARER_TOKEN", 9900
REPLY_LIMIT, REPLY_TIMEOUT = "A2A_REPLY_TIMEOUT", 300  # and Hermes's default for it
STREAMING = "display.platforms.a2a.streaming"
_PORT_VARIABLE, _SWITCH = "A2A_PORT", "platforms.a2a.enabled"


def open_gateway(edits: HermesEdits, entry_token: str) -> None:
    """Turn the gateway on. `entry_token` is the HERMES_A2A_TOKEN in Codex's entry, which every gateway is sent."""
    hermes, others = edits.hermes, other_gateways(edits.hermes, edits.changes.record)
    was_on, port = _is_on(hermes), _port_of(hermes)
    twins = [name for name, url in others.items() if url == _url(port)]
    if is_moved := bool(twins) and not (was_on and _has_first_claim(edits, twins, _url(port))):
        edits.changes.note(f"The profile {twins[0]} has port {port} too, so this one gets another.")
    needs_port = is_moved or not (was_on or _chosen_port(hermes))
    if needs_port:
        spare = itertools.count(GATEWAY_PORT + (hermes.profile != DEFAULT_PROFILE))
        port = str(next(number for number in spare if _url(number) not in others.values()))
    edits.record.url = _url(port)
    # The token is set before the gateway can listen. One that we turn on or move has no callers to shut out.
    is_ours = is_moved or not was_on or _SWITCH in edits.record.settings
    _share_token(edits, entry_token, _tokens_of(hermes, twins) if is_moved else [], is_ours=is_ours)
    if port != _port_of(hermes):
        _set_port(edits, port)
    if not was_on:
        edits.set(_SWITCH, True)
        if hermes.get("gateway.a2a.enabled") is not None:  # this spelling wins over the other
            edits.set("gateway.a2a.enabled", True)
    edits.set(STREAMING, False)  # or most replies come back empty
    edits.switch_toolset("a2a", "clarify", on=False)  # its questions never reach the caller


def other_gateways(hermes: Hermes, record: InstallRecord) -> dict[str, str]:
    """Return the address of each other profile whose gateway is on, installed or not."""
    found = {name: url for name, url in record.urls().items() if name != hermes.profile and url.startswith("http")}
    for name, folder in hermes.other_profiles().items():
        with contextlib.suppress(SetupError, OSError):  # a profile that cannot be read starts no gateway
            mentions_it = any("a2a" in read_text(folder / file).lower() for file in ("config.yaml", ".env"))
            if name not in found and mentions_it and _is_on(other := hermes.for_profile(name)):
                found[name] = _url(_port_of(other))
    return found


def raise_reply_limit(edits: HermesEdits, needed: float) -> None:
    """Raise A2A_REPLY_TIMEOUT to `needed`. It goes in `.env`, which wins over both `config.yaml` and the shell."""
    hermes = edits.hermes
    if min(reply_limit(hermes.saved_variable(REPLY_LIMIT)), reply_limit(hermes.variable(REPLY_LIMIT))) >= needed:
        return
    if hermes.is_pinned(REPLY_LIMIT):
        edits.changes.note(f"An administrator has set {REPLY_LIMIT}, so the gateway drops a later answer.")
    else:
        seconds = str(math.ceil(needed))
        edits.set_secret(REPLY_LIMIT, seconds, shown=seconds)


def reply_limit(variable: str) -> float:
    """Return the seconds for which a gateway waits for its agent, given the text of its A2A_REPLY_TIMEOUT."""
    try:
        return float(variable)
    except ValueError:
        return REPLY_TIMEOUT


def how_to_start(hermes: Hermes) -> str:
    """Return the advice on how to make a profile's gateway run with its present settings."""
    host = hermes.gateway_host()
    start, restart = host.command("gateway run"), host.command("gateway restart")
    return f"Start Hermes's gateway: {start}. If it is running, it needs a restart: {restart}."


def _url(port: object) -> str:
    return f"http://127.0.0.1:{port}"


def _port_variable(hermes: Hermes) -> str:
    """Return the profile's A2A_PORT, or "". A profile that another's gateway serves gets nothing from the shell."""
    return hermes.lookup(_PORT_VARIABLE, shell=hermes.gateway_host() is hermes) or ""


def _is_on(hermes: Hermes) -> bool:
    return is_true(hermes_platforms.setting(hermes, "a2a", "enabled")) or bool(_port_variable(hermes))


def _chosen_port(hermes: Hermes) -> str:
    return _port_variable(hermes) or str(hermes_platforms.setting(hermes, "a2a", "extra.port") or "")


def _port_of(hermes: Hermes) -> str:
    return _chosen_port(hermes) or str(GATEWAY_PORT)


def _set_port(edits: HermesEdits, port: str) -> None:
    if _port_variable(edits.hermes):
        edits.set_secret(_PORT_VARIABLE, port, shown=port)
    else:
        edits.set(hermes_platforms.key_in_force(edits.hermes, "a2a", "extra.port"), int(port))


def _has_first_claim(edits: HermesEdits, twins: list[str], url: str) -> bool:
    """Return True if this profile keeps a shared address. The default one does, or else the first installed there."""
    installed = [name for name, theirs in edits.changes.record.urls().items() if theirs == url]
    claims = [name for name in (DEFAULT_PROFILE, *installed) if name in (edits.hermes.profile, *twins)]
    return claims[:1] == [edits.hermes.profile]


def _tokens_of(hermes: Hermes, profiles: list[str]) -> list[str]:
    return [hermes.for_profile(name).variable(GATEWAY_TOKEN) for name in profiles]


def _share_token(edits: HermesEdits, entry_token: str, copied: list[str], *, is_ours: bool) -> None:
    """Give the gateway and our file the same token. It must be none of `copied`, which are other profiles'."""
    hermes, path = edits.hermes, _token_file(edits, is_clone=bool(copied))
    present, stored = hermes.variable(GATEWAY_TOKEN), read_token(path)
    theirs, ours = ("" if is_masked(token) or token in copied else token for token in (present, stored))
    if not (present or is_ours) and (entry_token or not hermes.variable("A2A_PEER_TOKENS")):
        return  # a new token would shut out its present callers; `doctor` tells if it is open
    # A gateway that we turn on must have its token in a file: a service would not get this shell's.
    if theirs and is_ours and not hermes.saved_variable(GATEWAY_TOKEN):
        edits.set_secret(GATEWAY_TOKEN, theirs, shown=f"(this shell's {GATEWAY_TOKEN})")
    token = theirs or entry_token or ours or new_token()
    if token != stored:
        edits.changes.write(path, token.encode() + b"\n", f"put the gateway's token in {path}")
    if not theirs:
        edits.set_secret(GATEWAY_TOKEN, token, shown=f"(the token in {path})")


def _token_file(edits: HermesEdits, *, is_clone: bool) -> Path:
    """Return the gateway's token file: the common one for the first gateway, and one named for its port otherwise."""
    state, urls = edits.changes.state, edits.changes.record.urls()
    first = next(name for name, url in urls.items() if url.startswith("http"))
    own = own_token_file(state, edits.record.url)
    return own if own and (own.exists() or is_clone or first != edits.hermes.profile) else state.root / TOKEN_FILE
