"""Hermes gets the tool wherever a person chats with it, and nowhere else."""

from hermes_codex.setup.agents import hermes_config
from hermes_codex.setup.doctor import check_hermes

ON, OFF = {"enabled": True}, {"enabled": "false"}
OTHER = {"notes": {"command": "notes"}}


def connect(computer):
    hermes_config.connect(computer.changes(), computer.ask_hermes(), computer.plan(), "token", "", 0)
    return computer.hermes_settings()["platform_toolsets"]


def disconnect_after_an_edit(computer):
    computer.ask_hermes().set("later", 1)
    hermes_config.disconnect(computer.changes(), "default", "", computer.env)
    return computer.hermes_settings().get("platform_toolsets")


def findings(computer):
    return [f"{found.status} {found.detail}" for found in check_hermes.platforms(computer.ask_hermes())]


def test_each_chat_that_is_on_gets_a2a_call_until_an_uninstall(computer, each_hermes_with_a2a):
    computer.dotenv.write_text("TELEGRAM_BOT_TOKEN=1:mock\nDISCORD_BOT_TOKEN=off-by-a-setting\n")
    platforms = {"discord": OFF, "webhook": ON, "api_server": ON, "a2a": ON}
    own = {"telegram": ["web", "no_mcp"]}
    computer.write_hermes(platforms=platforms, gateway={"platforms": {"matrix": ON}}, platform_toolsets=own)
    assert findings(computer) == ["fail There is no a2a_call on cli, matrix, telegram."]
    lists = connect(computer)
    assert {name for name, toolsets in lists.items() if "a2a" in toolsets} == {"cli", "matrix", "telegram"}
    assert lists["telegram"] == ["a2a", "web", "no_mcp"]
    assert "  In force: each of those settings. a2a_call is on cli, matrix, telegram." in computer.said
    assert findings(computer) == ["ok a2a_call is on cli, matrix, telegram"]
    lists = disconnect_after_an_edit(computer)
    assert (lists["telegram"], any("a2a" in toolsets for toolsets in lists.values())) == (own["telegram"], False)


def test_doctor_notices_a_later_chat_and_a_webhook_that_has_the_tool(computer):
    connect(computer)
    computer.dotenv.write_text("SLACK_BOT_TOKEN=later\n")
    computer.ask_hermes().switch_toolset("webhook", "a2a", on=True)
    lacking, exposed = findings(computer)
    assert (lacking, exposed[:5], "through webhook" in exposed) == (
        "fail There is no a2a_call on slack.",
        "warn ",
        True,
    )


def test_without_a2a_the_lists_decide_who_has_the_server(computer):
    computer.use_hermes("0.19")
    computer.dotenv.write_text("TELEGRAM_BOT_TOKEN=1:mock\nDISCORD_BOT_TOKEN=made-up\nSLACK_BOT_TOKEN=made-up\n")
    own = {"telegram": ["web", "notes"], "slack": ["web", "notes", "no_mcp"], "api_server": ["web", "notes"]}
    computer.write_hermes(mcp_servers=OTHER, platform_toolsets=own)
    assert connect(computer) == own | {
        "telegram": ["web", "notes", "codex_bridge"],
        "slack": ["web", "codex_bridge"],
        "webhook": ["hermes-webhook", "notes"],
    }
    assert findings(computer) == ["ok ask_codex is on cli, discord, slack, telegram"]
    computer.ask_hermes().set("platform_toolsets.telegram", ["codex_bridge", "notes"])
    computer.ask_hermes().set("platform_toolsets.webhook", ["web"])
    assert "through webhook" in findings(computer)[1]
    assert connect(computer)["webhook"] == ["web", "notes"]
    assert disconnect_after_an_edit(computer) == own | {"telegram": ["notes"], "webhook": ["web"]}


def test_the_server_of_an_older_hermes_is_kept_from_the_gateway_that_codex_calls(computer):
    computer.use_hermes("0.19")
    connect(computer)
    computer.use_hermes("0.22")
    assert "no_mcp" in connect(computer)["a2a"]
    assert findings(computer) == ["ok a2a_call is on cli"]


def test_a_server_that_the_user_has_banned_or_filtered_is_not_called_working(computer):
    computer.use_hermes("0.19")
    server = {"command": "python", "tools": {"exclude": ["ask_codex"]}}
    computer.write_hermes(mcp_servers={"codex_bridge": server}, agent={"disabled_toolsets": ["codex_bridge"]})
    (banned,), hermes = check_hermes.platforms(computer.ask_hermes()), computer.ask_hermes()
    (filtered,) = check_hermes.mcp_entry(hermes, computer.state, computer.env)
    assert ("agent.disabled_toolsets" in banned.fix, "leaves out ask_codex" in filtered.detail) == (True, True)
