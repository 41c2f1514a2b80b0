"""`install` against real Codex, the makers' Hermes and Claude Code, in a home with a space and Chinese in its path."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import read_lines
from hermes_codex.base.state_dir import StateDir
from hermes_codex.cli.doctor import plan_for
from hermes_codex.clients.bridge.background import stop_bridge
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.core.options import Options, Policy
from hermes_codex.core.settings import Settings
from hermes_codex.setup.agents import codex_config, hermes_config
from hermes_codex.setup.agents.codex import InstalledCodex
from hermes_codex.setup.agents.hermes import Hermes
from hermes_codex.setup.changes import SetupChanges
from hermes_codex.setup.doctor import check_codex, check_sandbox
from hermes_codex.setup.formats import toml_edit
from tests.support import real_agents, scripted_model
from tests.support.codex_configs import OTHERS, WITH_ENTRY, WITHOUT_ENTRY
from tests.support.environment import ROOT
from tests.support.installation import (
    by_hermess_python,
    files_in,
    free_port,
    path_of,
    settings_listed_in,
    stand_in_services,
    toolsets_by_hermes,
)
from tests.support.mcp_process import McpProcess
from tests.support.waiting import until

COMMENTED = """\
# My Hermes
model:   # the local one
    provider: custom
    base_url: "MODEL_URL"  # scripted
    default: scripted
    context_length: 200000

# nothing is downloaded
security: {tirith_enabled: false, allow_lazy_installs: false}  # really
auxiliary: {title_generation: {enabled: false}}
tools: {tool_search: {enabled: "off"}}
agent:
    system_prompt: |
        Be brief. # this is text
        请简短。
    # max_turns: 5
"""


class Home:
    def __init__(self, root):
        self.path = root / "用户 home"
        path = path_of(stand_in_services(root / "bin"), os.environ["PATH"])
        self.env = real_agents.agent_environment(self.path, PATH=path)
        self.state = StateDir(self.path / ".hermes-codex-bridge")
        self.config = self.path / ".codex" / "config.toml"
        self.config.parent.mkdir()

    def run(self, *command, code=0):
        done = subprocess.run(
            command,
            env=self.env,
            cwd=self.path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=400,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr * bool(code)

    def script(self, *flags, code=0):
        return self.run("sh", ROOT / "scripts" / "install.sh", "--python", sys.executable, *flags, code=code)

    def append(self, path, text):
        path.write_bytes(path.read_bytes() + text.encode())


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    yield home
    stop_bridge(home.state)


@pytest.fixture
def model():
    with real_agents.running_model() as url:
        yield url


def test_install_use_repeat_and_uninstall(home, model):
    codex, hermes = real_agents.codex_path(), real_agents.hermes_path()
    claude = real_agents.program_named_by("CLAUDE_BIN", "Claude Code (npm install @anthropic-ai/claude-code)")
    real_agents.make_codex_home(home.path, model, OTHERS + "enabled = false\n")
    codex_before = b"\xef\xbb\xbf" + home.config.read_bytes().replace(b"\n", b"\r\n")
    home.config.write_bytes(codex_before)
    yaml = real_agents.make_hermes_home(home.path, model) / "config.yaml"
    yaml.write_text(COMMENTED.replace("MODEL_URL", model), encoding="utf-8")
    hermes_before = yaml_by_hermess_python(home, yaml)

    said = home.script("--codex", codex, "--hermes-cli", hermes, "--claude", claude, "--port", str(free_port()))
    assert ("too old for A2A" in said, "0 failures" in said) == (True, True), said
    assert f"working in {home.path / 'codex-workspace'}" in said
    assert comments_lost_from(yaml) == []

    script = f"@@tool call_hermes {json.dumps({'message': '@@say 你好 from Hermes'})}"
    events = real_agents.codex_exec(codex, home.path, home.path / "codex-workspace", script)
    assert real_agents.completed_items(events, "mcp_tool_call")[0]["result"]["content"][0]["text"] == "你好 from Hermes"
    query = f"@@tool ask_codex {json.dumps({'text': '@@say pong from Codex'})}"
    assert "pong from Codex" in home.run(hermes, "chat", "-Q", "-q", query)
    assert "Connected" in home.run(claude, "mcp", "get", "codex_bridge")

    settings = (home.config, yaml, home.path / ".claude.json", home.path / ".config", home.state.root)
    installed = files_in(*settings)
    assert "with 0 changes" in home.script()
    assert files_in(*settings) == installed

    home.append(home.config, "# added later\r\n")
    home.append(yaml, "\nadded_later: 1\n")
    home.script("--uninstall", "--purge")
    assert home.config.read_bytes() == codex_before + b"# added later\r\n"
    after = yaml_by_hermess_python(home, yaml)
    assert ("mcp_servers" in after, comments_lost_from(yaml)) == (False, [])
    assert {name: after[name] for name in (*hermes_before, "added_later")} == hermes_before | {"added_later": 1}
    assert json.loads((home.path / ".claude.json").read_bytes())["mcpServers"] == {}
    assert (home.state.root.exists(), files_in(home.path / ".config" / "systemd")) == (False, {})


def yaml_by_hermess_python(home, path):
    program = "import json, sys, yaml; print(json.dumps(yaml.safe_load(open(sys.argv[1], 'rb'))))"
    return by_hermess_python(home.env, program, path)


def comments_lost_from(path):
    return [comment for comment in re.findall("#.*", COMMENTED) if comment not in path.read_text(encoding="utf-8")]


@pytest.mark.parametrize(
    ("program", "model_name"),
    [
        (real_agents.latest_codex_path, scripted_model.MODEL),
        pytest.param(real_agents.latest_codex_path, scripted_model.DIRECT_MODEL, marks=pytest.mark.release),
        pytest.param(real_agents.codex_path, scripted_model.MODEL, marks=pytest.mark.release),
    ],
)
def test_an_ordinary_codex_shows_its_model_how_to_use_call_hermes_only_with_our_setting(home, program, model_name):
    def install():
        codex_config.register(SetupChanges(home.state, print, dry_run=False), codex, sys.executable, {})

    def seen_by_the_model_and_by_doctor():
        log.write_text("")
        real_agents.codex_exec(program(), home.path, home.path / "work", "@@say hello", "-m", model_name)
        request = json.dumps(read_lines(log)[0]["body"])
        assert "call_hermes" in request
        return json.dumps(opening)[1:-1] in request, next(check_codex.description(codex)).status

    codex, log = InstalledCodex(Path(program()), home.env), home.path / "model.jsonl"
    with McpProcess(home.env) as server:
        opening = server.request("tools/list")["result"]["tools"][0]["description"].splitlines()[0]
    with real_agents.running_model(log) as url:
        real_agents.make_codex_home(home.path, url)
        install()
        entry = toml_edit.put(home.config.read_text("utf-8"), codex_config.entry_key("required"), "true")
        home.config.write_text(toml_edit.remove(entry, codex_config.entry_key("omit_tools_from")), "utf-8")
        assert seen_by_the_model_and_by_doctor() == (False, "warn")
        install()
        assert seen_by_the_model_and_by_doctor() == (True, "ok")


@pytest.mark.release
def test_the_probe_for_windows_works_in_powershell(home, monkeypatch):
    def verdict(sandbox):
        codex = real_agents.codex_path()
        settings = Settings(state, Policy(Options(str(workspace), sandbox)), home.env, {"codex": codex})
        return next(check_sandbox.sandbox(settings, Path(codex)))

    powershell = Path(shutil.which("pwsh"))
    monkeypatch.setattr(check_sandbox, "_powershell", lambda _: powershell)
    (workspace := home.path / "work").mkdir()
    (state := StateDir(home.path / "Ada's [state] $x")).create()
    state.inbound_token_file.write_text("secret")
    unconfined = home.run(*check_sandbox.probe_command([state.inbound_token_file], powershell))
    assert (unconfined.split(), (home.path / "written").is_dir()) == (["started", "readable-0"], True)
    assert (
        verdict("workspace-write").detail == "a command wrote in the workspace, and could not read the bridge's token"
    )
    assert verdict("read-only").detail.startswith("a command could not write")


@pytest.mark.release
@pytest.mark.parametrize("program", [real_agents.codex_path, real_agents.latest_codex_path])
def test_codex_accepts_our_edit_of_each_spelling_and_gets_the_same_bytes_back(home, program):
    codex = InstalledCodex(Path(program()), home.env)
    for name, text in [*WITHOUT_ENTRY.items(), *WITH_ENTRY.items()]:
        home.config.write_bytes(text.encode())
        changes = SetupChanges(home.state, print, dry_run=False)
        codex_config.register(changes, codex, sys.executable, {})
        entry, kept = codex.entry(), {"MINE": "1"} if text in WITH_ENTRY.values() else {}
        assert (entry.tool_timeout, entry.env) == (360, kept | {"HERMES_CODEX_STATE_DIR": str(home.state.root)}), name
        home.append(home.config, "\n# added later")
        codex_config.unregister(changes)
        assert home.config.read_bytes() == text.encode() + b"\n# added later", name
        shutil.rmtree(home.state.root)


def test_a_config_that_does_not_parse_is_left_alone_and_the_error_says_where_without_quoting_it(home):
    home.config.write_text('a = 1\nkey = "hunter2hunter2" oops\n')
    with pytest.raises(SetupError, match=r"config\.toml:2:\d+") as refusal:
        codex_config.register(
            SetupChanges(home.state, print, dry_run=False),
            InstalledCodex(Path(real_agents.codex_path()), home.env),
            "py",
            {},
        )
    assert ("hunter2" in str(refusal.value), home.state.root.exists()) == (False, False)


def test_hermes_is_not_given_the_chance_to_wipe_a_config_that_it_cannot_parse(home):
    (config := real_agents.make_hermes_home(home.path, "") / "config.yaml").write_text("a: [b\nc: d\n")
    with pytest.raises(SetupError, match="line 1, column 4"):
        Hermes(Path(real_agents.hermes_path()), "", home.env).get("mcp_servers")
    assert config.read_text() == "a: [b\nc: d\n"


@pytest.mark.release
def test_a_managed_hermes_is_a_failure_and_the_listed_settings_mend_it(home):
    folder = real_agents.make_hermes_home(home.path, "", platform_toolsets={"telegram": ["web", "no_mcp"]})
    for name in ("cron", "sessions", "logs", "memories"):  # as its package manager makes them
        (folder / name).mkdir()
    (folder / ".managed").touch()
    (folder / ".env").write_text("TELEGRAM_BOT_TOKEN=1:made-up\n")
    config, before = folder / "config.yaml", toolsets_by_hermes(home.env, "telegram")

    def connect():
        changes = SetupChanges(home.state, print, dry_run=False)
        hermes = Hermes(Path(real_agents.hermes_path()), "", home.env)
        hermes_config.connect(changes, hermes, plan_for(home.state, None), "", "", 0)
        return changes.count

    with pytest.raises(SetupError, match="managed by NixOS") as refusal:
        connect()
    config.write_text(json.dumps(settings_listed_in(str(refusal.value), json.loads(config.read_bytes()))))
    assert (connect(), connect()) == (3, 0)  # the plugin's files, and no setting
    for platform, toolsets in before.items():  # a plugin's tool is listed everywhere, and refuses a program's call
        before[platform] = sorted([*toolsets, "codex", *(["codex_bridge"] if platform in ("cli", "telegram") else [])])
    assert toolsets_by_hermes(home.env, "telegram") == before


@pytest.mark.release
def test_variables_are_resolved_as_hermes_resolves_them(home):
    folder = real_agents.make_hermes_home(home.path, "", seen={name: f"${{{name}}}" for name in "ABCDFG"})
    lines = ("A=${SHELL_ONLY}/1 # why", "export B='${A} 2'", "", 'C="${UNSET:-3} $A"', "D=mine", "F=", "G=mine")
    (folder / ".env").write_bytes("\r\n".join(lines).encode())
    (home.path / ".env").write_text("G=${D} and the administrator's\n")
    shell = {"SHELL_ONLY": "x", "D": "shell", "F": "shell", "HERMES_MANAGED_DIR": str(home.path)}
    hermes = Hermes(Path(real_agents.hermes_path()), "", home.env | shell)
    ours = {name: hermes.variable(name) for name in "ABCDFG"}
    assert ours == {name: hermes.get(f"seen.{name}") for name in ours}
    assert (ours["B"], ours["G"]) == ("x/1 2", "mine and the administrator's")


@pytest.mark.release
def test_a_hermes_home_inside_the_usual_one_is_the_one_that_is_edited(home):
    (inside := home.path / ".hermes" / "second").mkdir(parents=True)
    for profile in ("", "default"):
        hermes = Hermes(Path(real_agents.hermes_path()), profile, home.env | {"HERMES_HOME": str(inside)})
        hermes.set("mine", profile or "first")
        assert f"mine: {profile or 'first'}" in (inside / "config.yaml").read_text()


@pytest.mark.release
@pytest.mark.parametrize("program", [real_agents.codex_path, real_agents.latest_codex_path])
def test_a_codex_behind_a_shells_link_works_after_a_reboot_and_holds_up_an_uninstall(home, model, program):
    entry = '[mcp_servers.hermes]\ncommand = "hermes-mcp-server"\nenv.HERMES_PROFILE_URLS = \'{"a": "cli:"}\'\n'
    real_agents.make_codex_home(home.path, model, entry)
    (version := home.path / "node-versions" / "v22" / "bin").mkdir(parents=True)
    for name, target in (("codex", program()), ("node", shutil.which("node"))):
        (version / name).symlink_to(target)
    (link := home.path / "fnm_multishells" / "41_1700000000").parent.mkdir()
    link.symlink_to(version.parent)
    home.env["PATH"] = path_of(link / "bin", home.path.parent / "bin", "/usr/bin", "/bin")
    home.script("--no-start", "--port", str(free_port()))
    link.unlink()

    home.run(home.path / ".local" / "bin" / "hermes-codex-bridge", "start")
    client = BridgeClient(home.state)
    task = client.submit("@@run touch began; until test -e go; do sleep 0.1; done\n@@say done")
    until((home.path / "codex-workspace" / "began").exists, "the command to start")
    assert "1 task still running" in home.script("--uninstall", code=2)
    (home.path / "codex-workspace" / "go").touch()
    assert client.follow(task["id"], lambda _: None)["answer"] == "done"
    assert "Uninstalled" in home.script("--uninstall")
