"""The checks of the way from Codex to Hermes: Codex, its MCP entry, and each profile that the entry offers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from hermes_codex.access.origin import TURN_METADATA
from hermes_codex.base.errors import SetupError
from hermes_codex.base.state_dir import STATE_VARIABLE, StateDir
from hermes_codex.base.system import programs
from hermes_codex.base.text import one_line
from hermes_codex.clients.hermes import via_cli
from hermes_codex.clients.hermes.a2a import TASK_NOT_FOUND, A2aClient, GatewayRefused, gateway_token, token_file
from hermes_codex.clients.hermes.restrained import UNGUARDED
from hermes_codex.clients.hermes.settings import CLI_SCHEME, HermesSettings
from hermes_codex.clients.hermes.via_gateway import LONGEST_CANCEL
from hermes_codex.clients.http import NoAnswer, NotSent
from hermes_codex.core.message import CONNECTION_CHECK
from hermes_codex.core.options import READ_ONLY
from hermes_codex.setup.agents.codex import InstalledCodex, McpEntry
from hermes_codex.setup.agents.codex_config import APPROVAL, DEFERRED, OMITTED, PROFILES, entry_key, shows_description
from hermes_codex.setup.agents.hermes import Hermes, is_masked
from hermes_codex.setup.doctor import mcp_probe, versions
from hermes_codex.setup.doctor.findings import FAIL, OK, REINSTALL, WARN, Finding, answered, guarded
from hermes_codex.setup.record import InstallRecord

CODEX_WAITS = 0.8  # seconds for a server's tools, before its first request to the model
ENTRY = "Codex's MCP entry"
START_GATEWAY = "Start Hermes's gateway with `hermes gateway run`, or restart it."


def program(codex: InstalledCodex, environ: Mapping[str, str]) -> Iterator[Finding]:
    yield versions.judged("Codex", programs.version_of(codex.program, environ), codex.program)


def login(codex: InstalledCodex, saved: Mapping[str, str], environ: Mapping[str, str]) -> Iterator[Finding]:
    check, provider = "Codex's login", codex.setting("model_provider")
    key = codex.setting("model_providers", str(provider), "env_key")
    if key and not (saved.get(str(key)) or codex.saved_variable(str(key))):
        where = "may not be set at log-on" if environ.get(str(key)) else "is not set here"
        fix = f"Add it to {codex.config.with_name('.env')}."
        yield Finding(check, WARN, f"The model provider {provider} needs {key}, which {where}.", fix)
    elif provider not in (None, "openai"):
        yield Finding(check, OK, f"left to the model provider {provider}")
    elif codex.is_logged_in():
        yield Finding(check, OK, "logged in")
    elif environ.get("CODEX_API_KEY"):
        yield Finding(check, WARN, "It rests on CODEX_API_KEY, which may not be set at log-on.", "Run `codex login`.")
    else:
        yield Finding(check, FAIL, "Codex is not logged in.", "Run `codex login`.")


def proxy(codex: InstalledCodex, saved: Mapping[str, str], environ: Mapping[str, str]) -> Iterator[Finding]:
    """Warn if this shell gives Codex a proxy that a bridge started at log-on would lack."""
    names = [spelling for name in ("https_proxy", "all_proxy") for spelling in (name.upper(), name)]
    here = [name for name in names if environ.get(name)]
    if here and not any(saved.get(name) or codex.saved_variable(name) for name in names):
        fix = f"If Codex needs it, add it to {codex.config.with_name('.env')}."
        yield Finding("Codex's proxy", WARN, f"{here[0]} is set here, but may not be set at log-on.", fix)


def entry_settings(
    codex: InstalledCodex, entry: McpEntry, state: StateDir, environ: Mapping[str, str]
) -> Iterator[Finding]:
    approval = codex.setting(*entry_key("tools.call_hermes.approval_mode")) or codex.setting(*entry_key(APPROVAL))
    if not entry.offers_tool:
        fix = f"In {codex.config}, remove the entry's `enabled = false`, or what its tool lists say of call_hermes."
        yield Finding(ENTRY, FAIL, "The server or its tool is turned off.", fix)
    if approval != "approve":
        fix = f'{REINSTALL} It sets {APPROVAL} = "approve"; remove any approval_mode of the tool itself.'
        yield Finding(ENTRY, FAIL, "Each call needs an approval, so `codex exec` denies it.", fix)
    variables = entry.variables(environ)
    if (theirs := StateDir.locate(variables).root) != state.root:
        yield Finding(ENTRY, FAIL, f"Its {STATE_VARIABLE} is {theirs}, so its calls do not show here.", REINSTALL)
    report_url, running = variables.get("INBOUND_REPORT_URL", ""), state.running_bridge()
    if report_url and running and f":{running['url'].rpartition(':')[2]}/" not in f"{report_url}/":
        fix = "Remove INBOUND_REPORT_URL and INBOUND_REPORT_TOKEN from the entry. The server finds the bridge itself."
        yield Finding(ENTRY, WARN, f"It reports to {report_url}, which is not this bridge.", fix)


def description(codex: InstalledCodex) -> Iterator[Finding]:
    check = "Codex's view of call_hermes"
    if shows_description(codex):
        yield Finding(check, OK, "the model is shown its description and its parameters")
    else:
        fix = f'{REINSTALL} It sets {OMITTED} = ["{DEFERRED}"]. Then restart Codex.'
        yield Finding(check, WARN, "The model is shown the tool's name, but not how to use it.", fix)


def entry_starts(codex: InstalledCodex, entry: McpEntry, environ: Mapping[str, str]) -> Iterator[Finding]:
    tools, seconds = mcp_probe.timed_tools(entry.command, entry.variables(environ), environ, entry.cwd)
    if "call_hermes" not in tools:
        yield Finding(ENTRY, FAIL, "Its server does not offer call_hermes.", REINSTALL)
    elif seconds > CODEX_WAITS and codex.setting(*entry_key("required")) is not True:
        detail = f"Its server took {seconds:.1f} s to list call_hermes, and Codex begins without it after about 1 s."
        yield Finding(ENTRY, WARN, detail, "Add `required = true` to the entry. Codex then waits for it.")
    else:
        yield Finding(ENTRY, OK, "its server starts, and lists call_hermes")


def time_outs(entry: McpEntry, environ: Mapping[str, str]) -> Iterator[Finding]:
    check, ours = "Time-outs, to Hermes", HermesSettings(entry.variables(environ)).task_timeout
    if entry.tool_timeout > ours + LONGEST_CANCEL:
        yield Finding(check, OK, f"HERMES_TASK_TIMEOUT {ours:g} s < Codex's tool_timeout_sec {entry.tool_timeout:g} s")
    else:
        detail = f"Codex gives up after {entry.tool_timeout:g} s, but a call may take {ours + LONGEST_CANCEL:g} s."
        yield Finding(check, FAIL, detail, f"{REINSTALL} It raises tool_timeout_sec.")


def profiles(
    entry: McpEntry,
    record: InstallRecord,
    environ: Mapping[str, str],
    how_to_start: Callable[[str], str],
    *,
    live: bool,
) -> Iterator[Finding]:
    """Check each Hermes profile that the entry offers. `how_to_start` gives the advice for a gateway's URL."""
    variables = entry.variables(environ)
    installed = {profile.url for profile in record.profiles.values()}
    for number, (name, url) in enumerate(HermesSettings(variables).profiles.items()):
        check, is_needed = f"Hermes profile {name}", url in installed or number == 0
        if url.startswith(CLI_SCHEME):
            seen = mcp_probe.server_environ(variables, environ)
            found = list(guarded(check, _command_line(check, url, seen, is_checked_later=url in installed)))
        else:
            found = list(guarded(check, _gateway(check, url, variables, how_to_start, is_needed=is_needed)))
        yield from found
        if live and is_needed and found[0].status != FAIL:
            yield from guarded(f"Live: to Hermes {name}", _live(entry, name, environ))


def _command_line(check: str, url: str, environ: Mapping[str, str], *, is_checked_later: bool) -> Iterator[Finding]:
    hermes = Path(via_cli.command_for(url, environ)[0])
    if not is_checked_later:
        Hermes(hermes, url.removeprefix(CLI_SCHEME), environ)  # raises unless it runs, and has that profile
    yield Finding(check, OK, f"{url} runs {hermes}")


def _gateway(
    check: str, url: str, variables: Mapping[str, str], how_to_start: Callable[[str], str], *, is_needed: bool
) -> Iterator[Finding]:
    state = StateDir.locate(variables)
    token = gateway_token(variables, state, url)
    try:
        is_accepted = _accepts(url, token)
        is_open = is_accepted and (not token or _accepts(url, ""))
    except (NotSent, NoAnswer) as error:
        fix = how_to_start(url)
        fix += "" if is_needed else f" If you have no such profile, list only yours in the entry's {PROFILES}."
        yield Finding(check, FAIL if is_needed else WARN, f"No gateway answers at {url}: {error}.", fix)
        return
    place = "the entry's HERMES_A2A_TOKEN" if variables.get("HERMES_A2A_TOKEN") else str(token_file(state, url))
    fix = f"Put one token in {place} and in A2A_BEARER_TOKEN in Hermes's .env, and restart the gateway."
    if is_masked(token):
        detail = f"The token in {place} is only the masked form of one."
        yield Finding(check, FAIL, detail, f"{REINSTALL} Then restart the gateway.")
    elif not is_accepted:
        yield Finding(check, FAIL, f"The gateway at {url} refuses our token.", fix)
    elif is_open:
        yield Finding(check, WARN, f"The gateway at {url} needs no token, so any local user can reach Codex.", fix)
    else:
        yield Finding(check, OK, f"the gateway at {url} takes our token, and needs it")


def _accepts(url: str, token: str) -> bool:
    """Return True if the gateway takes this token. It asks for a task that cannot exist, which starts no work."""
    try:
        A2aClient(url, token, 10).get("doctor", 10)
    except GatewayRefused as refusal:
        if refusal.status in (401, 403):
            return False
        if refusal.code != TASK_NOT_FOUND:
            raise SetupError(f"{url} answered {refusal}. It may be busy, or not a Hermes gateway.") from None
    return True


def _live(entry: McpEntry, profile: str, environ: Mapping[str, str]) -> Iterator[Finding]:
    """Call Hermes as a read-only Codex, which tests the plugin's guard too. If refused, call as one that can write."""
    check, arguments = f"Live: to Hermes {profile}", {"message": CONNECTION_CHECK, "profile": profile}
    with mcp_probe.started(entry.command, entry.variables(environ), environ, entry.cwd) as probe:
        probe.tools()
        read_only = {TURN_METADATA: {"sandbox_mode": READ_ONLY}}
        worked, text = probe.call("call_hermes", arguments, entry.tool_timeout, read_only)
        if not worked and text.startswith(f"[{UNGUARDED}]"):
            detail = f"A read-only Codex is refused, and so is a run under --allow-callback. It is told: {text}"
            yield Finding(check, WARN, one_line(detail, 900), "Do as that says, if such callers should reach it.")
            worked, text = probe.call("call_hermes", arguments, entry.tool_timeout, {})
    if worked:
        yield answered(check, text, "Check that Hermes answers in a chat: its model may be failing.")
    else:
        yield Finding(check, FAIL, one_line(text, 600), "See the category in brackets in docs/mcp.md.")
