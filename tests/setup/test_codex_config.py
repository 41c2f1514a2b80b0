import os
import stat

import pytest

from hermes_codex.base.errors import SetupError
from hermes_codex.setup.agents import codex_config
from hermes_codex.setup.agents.codex import InstalledCodex
from hermes_codex.setup.doctor import check_codex
from hermes_codex.setup.record import HermesRecord
from tests.support.codex_configs import OTHERS, WITH_ENTRY


def register(computer, python="python", url="", **variables):
    changes = computer.changes()
    changes.record.profiles["default"] = HermesRecord("", url)
    codex_config.register(changes, computer.ask_codex(), python, variables)


def append(path, text):
    path.write_bytes(path.read_bytes() + text.encode())


def test_the_users_values_stay_and_later_edits_survive_an_uninstall(computer):
    env = 'HERMES_TASK_TIMEOUT = "900"\nHERMES_A2A_URL = "http://127.0.0.1:1"\nHERMES_CLI_PATH = "mine"\n'
    before = (WITH_ENTRY["BOM and CRLF"] + env.replace("\n", "\r\n")).encode()
    computer.config.write_bytes(before)
    register(computer, url="cli:", HERMES_CLI_PATH="ours")
    entry = computer.entry()
    assert (entry["tool_timeout_sec"], entry["default_tools_approval_mode"]) == (960, "approve")
    assert (entry["env"]["HERMES_CLI_PATH"], "HERMES_PROFILE_URLS" in entry["env"]) == ("mine", False)
    assert "keeps its own Hermes addresses" in "".join(computer.said)
    append(computer.config, "[later]\r\n")
    register(computer, python="another")  # the first backup is now out of date
    codex_config.unregister(computer.changes())
    assert computer.config.read_bytes() == before + b"[later]\r\n"


def test_an_entry_that_we_made_goes_whole_since_a_part_would_stop_codex(computer):
    computer.config.write_bytes(OTHERS.encode())
    register(computer)
    append(computer.config, 'MINE = "1"\n[later]\n')
    codex_config.unregister(computer.changes())
    assert computer.config.read_bytes().decode() == OTHERS + "[later]\n"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("a = 1\nb = = 2\n", "line 2"), ('[mcp_servers.hermes]\ncommand = "hermes"\n', "another MCP server")],
)
def test_a_config_that_is_broken_or_has_someone_elses_entry_is_left_alone(computer, text, complaint):
    computer.config.write_text(text)
    with pytest.raises(SetupError, match=complaint):
        register(computer)
    assert computer.config.read_text() == text


def test_a_change_that_codex_rejects_is_taken_back(computer):
    computer.config.write_bytes(OTHERS.encode())
    with pytest.raises(SetupError, match="taken back"):
        register(computer, python="not \udcff UTF-8")
    assert computer.config.read_bytes() == OTHERS.encode()


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there, and modes mean little")
def test_a_linked_config_stays_a_link_and_keeps_its_mode(computer):
    (real := computer.home / "dotfiles.toml").write_text("# mine\n")
    real.chmod(0o640)
    computer.config.symlink_to(real)
    register(computer)
    assert (computer.config.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    assert "[mcp_servers.hermes]" in real.read_text(encoding="utf-8")


@pytest.mark.parametrize(("theirs", "both"), [("", ["deferred"]), ('["code_mode"]', ["code_mode", "deferred"])])
def test_an_entry_from_before_gets_the_tools_description_shown_and_doctor_says_so(computer, theirs, both):
    def verdict():
        (found,) = check_codex.description(computer.ask_codex())
        return found.status, "install" in found.fix

    before = '[mcp_servers.hermes]\ncommand = "hermes-mcp-server"\n' + (theirs and f"omit_tools_from = {theirs}\n")
    computer.config.write_text(before)
    assert verdict() == ("warn", True)
    register(computer)
    assert (computer.entry()["omit_tools_from"], verdict()) == (both, ("ok", False))
    append(computer.config, "[later]")
    codex_config.unregister(computer.changes())
    assert computer.config.read_text() == f"{before}[later]"


def test_a_codex_that_does_not_know_that_setting_still_gets_its_entry(computer, monkeypatch):
    setting = InstalledCodex.setting
    monkeypatch.setattr(
        InstalledCodex, "setting", lambda self, *path: None if "omit_tools_from" in path else setting(self, *path)
    )
    register(computer)
    assert computer.entry()["command"] == "python"
    assert "  In force: each of those settings but omit_tools_from." in computer.said
