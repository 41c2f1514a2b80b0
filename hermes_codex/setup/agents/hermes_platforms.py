"""Which of Hermes's platforms can call Codex: the terminal and each chat, and none that only programs write to."""

from __future__ import annotations

import contextlib
import json
import re

from hermes_codex.core.teaching import A2A_CALL, ASK_CODEX
from hermes_codex.plugin.names import CLOSED_PLATFORMS, UNATTENDED_PLATFORMS
from hermes_codex.setup.agents.hermes import NO_MCP, TOOLSET_LISTS, Hermes, is_true
from hermes_codex.setup.agents.hermes_edits import SERVER, HermesEdits

TOOLSET = "a2a"
_NOT_CHATS = (*UNATTENDED_PLATFORMS, "cli")
_BUNDLES = {"api_server": "hermes-api-server"}  # a default toolset that is not named hermes-PLATFORM
_PLACES = ("gateway", "platforms", "gateway.platforms")  # where a platform's settings may be; the first wins


def give_tool(edits: HermesEdits) -> None:
    """Turn the tool on for the terminal and for each chat."""
    hermes = edits.hermes
    for platform in attended(hermes):
        if hermes.has_a2a():
            edits.switch_toolset(platform, TOOLSET, on=True)
        elif not _admits_server(hermes, platform):
            listed = hermes.listed_toolsets(platform)
            unwanted = {NO_MCP, *_other_servers(hermes)} if NO_MCP in listed else set()
            edits.set(f"{TOOLSET_LISTS}.{platform}", [*(name for name in listed if name not in unwanted), SERVER])


def withhold_server(edits: HermesEdits) -> None:
    """Keep our MCP server from the closed platforms. A platform has every server unless its list names some."""
    hermes = edits.hermes
    for platform in closed(hermes):
        if _admits_server(hermes, platform):
            key, others = f"{TOOLSET_LISTS}.{platform}", _other_servers(hermes)
            is_default = not isinstance(hermes.get(key), list)
            listed = [_BUNDLES.get(platform, f"hermes-{platform}")] if is_default else hermes.listed_toolsets(platform)
            kept = [name for name in listed if name != SERVER]
            if set(others).isdisjoint(kept):
                kept += others if others and SERVER not in listed else [NO_MCP]
            edits.set(key, kept)


def attended(hermes: Hermes) -> list[str]:
    """Return the platforms on which a person writes: the terminal, and each chat platform that is on."""
    chats = [name for name in _switched_on(hermes) if name not in _NOT_CHATS]
    return ["cli", *(name for name in chats if not hermes.has_a2a() or hermes.toolsets(name))]


def closed(hermes: Hermes) -> list[str]:
    """Return the platforms that must not have the tool. Common ones count while off, since that may change."""
    common = ("webhook", "api_server", *(["a2a"] if hermes.has_a2a() else []))
    return [name for name in CLOSED_PLATFORMS if name in common or name in _switched_on(hermes)]


def has_tool(hermes: Hermes, platform: str) -> bool:
    """Return True if the platform has the tool that `install` gives this version of Hermes."""
    return hermes.toolsets(platform).get(TOOLSET, False) if hermes.has_a2a() else has_server(hermes, platform)


def has_server(hermes: Hermes, platform: str) -> bool:
    """Return True if the platform has our MCP server. No command of Hermes shows that, so this copies its rule."""
    is_on = SERVER in _servers(hermes) and SERVER not in (hermes.get("agent.disabled_toolsets") or ())
    return is_on and _admits_server(hermes, platform)


def tool_name(hermes: Hermes) -> str:
    return A2A_CALL if hermes.has_a2a() else ASK_CODEX


def setting(hermes: Hermes, platform: str, key: str) -> object:
    """Return one of a platform's settings, or None."""
    return hermes.get(key_in_force(hermes, platform, key))


def key_in_force(hermes: Hermes, platform: str, key: str) -> str:
    """Return the full key of a platform's setting: where it is set, or else its usual place."""
    keys = (f"{place}.{platform}.{key}" for place in _PLACES)
    return next((full for full in keys if hermes.get(full) is not None), f"platforms.{platform}.{key}")


def _admits_server(hermes: Hermes, platform: str) -> bool:
    listed = hermes.listed_toolsets(platform)
    return NO_MCP not in listed and (SERVER in listed or set(_other_servers(hermes)).isdisjoint(listed))


def _servers(hermes: Hermes) -> list[str]:
    entries = (hermes.get("mcp_servers") or {}).items()
    return [name for name, entry in entries if isinstance(entry, dict) and is_true(entry.get("enabled", True))]


def _other_servers(hermes: Hermes) -> list[str]:
    return [name for name in _servers(hermes) if name != SERVER]


def _switched_on(hermes: Hermes) -> list[str]:
    """Return the platforms that are on. Hermes 0.19 lists only those that have run, so `dump` and settings add more."""
    names = {name for place in _PLACES[1:] for name in hermes.get(place) or () if setting(hermes, name, "enabled")}
    listing = hermes.ask("send", "--list", "--json")
    with contextlib.suppress(ValueError, KeyError):
        names.update(json.loads(listing[listing.index("{") :])["platforms"])
    if not hermes.has_a2a():
        for line in re.findall(r"(?m)^ +platforms: +(.+)", hermes.ask("dump")):
            names.update(set(re.findall(r"\w+", line)) - {"none"})
    return sorted(name for name in names if not _is_switched_off(hermes, name))


def _is_switched_off(hermes: Hermes, platform: str) -> bool:
    switch = hermes.variable(f"{platform.upper()}_ENABLED") or setting(hermes, platform, "enabled")
    return switch is not None and not is_true(switch)
