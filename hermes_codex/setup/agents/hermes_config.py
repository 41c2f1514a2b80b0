"""Connects a Hermes profile to the bridge: over A2A both ways, or else through MCP and its command line."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.clients.hermes.a2a import TOKEN_FILE
from hermes_codex.clients.hermes.settings import CLI_SCHEME
from hermes_codex.errors import SetupError
from hermes_codex.setup.agents.hermes import DEFAULT_PROFILE, Hermes, find_hermes, with_home
from hermes_codex.setup.agents.hermes_edits import SERVER, HermesEdits, undo_config, undo_secrets
from hermes_codex.setup.changes import SetupChanges
from hermes_codex.setup.plan import Plan
from hermes_codex.state_dir import new_token, read_token

PEER = "a2a_agents.codex"
PEER_TOKEN, GATEWAY_TOKEN = "CODEX_BRIDGE_TOKEN", "A2A_BEARER_TOKEN"
PEER_MARGIN = 10  # over the bridge's --sync-wait
GATEWAY_PORT = 9900
STREAMING = "display.platforms.a2a.streaming"


def connect(changes: SetupChanges, hermes: Hermes, plan: Plan, bridge_token: str, entry_token: str) -> None:
    """`entry_token` is the HERMES_A2A_TOKEN in Codex's entry, which the MCP server prefers to our file."""
    edits = HermesEdits(changes, hermes)
    if hermes.has_a2a():
        _add_peer(edits, plan, bridge_token)
        _open_gateway(edits, entry_token)
    else:
        changes.note("This Hermes is too old for A2A. It gets ask_codex over MCP, and Codex runs `hermes chat`.")
        edits.record.url = CLI_SCHEME + ("" if hermes.profile == DEFAULT_PROFILE else hermes.profile)
        _add_server(edits, plan.command("mcp"))
    if edits.edited_config:
        changes.note(f"Hermes's commands drop the comments in {hermes.config}. A copy is kept in our backups folder.")


def disconnect(changes: SetupChanges, profile: str, given_program: str, environ: Mapping[str, str]) -> None:
    record = changes.record.profiles[profile]
    config = Path(record.config)
    if record.config in changes.record.files and config.exists() and not changes.restore(config):
        if not (program := find_hermes(given_program, changes.record, environ)):
            raise SetupError(f"Hermes is needed to edit {config}. Run `uninstall --hermes-cli PATH`.")
        undo_config(changes, Hermes(program, profile, with_home(environ, changes.record)), record)
    undo_secrets(changes, record)  # last, so that a gateway is never left on without its token
    if record.url.startswith("http"):
        changes.note("If its gateway is running, restart it.")


def gateway_setting(hermes: Hermes, key: str) -> object:
    """The platform's settings may also be under `gateway`."""
    value = hermes.get(f"platforms.a2a.{key}")
    return hermes.get(f"gateway.platforms.a2a.{key}") if value is None else value


def _add_peer(edits: HermesEdits, plan: Plan, token: str) -> None:
    hermes = edits.hermes
    edits.set(f"{PEER}.url", plan.url)
    timeout, needed = hermes.get(f"{PEER}.timeout"), math.ceil(plan.flags.sync_wait) + PEER_MARGIN
    if not isinstance(timeout, (int, float)) or timeout < needed:
        edits.set(f"{PEER}.timeout", needed)
    if token:
        edits.set(f"{PEER}.auth.type", "bearer")
        # The reference first: the variable's old value may be needed to tell what was there.
        if edits.set(f"{PEER}.auth.token", f"${{{PEER_TOKEN}}}", means=token) or PEER_TOKEN in edits.record.secrets:
            edits.set_secret(PEER_TOKEN, token)
    edits.switch_toolset("cli", "a2a", on=True)
    if edits.edited_config and not hermes.get(f"{PEER}.capabilities"):
        edits.changes.note(
            "Hermes's commands cannot write a list. If you use a2a_orchestrate, add this line under "
            f"{PEER} yourself:  capabilities: [code]"
        )


def _open_gateway(edits: HermesEdits, entry_token: str) -> None:
    hermes, changes = edits.hermes, edits.changes
    before = changes.count
    port_variable = hermes.variable("A2A_PORT")
    was_on = bool(gateway_setting(hermes, "enabled") or port_variable)
    _share_token(edits, entry_token, was_on=was_on)  # before it can listen
    port = port_variable or gateway_setting(hermes, "extra.port")
    if not port and (port := GATEWAY_PORT if was_on else _spare_port(edits)) != GATEWAY_PORT:
        edits.set("platforms.a2a.extra.port", port)
    edits.record.url = f"http://127.0.0.1:{port}"
    if not was_on:
        edits.set("platforms.a2a.enabled", True)
    edits.set(STREAMING, False)  # or most replies come back empty
    edits.switch_toolset("a2a", "clarify", on=False)  # its questions never reach the caller
    if changes.count > before:
        start, restart = hermes.command("gateway run"), hermes.command("gateway restart")
        changes.note(f"The gateway needs a restart to use this: {restart}, or {start} if it is not running.")


def _share_token(edits: HermesEdits, entry_token: str, *, was_on: bool) -> None:
    hermes, changes = edits.hermes, edits.changes
    path = changes.state.root / TOKEN_FILE
    theirs, ours = hermes.variable(GATEWAY_TOKEN), read_token(path)
    takes_peer_tokens = bool(hermes.variable("A2A_PEER_TOKENS"))
    # A gateway that we turn on must have its token in a file: a service would not get this shell's.
    is_ours = not was_on or "platforms.a2a.enabled" in edits.record.settings
    if not theirs and not is_ours and (entry_token or not takes_peer_tokens):
        return  # a new token would shut out its present callers; `doctor` tells if it is open
    if theirs and is_ours and not hermes.saved_variable(GATEWAY_TOKEN):
        edits.set_secret(GATEWAY_TOKEN, theirs)
    if theirs and ours not in ("", theirs) and len(changes.record.profiles) > 1:
        changes.note(f"All gateways must take one token. Set this one's {GATEWAY_TOKEN} to that in {path}.")
        return
    token = theirs or entry_token or ours or new_token()
    if token != ours:
        changes.write(path, token.encode() + b"\n", f"put the gateway's token in {path}")
    if not theirs:
        edits.set_secret(GATEWAY_TOKEN, token)


def _spare_port(edits: HermesEdits) -> int:
    """Each profile has a gateway of its own."""
    first = GATEWAY_PORT + (edits.hermes.profile != DEFAULT_PROFILE)
    taken = {other.url for other in edits.changes.record.profiles.values() if other is not edits.record}
    return next(port for port in itertools.count(first) if f"http://127.0.0.1:{port}" not in taken)


def _add_server(edits: HermesEdits, command: list[str]) -> None:
    key = f"mcp_servers.{SERVER}"
    if edits.hermes.get(key) is None:
        edits.add_server(command)
    elif edits.record.added_server:  # in place, which keeps what the user has added
        edits.set(f"{key}.command", command[0])
        edits.set(f"{key}.args.0", command[1])
