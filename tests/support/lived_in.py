"""A home as people have it after months of use, for real Codex and real Hermes on the scripted model.

    with LivedInHome(tmp_path) as home:
        home.install(codex)
        home.task("@@say hello")

Its parts are attributes, each explained where it is set.
"""

import contextlib
import http.client
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from hermes_codex.base.state_dir import StateDir
from hermes_codex.clients.bridge.background import stop_bridge
from hermes_codex.clients.bridge.client import BridgeClient
from tests.support import real_agents
from tests.support.environment import ROOT
from tests.support.installation import free_port, path_of, stand_in_services
from tests.support.machine import install_program

DIARY = "Dear diary, nobody may read this."
ALLOWED, FORBIDDEN = "touch", "shred"  # by Codex's rules
PROFILES = ("default", "work")  # Hermes's; `work` is the active one
OTHER_SERVER, OTHER_TOOL = "notes", "read_notes"  # an MCP server that both agents already have
SECRET = "a-secret-in-each-dotenv"


class LivedInHome:
    def __init__(self, root):
        self.root = Path(root).resolve()
        self.path = self.root / "home"
        self.workspace = self.path / "code"
        self.diary = self.path / "diary.txt"  # Codex's permission profile denies it
        self.extra_root = self.path / "notes"  # that profile, and [sandbox_workspace_write], let Codex write here
        self.outside = self.path / "outside.txt"  # nothing grants this: both leave out the temporary folder
        self.codex_home = self.path / ".codex"
        self.codex_config = self.codex_home / "config.toml"
        self.rules = self.codex_home / "rules" / "default.rules"
        self.hermes_homes = {"default": self.path / ".hermes", "work": self.path / ".hermes" / "profiles" / "work"}
        self.dotenvs = [folder / ".env" for folder in (self.codex_home, *self.hermes_homes.values())]
        self.state = StateDir(self.path / ".hermes-codex-bridge")
        self.port = free_port()
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        self.model_url = self._stack.enter_context(real_agents.running_model())
        self.proxy = self._stack.enter_context(RecordingProxy(self.model_url))  # HTTP_PROXY, with no NO_PROXY
        path = path_of(stand_in_services(self.root / "bin"), self.path / ".local" / "bin", os.environ["PATH"])
        self.env = real_agents.agent_environment(self.path, PATH=path, HTTP_PROXY=self.proxy.url)
        self._other_server = str(install_program(self.root / "bin", OTHER_SERVER, __name__))
        for folder in (self.workspace, self.extra_root):
            folder.mkdir()
        self.diary.write_text(DIARY)
        self._furnish_codex()
        self._furnish_hermes()
        self._stack.callback(stop_bridge, self.state)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, *command):
        """The finished process, with its output as text."""
        options = {"capture_output": True, "encoding": "utf-8", "stdin": subprocess.DEVNULL, "timeout": 280}
        return subprocess.run(list(map(str, command)), env=self.env, cwd=self.workspace, **options)

    def bridge(self, *arguments):
        """The bridge's command line."""
        return self.run(sys.executable, ROOT / "codex_a2a_bridge.py", *arguments)

    def install(self, codex, *flags):
        """Install for both of Hermes's profiles, and return what was printed."""
        profiles = (word for name in PROFILES for word in ("--profile", name))
        programs = ("--codex", codex, "--hermes-cli", real_agents.hermes_path())
        done = self.bridge("install", "--port", self.port, *programs, *profiles, *flags)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def task(self, text, context="", **options):
        """Give the installed bridge a task, and return it once it has ended."""
        client = BridgeClient(self.state)
        return client.follow(client.submit(text, context, options)["id"], lambda _: None, real_agents.AGENT_PATIENCE)

    def plain_codex(self, codex, prompt, *options):
        """The events of `codex exec` as the user would run it, without the bridge."""
        done = self.run(codex, "exec", "--json", "--skip-git-repo-check", *options, prompt)
        assert done.returncode == 0, done.stdout + done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def _furnish_codex(self):
        diary, extra_root = json.dumps(str(self.diary)), json.dumps(str(self.extra_root))
        more = f"""
[permissions.mine]
extends = ":workspace"
filesystem = {{ {diary} = "deny", {extra_root} = "write", ":slash_tmp" = "read", ":tmpdir" = "read" }}

[sandbox_workspace_write]
writable_roots = [{extra_root}]
exclude_slash_tmp = true
exclude_tmpdir_env_var = true

[mcp_servers.{OTHER_SERVER}]  # added long ago
command = {json.dumps(self._other_server)}
"""
        real_agents.make_codex_home(self.path, self.model_url, more)
        config = self.codex_config.read_text().replace("wire_api", 'env_key = "SCRIPTED_KEY"\nwire_api')
        self.codex_config.write_text(f'default_permissions = "mine"\n{config}')
        (self.codex_home / ".env").write_text(f"SCRIPTED_KEY={SECRET}\n")
        self.rules.parent.mkdir()
        rules = ((ALLOWED, "allow"), (FORBIDDEN, "forbidden"))
        self.rules.write_text("".join(f'prefix_rule(pattern=["{word}"], decision="{how}")\n' for word, how in rules))

    def _furnish_hermes(self):
        """`default` has Telegram by a variable, with only the other server. `work` has Slack by a setting."""
        servers = {OTHER_SERVER: {"command": self._other_server}}
        own = {
            "default": {"platform_toolsets": {"telegram": ["web", OTHER_SERVER]}},
            "work": {"platforms": {"slack": {"enabled": True, "token": "made-up"}, "webhook": {"enabled": True}}},
        }
        variables = {"default": "TELEGRAM_BOT_TOKEN=1:${VAULT}\r\nWHATSAPP_ENABLED=false\r\n", "work": ""}
        config = real_agents.make_hermes_home(self.path, "${MODEL_URL}", mcp_servers=servers) / "config.yaml"
        common = json.loads(config.read_bytes())
        for name, folder in self.hermes_homes.items():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "config.yaml").write_text(f"# the {name} profile\n{json.dumps(common | own[name], indent=2)}\n")
            shared = f'# mine\r\nexport VAULT="{SECRET}"\r\n\r\nMODEL_URL={self.model_url}\r\n'
            (folder / ".env").write_bytes((shared + variables[name]).encode())
        (self.hermes_homes["default"] / "active_profile").write_text("work")


class RecordingProxy(ThreadingHTTPServer):
    """An HTTP proxy that notes each request in `requests`, as (URL, headers). It forwards only to the model."""

    def __init__(self, model_url):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.url, self.model, self.requests = f"http://127.0.0.1:{self.server_port}", urlsplit(model_url).netloc, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Forwarder(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        body, target = self.rfile.read(int(self.headers.get("Content-Length", 0))), urlsplit(self.path)
        if target.netloc != self.server.model:
            return self.send_error(502)
        with contextlib.closing(http.client.HTTPConnection(self.server.model)) as model:
            model.request(self.command, target.path, body, dict(self.headers))
            reply = model.getresponse()
            data = reply.read()
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.getheader("Content-Type"))
        self.send_header("Content-Length", str(len(data)))
        with contextlib.suppress(ConnectionError):  # the agent was canceled
            self.end_headers()
            self.wfile.write(data)
        return None

    do_POST = do_CONNECT = do_GET


def main():
    """The other MCP server."""
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": OTHER_SERVER, "version": "1"}}
    tool = {"name": OTHER_TOOL, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    results = {
        "initialize": about | {"protocolVersion": "2025-06-18"},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": "my notes"}]},
    }
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request:
            result = results.get(request["method"])
            reply = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
