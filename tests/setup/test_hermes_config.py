import pytest

from hermes_codex.base.errors import SetupError
from hermes_codex.base.state_dir import read_token
from hermes_codex.setup.agents import hermes_config, hermes_gateway
from hermes_codex.setup.agents.hermes import with_home
from hermes_codex.setup.formats import dotenv


def connect(computer, profile=""):
    changes = computer.changes()
    hermes_config.connect(changes, computer.ask_hermes(profile), computer.plan(), "bridge-token", "", 0)
    changes.save()
    return changes.record.profiles[profile or "default"]


def disconnect(computer):
    hermes_config.disconnect(computer.changes(), "default", "", computer.env)


def edit_both_files(computer):
    computer.ask_hermes().set("later", 1)
    computer.dotenv.write_bytes(computer.dotenv.read_bytes() + b"LATER=1\r\n")


def test_the_users_earlier_values_come_back_and_later_ones_stay(computer, each_hermes_with_a2a):
    peer = {"url": "http://127.0.0.1:1", "timeout": 900, "auth": {"type": "bearer", "token": "${MINE_TOKEN}"}}
    computer.write_hermes(a2a_agents={"codex": peer})
    secrets = b'\xef\xbb\xbfexport CODEX_BRIDGE_TOKEN="older"\r\nMINE_TOKEN=my-secret\r\n'
    computer.dotenv.write_bytes(secrets)
    before = computer.hermes_settings()
    connect(computer)
    assert computer.ask_hermes().get("a2a_agents.codex.auth.token") == "bridge-token"
    assert computer.hermes_settings()["a2a_agents"]["codex"]["timeout"] == 900
    edit_both_files(computer)
    computer.ask_hermes().set(hermes_gateway.STREAMING, True)
    disconnect(computer)
    after = computer.hermes_settings()
    assert after.pop("platform_toolsets") == {"cli": ["clarify", "web"], "a2a": ["clarify", "web"]}
    assert after == before | {"later": 1, "display": {"platforms": {"a2a": {"streaming": True}}}}
    assert computer.dotenv.read_bytes() == secrets + b"LATER=1\r\n"
    assert "my-secret" not in (computer.state.root / "install.json").read_text(encoding="utf-8")
    assert "my-secret" not in (computer.hermes_home / "commands.log").read_text(encoding="utf-8")


@pytest.mark.parametrize("token", ["", "their-token"])
def test_a_gateway_that_was_on_keeps_its_token_or_its_lack_of_one(computer, each_hermes_with_a2a, token):
    computer.write_hermes(platforms={}, gateway={"platforms": {"a2a": {"enabled": True, "extra": {"port": 7}}}})
    computer.dotenv.write_text(f"A2A_BEARER_TOKEN={token}\n")
    assert connect(computer).url == "http://127.0.0.1:7"
    assert computer.ask_hermes().secret("A2A_BEARER_TOKEN") == read_token(computer.state.root / "hermes.token") == token


def test_a_gateway_that_we_turn_on_has_its_token_in_a_file_whatever_the_shell_holds(computer):
    computer.env["A2A_BEARER_TOKEN"] = "only-in-this-shell"
    connect(computer)
    assert computer.ask_hermes().secret("A2A_BEARER_TOKEN") == "only-in-this-shell"
    del computer.env["A2A_BEARER_TOKEN"]
    computer.dotenv.unlink()
    connect(computer)
    assert computer.ask_hermes().secret("A2A_BEARER_TOKEN") == "only-in-this-shell"


def test_a_later_hermes_home_does_not_lead_to_another_homes_settings(computer):
    shell = {"HERMES_HOME": "another"}
    assert with_home(shell, computer.changes().record) == shell
    connect(computer)
    assert with_home(shell, computer.changes().record) == {}


def test_the_first_gateway_takes_the_token_that_the_user_has_saved(computer):
    (computer.hermes_home / "profiles" / "web").mkdir(parents=True)
    computer.state.create()
    (computer.state.root / "hermes.token").write_bytes(b"\xef\xbb\xbfshared-token\r\n")
    before = computer.hermes_config.read_bytes()
    assert connect(computer, "web").url == "http://127.0.0.1:9901"
    web = computer.ask_hermes("web")
    assert (web.get("platforms.a2a.extra.port"), web.secret("A2A_BEARER_TOKEN")) == (9901, "shared-token")
    assert computer.hermes_config.read_bytes() == before


def test_a_config_that_hermes_cannot_parse_is_not_wiped(computer, each_hermes):
    computer.hermes_config.write_text('{\n"model": oops')
    with pytest.raises(SetupError, match="line 2"):
        connect(computer)
    assert computer.hermes_config.read_text() == '{\n"model": oops'


def test_a_hermes_without_a2a_gets_the_mcp_server_or_the_reason_why_not(computer):
    computer.use_hermes("0.19")
    (computer.hermes_home / "no-mcp").touch()
    before = computer.hermes_settings()
    with pytest.raises(SetupError, match=r"mcp package is not installed.*hermes-agent\[mcp\]"):
        connect(computer)
    (computer.hermes_home / "no-mcp").unlink()
    assert connect(computer).url == "cli:"
    server = computer.hermes_settings()["mcp_servers"]["codex_bridge"]
    assert server["args"][1:] == ["mcp", "--state-dir", str(computer.state.root)]
    computer.ask_hermes().set("later", 1)
    disconnect(computer)
    assert computer.hermes_settings() == before | {"later": 1}


@pytest.mark.parametrize(
    "text", ["T=v", "A=1\rT=v\r", "\ufeffT=v\r\n", "T=old\nexport T = 'v' # why\n", '#T=no\nXT=no\n T="v"']
)
def test_a_variable_is_read_and_replaced_in_any_spelling(text):
    assert dotenv.value_of(text, "T") == "v"
    edited = dotenv.with_line(text, "T", dotenv.assignment("T", 'a "b" #\\'))
    assert dotenv.value_of(edited, "T") == 'a "b" #\\'
    assert dotenv.with_line(edited, "T", dotenv.line_of(text, "T")) == text
