"""Connects a Hermes profile to the bridge: over A2A both ways, or else through MCP and its command line."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.clients.hermes.a2a import TOKEN_FILE
from hermes_codex.clients.hermes.settings import CLI_SCHEME
from hermes_codex.errors import SetupError
from hermes_codex.plugin.names import PEER_NAME
from hermes_codex.setup.agents import hermes_platforms, hermes_plugin, hermes_proxy
from hermes_codex.setup.agents.hermes import DEFAULT_PROFILE, Hermes, find_hermes, is_true, with_home
from hermes_codex.setup.agents.hermes_edits import SERVER, HermesEdits, undo_config, undo_secrets
from hermes_codex.setup.changes import SetupChanges
from hermes_codex.setup.plan import Plan
from hermes_codex.state_dir import new_token, read_token

PEER = f"a2a_agents.{PEER_NAME}"
PEER_TOKEN, GATEWAY_TOKEN = "CODEX_BRIDGE_TOKEN", "A2A_BEARER_TOKEN"
PEER_MARGIN = 10  # over the bridge's --sync-wait
GATEWAY_PORT = 9900
_REPLY_LIMIT, REPLY_TIMEOUT = "A2A_REPLY_TIMEOUT", 300  # and Hermes's default for it
STREAMING = "display.platforms.a2a.streaming"


def connect(
    changes: SetupChanges, hermes: Hermes, plan: Plan, bridge_token: str, entry_token: str, longest_call: float = 0
) -> None:
    """`entry_token` is the HERMES_A2A_TOKEN in Codex's entry, which the MCP server prefers to our file.

    `longest_call` is how many seconds that server may wait for a reply.
    """
    edits, before = HermesEdits(changes, hermes), changes.count
    with edits.together():
        if hermes.has_a2a():
            _add_peer(edits, plan, bridge_token)
            _open_gateway(edits, entry_token)
            _raise_reply_limit(edits, longest_call)
            if hermes.get(f"mcp_servers.{SERVER}"):  # from before Hermes had A2A
                hermes_platforms.withhold_server(edits)
        else:
            changes.note("This Hermes is too old for A2A. It gets ask_codex over MCP, and Codex runs `hermes chat`.")
            edits.record.url = CLI_SCHEME + hermes.selector
            hermes_platforms.withhold_server(edits)
            _add_server(edits, plan.command("mcp"))
        hermes_platforms.give_tool(edits)
        if changes.record.plugin_declined:
            hermes_plugin.leave_out(edits)
        else:
            hermes_plugin.add(edits)
    if edits.edited_config:
        changes.note(f"Hermes's commands drop the comments in {hermes.config}. A copy is kept in our backups folder.")
    if changes.count > before and not changes.dry_run:
        _conclude(changes, hermes)


def disconnect(changes: SetupChanges, profile: str, given_program: str, environ: Mapping[str, str]) -> None:
    record = changes.record.profiles[profile]
    config = Path(record.config)
    if record.config in changes.record.files and config.exists() and not changes.restore(config):
        if not (program := find_hermes(given_program, changes.record, environ)):
            raise SetupError(f"Hermes is needed to edit {config}. Run `uninstall --hermes-cli PATH`.")
        undo_config(changes, Hermes(program, profile, with_home(environ, changes.record)), record)
    hermes_plugin.remove_files(changes, config)
    undo_secrets(changes, record)  # last, so that a gateway is never left on without its token
    if record.url.startswith("http"):
        changes.note("If its gateway is running, restart it.")


def gateway_setting(hermes: Hermes, key: str) -> object:
    """The platform's settings may also be under `gateway`."""
    return hermes_platforms.setting(hermes, "a2a", key)


def reply_limit(variable: str) -> float:
    """The seconds for which a gateway waits for its agent, given the text of its A2A_REPLY_TIMEOUT."""
    try:
        return float(variable)
    except ValueError:
        return REPLY_TIMEOUT


def _conclude(changes: SetupChanges, hermes: Hermes) -> None:
    """Report where Hermes now has the tool, and leave the gateway's restart to the user."""
    platforms = [name for name in hermes_platforms.attended(hermes) if hermes_platforms.has_tool(hermes, name)]
    changes.confirm(
        f"each of those settings. {hermes_platforms.tool_name(hermes)} is on {', '.join(platforms) or 'no platform'}."
    )
    if not changes.record.plugin_declined:
        if problem := hermes_plugin.problem(hermes, changes.state):
            raise SetupError(f"{problem} {hermes_plugin.DO_WITHOUT}")
        changes.confirm("the plugin, which tells a chat when its task ends.")
    start, restart = hermes.command("gateway run"), hermes.command("gateway restart")
    if hermes.has_a2a():
        step = f"Start Hermes's gateway: {start}. If it is running, it needs a restart: {restart}."
        changes.leave(step, until=f"Hermes profile {hermes.profile}")
    elif set(platforms) - {"cli"}:
        changes.leave(f"If Hermes's gateway is running, it needs a restart: {restart}.")


def _add_peer(edits: HermesEdits, plan: Plan, token: str) -> None:
    hermes = edits.hermes
    edits.set(f"{PEER}.url", plan.url)
    timeout, needed = hermes.get(f"{PEER}.timeout"), math.ceil(plan.flags.sync_wait) + PEER_MARGIN
    if not isinstance(timeout, (int, float)) or timeout < needed:
        edits.set(f"{PEER}.timeout", needed)
    hermes_proxy.exempt_loopback(edits, plan.url)  # before Hermes has a token to send
    if token:
        edits.set(f"{PEER}.auth.type", "bearer")
        # The reference first: the variable's old value may be needed to tell what was there.
        if edits.set(f"{PEER}.auth.token", f"${{{PEER_TOKEN}}}", means=token) or PEER_TOKEN in edits.record.secrets:
            place = plan.state.launch_file if plan.given_token() else plan.token_file
            edits.set_secret(PEER_TOKEN, token, shown=f"(the token in {place})")
    if edits.edited_config and not hermes.get(f"{PEER}.capabilities"):
        edits.changes.note(f"If you use a2a_orchestrate, add this line under {PEER} yourself:  capabilities: [code]")


def _open_gateway(edits: HermesEdits, entry_token: str) -> None:
    hermes = edits.hermes
    port_variable = hermes.variable("A2A_PORT")
    was_on = is_true(gateway_setting(hermes, "enabled")) or bool(port_variable)
    _share_token(edits, entry_token, was_on=was_on)  # before it can listen
    port = port_variable or gateway_setting(hermes, "extra.port")
    if not port and (port := GATEWAY_PORT if was_on else _spare_port(edits)) != GATEWAY_PORT:
        edits.set("platforms.a2a.extra.port", port)
    edits.record.url = f"http://127.0.0.1:{port}"
    if not was_on:
        edits.set("platforms.a2a.enabled", True)
        if hermes.get("gateway.a2a.enabled") is not None:  # which wins
            edits.set("gateway.a2a.enabled", True)
    edits.set(STREAMING, False)  # or most replies come back empty
    edits.switch_toolset("a2a", "clarify", on=False)  # its questions never reach the caller


def _raise_reply_limit(edits: HermesEdits, needed: float) -> None:
    """In `.env`, which wins over both `config.yaml` and the shell that starts the gateway."""
    hermes = edits.hermes
    if min(reply_limit(hermes.saved_variable(_REPLY_LIMIT)), reply_limit(hermes.variable(_REPLY_LIMIT))) >= needed:
        return
    if hermes.is_pinned(_REPLY_LIMIT):
        edits.changes.note(f"An administrator has set {_REPLY_LIMIT}, so the gateway drops a later answer.")
    else:
        seconds = str(math.ceil(needed))
        edits.set_secret(_REPLY_LIMIT, seconds, shown=seconds)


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
        edits.set_secret(GATEWAY_TOKEN, theirs, shown=f"(this shell's {GATEWAY_TOKEN})")
    if theirs and ours not in ("", theirs) and len(changes.record.profiles) > 1:
        changes.note(f"All gateways must take one token. Set this one's {GATEWAY_TOKEN} to that in {path}.")
        return
    token = theirs or entry_token or ours or new_token()
    if token != ours:
        changes.write(path, token.encode() + b"\n", f"put the gateway's token in {path}")
    if not theirs:
        edits.set_secret(GATEWAY_TOKEN, token, shown=f"(the token in {path})")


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
