"""Connects a Hermes profile to the bridge: over A2A both ways, or else through MCP and its command line."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.clients.hermes.settings import CLI_SCHEME
from hermes_codex.plugin.names import PEER_NAME
from hermes_codex.setup.agents import hermes_gateway, hermes_platforms, hermes_plugin, hermes_proxy
from hermes_codex.setup.agents.hermes import DEFAULT_PROFILE, Hermes, find_hermes, with_home
from hermes_codex.setup.agents.hermes_comments import keeping_comments
from hermes_codex.setup.agents.hermes_edits import SERVER_KEY, HermesEdits, undo_config, undo_secrets, unmask_record
from hermes_codex.setup.changes import SetupChanges
from hermes_codex.setup.plan import Plan
from hermes_codex.setup.record import HermesRecord

PEER = f"a2a_agents.{PEER_NAME}"
PEER_TOKEN = "CODEX_BRIDGE_TOKEN"
PEER_MARGIN = 10  # over the bridge's --sync-wait


def connect(
    changes: SetupChanges, hermes: Hermes, plan: Plan, bridge_token: str, entry_token: str, longest_call: float
) -> None:
    """Connect one profile to the bridge.

    `entry_token` is the HERMES_A2A_TOKEN in Codex's entry, which the MCP server prefers to our file. `longest_call` is
    how many seconds that server may wait for a reply.
    """
    record = changes.record.profiles.setdefault(hermes.profile, HermesRecord(str(hermes.config)))
    edits, before = HermesEdits(changes, hermes, record), changes.count
    unmask_record(changes, hermes, record)
    with keeping_comments(changes, hermes), edits.together():
        if hermes.has_a2a():
            _add_peer(edits, plan, bridge_token)
            hermes_gateway.open_gateway(edits, entry_token)
            hermes_gateway.raise_reply_limit(edits, longest_call)
            if hermes.get(SERVER_KEY):  # from before Hermes had A2A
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
    if hermes.has_a2a() and hermes.gateway_host() is not hermes:
        # These two belong to the process. The profile's own count in its terminal, or if it gets its own gateway.
        with (host := _edits_of_host(edits)).together():
            hermes_proxy.exempt_loopback(host, plan.url)
            hermes_gateway.raise_reply_limit(host, longest_call)
    if changes.count > before and not changes.dry_run:
        _conclude(changes, hermes)


def disconnect(changes: SetupChanges, profile: str, given_program: str, environ: Mapping[str, str]) -> None:
    record = changes.record.profiles[profile]
    config = Path(record.config)
    if record.config in changes.record.files and config.exists() and not changes.restore(config):
        if not (program := find_hermes(given_program, changes.record, environ)):
            raise SetupError(f"Hermes is needed to edit {config}. Run `uninstall --hermes-cli PATH`.")
        hermes = Hermes(program, profile, with_home(environ, changes.record))
        with keeping_comments(changes, hermes):
            undo_config(changes, hermes, record)
    hermes_plugin.remove_files(changes, config)
    undo_secrets(changes, record)  # last, so that a gateway is never left on without its token
    if record.url.startswith("http"):
        changes.note("If its gateway is running, restart it.")


def _conclude(changes: SetupChanges, hermes: Hermes) -> None:
    """Report where Hermes now has the tool, and leave the gateway's restart to the user."""
    platforms = [name for name in hermes_platforms.attended(hermes) if hermes_platforms.has_tool(hermes, name)]
    changes.confirm(
        f"each of those settings. {hermes_platforms.tool_name(hermes)} is on {', '.join(platforms) or 'no platform'}."
    )
    if not changes.record.plugin_declined:
        if problem := hermes_plugin.problem(hermes, changes.state, hermes_plugin.report(hermes)):
            raise SetupError(f"{problem} {hermes_plugin.DO_WITHOUT}")
        changes.confirm("the plugin, which tells a chat when its task ends.")
    if hermes.has_a2a():
        changes.leave(hermes_gateway.how_to_start(hermes), until=f"Hermes profile {hermes.profile}")
    elif set(platforms) - {"cli"}:
        restart = hermes.gateway_host().command("gateway restart")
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


def _edits_of_host(edits: HermesEdits) -> HermesEdits:
    """Return the edits for the default profile, whose gateway serves this one. That does not install it."""
    record, host = edits.changes.record, edits.hermes.gateway_host()
    if DEFAULT_PROFILE in record.profiles:
        return HermesEdits(edits.changes, host, record.profiles[DEFAULT_PROFILE])
    record.gateway_host = record.gateway_host or HermesRecord(str(host.config))
    return HermesEdits(edits.changes, host, record.gateway_host)


def _add_server(edits: HermesEdits, command: list[str]) -> None:
    if edits.hermes.get(SERVER_KEY) is None:
        edits.add_server(command)
    elif edits.record.added_server or _is_copy_of_ours(edits, command):  # in place, so what the user has added stays
        edits.set(f"{SERVER_KEY}.command", command[0])
        edits.set(f"{SERVER_KEY}.args.0", command[1])


def _is_copy_of_ours(edits: HermesEdits, command: list[str]) -> bool:
    """Return True if the server's entry came with a clone of a profile that we gave it."""
    arguments = edits.hermes.get(f"{SERVER_KEY}.args")
    is_same_bridge = isinstance(arguments, list) and arguments[1:] == command[2:]
    return is_same_bridge and any(one.added_server for one in edits.changes.record.profiles.values())
