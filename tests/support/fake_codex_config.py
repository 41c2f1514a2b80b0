"""Adds `mcp get --json` and `login status` to the stand-in Codex, with a real TOML parser behind them."""

import json
import os
import sys


def parse_toml(text):
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import site

        site.main()  # stand-ins run without site-packages, where pytest brings tomli
        import tomli as tomllib
    return tomllib.loads(text.removeprefix("\ufeff"))


def main():
    home = os.environ["CODEX_HOME"]
    if sys.argv[1:] == ["login", "status"]:
        sys.exit(0 if os.path.exists(os.path.join(home, "auth.json")) else "Not logged in")
    if sys.argv[1:3] != ["mcp", "get"]:
        from tests.support import fake_codex

        return fake_codex.main()
    with open(os.path.join(home, "config.toml"), encoding="utf-8", newline="") as file:
        try:
            entry = parse_toml(file.read()).get("mcp_servers", {}).get(sys.argv[3])
        except ValueError as error:
            sys.exit(f"Error: failed to load bootstrap configuration\n\nCaused by:\n    0: {error}")
    if entry is None:
        sys.exit(f"Error: No MCP server named '{sys.argv[3]}' found.")
    transport = {name: entry.get(name) for name in ("command", "args", "env", "env_vars", "cwd")}
    shown = {name: entry.get(name) for name in ("enabled_tools", "disabled_tools", "tool_timeout_sec")}
    return print(json.dumps({"enabled": entry.get("enabled", True), "transport": transport, **shown}))
