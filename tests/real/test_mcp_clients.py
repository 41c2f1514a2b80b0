"""The official MCP client: 2.x from this interpreter, and 1.x from the one named by MCP1_PYTHON."""

import json
import subprocess
import sys

import pytest

from tests.support.environment import cleared
from tests.support.fake_gateway import FakeGateway
from tests.support.mcp_process import HERMES_MCP_SERVER
from tests.support.real_agents import AGENT_PATIENCE, program_named_by

CLIENT = """
import asyncio, importlib.metadata, json, os, sys
import mcp

async def use(client):
    steps = []
    async def on_progress(progress, total, message):
        steps.append(message)
    tools = await client.list_tools()
    good = await client.call_tool("call_hermes", {"message": "@@sleep 0.1\\n@@say 你好"}, progress_callback=on_progress)
    bad = await client.call_tool("call_hermes", {"message": "@@fail 400"})
    results = [result.model_dump(by_alias=True) for result in (good, bad)]
    return {"tools": [tool.name for tool in tools.tools], "results": results, "steps": steps}

async def main():
    server = mcp.StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    if importlib.metadata.version("mcp").startswith("1."):
        async with mcp.stdio_client(server) as streams, mcp.ClientSession(*streams) as client:
            revision = (await client.initialize()).protocolVersion
            return await use(client) | {"revision": revision}
    async with mcp.Client(server) as client:
        return await use(client) | {"revision": client.protocol_version}

print(json.dumps(asyncio.run(main())))
"""


@pytest.mark.parametrize(("major", "revision"), [(1, "2025-11-25"), (2, "2026-07-28")])
def test_the_official_client_lists_and_calls_the_tool(tmp_path, major, revision):
    python = sys.executable if major == 2 else program_named_by("MCP1_PYTHON", "a Python that has mcp 1.x")
    with FakeGateway() as gateway:
        done = subprocess.run(
            [python, "-c", CLIENT, *HERMES_MCP_SERVER],
            env=cleared(tmp_path, HERMES_A2A_URL=gateway.url),
            cwd=tmp_path,
            capture_output=True,
            timeout=AGENT_PATIENCE,
        )
    assert done.returncode == 0, done.stderr.decode()
    seen = json.loads(done.stdout)
    good, bad = seen["results"]
    assert (seen["revision"], seen["tools"], seen["steps"]) == (revision, ["call_hermes"], ["Asking Hermes (default)"])
    assert (good["content"][0]["text"], good["isError"], bad["isError"]) == ("你好", False, True)
