"""Adds `mcp get --json`, `login status` and the app-server's `config/read` to the stand-in Codex.

A real TOML parser is behind them. As in Codex on Windows, managed_config.toml in its home overrides config.toml.
"""

import io
import json
import os
import sys


def parse_toml(text):
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import site

        if sys.flags.no_site:  # as stand-ins run; pytest brings tomli into site-packages
            site.main()
        import tomli as tomllib
    return tomllib.loads(text.removeprefix("\ufeff"))


def merged(below, above):
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {name: merged(below.get(name), value) for name, value in above.items()}


def settings_in(home):
    config = {}
    for path in filter(os.path.exists, (os.path.join(home, f"{name}.toml") for name in ("config", "managed_config"))):
        with open(path, encoding="utf-8", newline="") as file:
            config = merged(config, parse_toml(file.read()))
    return config


def serve(home):
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request:
            features = {"data": [{"name": "network_proxy", "stage": "beta", "enabled": True}]}
            result = {"config": settings_in(home)} if request["method"] == "config/read" else features
            print(json.dumps({"id": request["id"], "result": result}), flush=True)


def main():
    home = os.environ["CODEX_HOME"]
    if sys.argv[1:] == ["login", "status"]:
        sys.exit(0 if os.path.exists(os.path.join(home, "auth.json")) else "Not logged in")
    if "app-server" in sys.argv:
        return serve(home)
    if sys.argv[1:3] != ["mcp", "get"]:
        from tests.support import fake_codex

        if "exec" in sys.argv and os.path.exists(script := os.path.join(home, "script")):  # added to every prompt
            with open(script, "rb") as file:
                sys.stdin = io.TextIOWrapper(io.BytesIO(sys.stdin.buffer.read() + b"\n" + file.read()))
        return fake_codex.main()
    try:
        entry = settings_in(home).get("mcp_servers", {}).get(sys.argv[3])
    except ValueError as error:
        sys.exit(f"Error: failed to load bootstrap configuration\n\nCaused by:\n    0: {error}")
    if entry is None:
        sys.exit(f"Error: No MCP server named '{sys.argv[3]}' found.")
    transport = {name: entry.get(name) for name in ("command", "args", "env", "env_vars", "cwd")}
    shown = {name: entry.get(name) for name in ("enabled_tools", "disabled_tools", "tool_timeout_sec")}
    return print(json.dumps({"enabled": entry.get("enabled", True), "transport": transport, **shown}))
