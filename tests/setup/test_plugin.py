"""`install`, `doctor` and `uninstall` of the plugin in Hermes."""

from hermes_codex.setup.agents import hermes_config
from hermes_codex.setup.doctor import check_hermes

GRANTED = {"codex_bridge": {"allow_gateway_injection": True}}


def connect(computer):
    hermes_config.connect(computer.changes(), computer.ask_hermes(), computer.plan(), "token", "", 0)


def finding(computer):
    (found,) = check_hermes.plugin(computer.ask_hermes(), computer.state, is_declined=False)
    return f"{found.status} {found.detail}"


def test_the_plugin_joins_the_users_own_and_leaves_them_as_they_then_are(computer, each_hermes_with_a2a):
    computer.write_hermes(plugins={"enabled": ["mine"], "disabled": ["codex_bridge"]})
    assert finding(computer).startswith("warn Hermes does not load the plugin")
    connect(computer)
    assert computer.hermes_settings()["plugins"] == {
        "enabled": ["mine", "codex_bridge"],
        "disabled": [],
        "entries": GRANTED,
    }
    assert finding(computer).startswith("ok")

    computer.ask_hermes().set("plugins.enabled", ["mine", "codex_bridge", "later"])
    computer.ask_hermes().set("plugins.entries.codex_bridge.allow_gateway_injection", False)
    assert "allow_gateway_injection is not true" in finding(computer)
    computer.use_hermes("0.19")
    assert "tool is a2a_call, and should be ask_codex" in finding(computer)
    hermes_config.disconnect(computer.changes(), "default", "", computer.env)
    assert computer.hermes_settings()["plugins"]["enabled"] == ["mine", "later"]
    assert not (computer.hermes_home / "plugins").exists()


def test_no_plugin_takes_it_out_and_is_remembered(computer):
    connect(computer)
    for flags in (["--no-plugin"], []):
        done = computer.install("--no-start", "--no-autostart", *flags)
        assert (done.returncode, "left out, by --no-plugin" in done.stdout) == (0, True), done.stdout
        assert ("plugins" in computer.hermes_settings(), (computer.hermes_home / "plugins").exists()) == (False, False)


def test_doctor_says_whether_results_are_posted_or_retold(computer):
    connect(computer)
    assert "word for word" in finding(computer)
    (computer.hermes_home / "no-posting").touch()
    assert finding(computer).startswith("warn") and "retells" in finding(computer)


def test_the_command_joins_the_persons_own_in_telegrams_menu(computer):
    computer.write_hermes(platforms={"telegram": {"enabled": True, "extra": {"command_menu": {"priority": ["mine"]}}}})
    connect(computer)
    assert computer.ask_hermes().get("platforms.telegram.extra.command_menu.priority") == ["mine", "codex"]
    hermes_config.disconnect(computer.changes(), "default", "", computer.env)
    assert computer.ask_hermes().get("platforms.telegram.extra.command_menu.priority") == ["mine"]
