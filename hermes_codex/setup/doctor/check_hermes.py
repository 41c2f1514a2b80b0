"""The checks of the way from Hermes, or Claude Code, to Codex."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from hermes_codex.base.files import Json
from hermes_codex.base.invocation import state_named_in
from hermes_codex.base.state_dir import StateDir
from hermes_codex.clients.hermes.a2a import identity_of
from hermes_codex.mcp.codex_catalog import LONGEST_WAIT_MS
from hermes_codex.setup.agents import claude_config, hermes_gateway, hermes_platforms, hermes_plugin, hermes_proxy
from hermes_codex.setup.agents.hermes import Hermes, is_true
from hermes_codex.setup.agents.hermes_config import PEER
from hermes_codex.setup.agents.hermes_edits import SERVER, SERVER_KEY
from hermes_codex.setup.agents.hermes_gateway import REPLY_LIMIT, STREAMING
from hermes_codex.setup.doctor import check_bridge, mcp_probe
from hermes_codex.setup.doctor.findings import FAIL, OK, REINSTALL, WARN, Finding
from hermes_codex.setup.plan import Plan
from hermes_codex.setup.record import InstallRecord

# Hermes's defaults, in seconds.
PEER_TIMEOUT, TOOL_DEADLINE, MCP_TIMEOUT = 120, 420, 300
ASK_CODEX_WAIT = LONGEST_WAIT_MS // 1000
_WITHOUT_PLUGIN = "no chat is told, and a read-only Codex cannot call Hermes"


def peer(hermes: Hermes, plan: Plan, status: Json | None) -> Iterator[Finding]:
    check, ours = f"Hermes's peer ({hermes.profile})", status["url"] if status else plan.url
    url, token = hermes.get(f"{PEER}.url"), hermes.get(f"{PEER}.auth.token")
    sent = str(token) if token and hermes.get(f"{PEER}.auth.type") == "bearer" else ""
    if not isinstance(url, str) or "://" not in url:
        yield Finding(check, FAIL, f"Hermes has no address in {PEER}.", REINSTALL)
        return
    if identity_of(url) != identity_of(ours):
        yield Finding(check, FAIL, f"It points to {url}, but the bridge is at {ours}.", REINSTALL)
    elif not check_bridge.accepts(plan, status, sent):
        fix = f"{REINSTALL} If the token file has changed, also run `stop` and `start`."
        yield Finding(check, FAIL, "Its token is not the bridge's.", fix)
    else:
        yield Finding(check, OK, f"{url}, with the right token")
    for process in dict.fromkeys((hermes, hermes.gateway_host())):  # its terminal's, and its chats'
        yield from _proxy(process, url)
    yield _peer_time_outs(hermes, status["sync_wait"] if status else plan.flags.sync_wait)


def platforms(hermes: Hermes) -> Iterator[Finding]:
    """Check that the tool is on the terminal and each chat, and on no platform that only programs write to."""
    check, tool = f"Hermes's platforms ({hermes.profile})", hermes_platforms.tool_name(hermes)
    attended = hermes_platforms.attended(hermes)
    if lacking := [name for name in attended if not hermes_platforms.has_tool(hermes, name)]:
        is_banned = SERVER in (hermes.get("agent.disabled_toolsets") or ()) and not hermes.has_a2a()
        fix = f"Take {SERVER} out of agent.disabled_toolsets in {hermes.config}." if is_banned else REINSTALL
        yield Finding(check, FAIL, f"There is no {tool} on {', '.join(lacking)}.", fix)
    else:
        yield Finding(check, OK, f"{tool} is on {', '.join(attended)}")
    for name in hermes_platforms.closed(hermes):
        detail = f"Whatever reaches Hermes through {name} can give Codex a task."
        if hermes_platforms.has_server(hermes, name):
            yield Finding(check, WARN, detail, REINSTALL)
        elif hermes_platforms.has_tool(hermes, name):
            yield Finding(check, WARN, detail, f"Run {hermes.command(f'tools disable a2a --platform {name}')}.")


def plugin(hermes: Hermes, state: StateDir, *, is_declined: bool) -> Iterator[Finding]:
    check = f"Hermes's plugin ({hermes.profile})"
    if is_declined:
        yield Finding(check, OK, f"left out, by --no-plugin, so {_WITHOUT_PLUGIN}")
    elif problem := hermes_plugin.problem(hermes, state, loaded := hermes_plugin.report(hermes)):
        yield Finding(check, WARN, problem, f"{REINSTALL} Then restart the gateway. Until then, {_WITHOUT_PLUGIN}.")
    elif loaded and loaded.get("posts"):
        yield Finding(check, OK, "Hermes loads it, and it posts results in the chat itself, word for word")
    else:
        detail = "This Hermes lacks what the plugin needs to post, so its model retells results, and no file is sent."
        yield Finding(check, WARN, detail, "Upgrade hermes-codex-bridge.")


def gateway_settings(hermes: Hermes, task_timeout: float) -> Iterator[Finding]:
    """Check the settings that replies depend on. `task_timeout` is the longest call, its overtime included."""
    check = f"Hermes's gateway settings ({hermes.profile})"
    is_streaming = hermes.get(STREAMING) is not False and (hermes.get(STREAMING) or hermes.get("streaming.enabled"))
    problems = []
    if is_streaming:
        problems.append(("Streaming is on, so most replies come back empty.", f"config set {STREAMING} false"))
    if hermes.toolsets("a2a").get("clarify"):
        problems.append(("The clarify tool is on, and makes calls hang.", "tools disable clarify --platform a2a"))
    for detail, cure in problems:
        yield Finding(check, WARN, detail, f"Run {hermes.command(cure)}, and restart the gateway.")
    host = hermes.gateway_host()
    if (limit := hermes_gateway.reply_limit(host.variable(REPLY_LIMIT))) < task_timeout:
        detail = f"The gateway drops an answer after {limit:g} s, but a call may go on for {task_timeout:g} s."
        fix = f"{REINSTALL} It raises {REPLY_LIMIT} in {host.env_file}. Then restart the gateway."
        pinned = f"Ask the administrator to raise {REPLY_LIMIT}, or lower HERMES_OVERTIME in Codex's entry."
        yield Finding(check, WARN, detail, pinned if host.is_pinned(REPLY_LIMIT) else fix)
    elif not problems:
        yield Finding(check, OK, "no streaming, no clarify tool, and time enough for a reply")


def own_port(hermes: Hermes, record: InstallRecord) -> Iterator[Finding]:
    """Check that no other profile has this one's port, as a clone of it would."""
    ours = record.urls().get(hermes.profile)
    for name, url in hermes_gateway.other_gateways(hermes, record).items():
        if url == ours:
            is_installed = name in record.profiles
            command = REINSTALL if is_installed else f"Run `hermes-codex-bridge install --profile {name}`."
            detail = f"The profile {name} is at {url} too, so a call for one may reach the other."
            fix = f"{command} It gives each a port of its own. Then restart the gateway."
            yield Finding(f"Hermes's port ({hermes.profile})", FAIL if is_installed else WARN, detail, fix)


def mcp_entry(hermes: Hermes, state: StateDir, environ: Mapping[str, str]) -> Iterator[Finding]:
    check, key = f"Hermes's MCP entry ({hermes.profile})", SERVER_KEY
    if not hermes.get(f"{key}.command"):
        yield Finding(check, FAIL, f"This Hermes has no A2A, and no {key} in its place.", REINSTALL)
    elif (enabled := hermes.get(f"{key}.enabled")) is not None and not is_true(enabled):
        yield Finding(check, FAIL, "It is turned off.", f"Run {hermes.command(f'config set {key}.enabled true')}.")
    elif not _passes_filter(hermes.get(f"{key}.tools.include"), hermes.get(f"{key}.tools.exclude")):
        yield Finding(check, FAIL, "Its list of tools leaves out ask_codex.", f"Mend {key}.tools in {hermes.config}.")
    elif (limit := _seconds(hermes.get(f"{key}.timeout"), MCP_TIMEOUT)) <= ASK_CODEX_WAIT:
        detail = f"Hermes gives up after {limit:g} s, but ask_codex waits about {ASK_CODEX_WAIT} s."
        yield Finding(check, FAIL, detail, f"Run {hermes.command(f'config set {key}.timeout {MCP_TIMEOUT}')}.")
    else:
        yield _offers_ask_codex(check, hermes.get(key), state, environ)


def claude_entry(config: Path, state: StateDir, environ: Mapping[str, str]) -> Iterator[Finding]:
    check = "Claude Code's MCP entry"
    if entry := claude_config.registered(config):
        yield _offers_ask_codex(check, entry, state, environ)
    else:
        yield Finding(check, FAIL, f"{config} has no server named {SERVER}.", REINSTALL)


def _offers_ask_codex(check: str, entry: Json, state: StateDir, environ: Mapping[str, str]) -> Finding:
    command, fix = claude_config.command_in(entry), f"Remove the entry {SERVER}. {REINSTALL}"
    variables = {name: str(value) for name, value in (entry.get("env") or {}).items()}
    if (theirs := state_named_in(command[1:], variables).root) != state.root:
        return Finding(check, FAIL, f"Its state directory is {theirs}, so it uses another bridge.", fix)
    if "ask_codex" in mcp_probe.timed_tools(command, variables, environ)[0]:
        return Finding(check, OK, "its server starts, and lists ask_codex")
    return Finding(check, FAIL, "Its server does not offer ask_codex.", fix)


def _passes_filter(include: Collection[str] | None, exclude: Collection[str] | None) -> bool:
    return "ask_codex" in include if include else "ask_codex" not in (exclude or ())


def _proxy(hermes: Hermes, url: str) -> Iterator[Finding]:
    check, loopback = f"Hermes's proxy ({hermes.profile})", hermes_proxy.LOOPBACK
    detail = "a2a_call would go to the proxy, with the bridge's token."
    if names := hermes_proxy.missing_exemptions(hermes, url):
        fix = f"{REINSTALL} It adds {loopback} to {names[0]} in {hermes.env_file}."
        yield Finding(check, FAIL, detail, fix if loopback in url else f"Give the bridge --host {loopback}. {fix}")
    elif hermes_proxy.uses_system_proxy(hermes, url):
        yield Finding(check, FAIL, detail, f"Add {loopback} to the exceptions in the system's proxy settings.")


def _peer_time_outs(hermes: Hermes, sync_wait: float) -> Finding:
    check = f"Time-outs, to Codex ({hermes.profile})"
    timeout = _seconds(hermes.get(f"{PEER}.timeout"), PEER_TIMEOUT)
    deadline = _seconds(hermes.get("timeouts.tools.sequential_call"), TOOL_DEADLINE)
    late = f"before the bridge says how to collect a long task, at {sync_wait:g} s."
    if 0 < deadline <= sync_wait:
        return Finding(
            check, FAIL, f"Hermes cuts a tool call at {deadline:g} s, {late}", "Lower the bridge's --sync-wait."
        )
    if timeout <= sync_wait:
        return Finding(check, FAIL, f"The peer's timeout ends a call at {timeout:g} s, {late}", REINSTALL)
    return Finding(check, OK, f"--sync-wait {sync_wait:g} s < the peer's {timeout:g} s and Hermes's {deadline:g} s")


def _seconds(value: object, default: float) -> float:
    try:
        return float(str(value))
    except ValueError:
        return default
