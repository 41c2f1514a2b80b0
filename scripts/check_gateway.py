#!/usr/bin/env python3
"""Checks live Hermes gateways through the real MCP server: initialize, list, and one call on each profile.

It reads the same variables as the server (docs/mcp.md). Each call is a real message to Hermes, on a new context.
"""

from __future__ import annotations

import argparse
import contextlib
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from hermes_codex.base import jsonrpc  # noqa: E402
from hermes_codex.base.text import duration, one_line, printable  # noqa: E402
from hermes_codex.core.message import CONNECTION_CHECK  # noqa: E402
from hermes_codex.setup.doctor.findings import OK, answered  # noqa: E402


def request(server: subprocess.Popen[bytes], method: str, **params: object) -> Any:
    send(server, id=method, method=method, params=params)
    line = server.stdout.readline() if server.stdout else b""
    if not line:
        sys.exit(f"FAILED {method}: the MCP server ended without an answer.")
    reply = jsonrpc.decode(line)
    if "error" in reply:
        sys.exit(f"FAILED {method}: {reply['error']['message']}")
    return reply["result"]


def send(server: subprocess.Popen[bytes], **message: object) -> None:
    assert server.stdin
    with contextlib.suppress(OSError):  # the missing answer is reported instead
        server.stdin.write(jsonrpc.encode({"jsonrpc": "2.0", **message}) + b"\n")


def show(passed: bool, text: str) -> bool:
    sys.stdout.buffer.write(f"{'ok    ' if passed else 'FAILED'} {printable(text)}\n".encode(errors="replace"))
    sys.stdout.flush()
    return passed


def check_profile(server: subprocess.Popen[bytes], profile: str, message: str) -> bool:
    began = time.monotonic()
    result = request(server, "tools/call", name="call_hermes", arguments={"message": message, "profile": profile})
    text = one_line(result["content"][0]["text"], 600)
    passed = not result.get("isError") and (message != CONNECTION_CHECK or answered("", text, "").status == OK)
    return show(passed, f"{profile} ({duration(time.monotonic() - began)}): {text}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", nargs="*", metavar="PROFILE", help="the profiles to call (default: all)")
    parser.add_argument("--message", default=CONNECTION_CHECK, help='the default must get the answer "pong"')
    options = parser.parse_args()
    command = [sys.executable, str(ROOT / "hermes_mcp_server.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as server:
        client = {"name": "check_gateway", "version": "1"}
        hello = request(server, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        send(server, method="notifications/initialized")
        show(True, f"initialize: {hello['serverInfo']['name']} {hello['serverInfo']['version']}")
        (tool,) = request(server, "tools/list")["tools"]
        offered = tool["inputSchema"]["properties"]["profile"].get("enum", ["default"])
        show(True, f"tools/list: {tool['name']}, for {', '.join(offered)}")
        results = [check_profile(server, profile, options.message) for profile in options.profiles or offered]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
