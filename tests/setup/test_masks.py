"""Hermes 0.22 shows secrets in a masked form. None is stored, and one that an earlier install stored is mended."""

import pytest

from hermes_codex.base.state_dir import read_token
from hermes_codex.setup.record import Setting
from tests.support import fake_hermes_config
from tests.support.installation import files_in

QUICKLY = ("--no-start", "--no-autostart")
LONG, SHORT = "the-persons-own-token", "short"
MASKS = {LONG: "the-...oken", SHORT: "***"}
PEER_TOKEN = "a2a_agents.codex.auth.token"


def with_peer_token(computer, token):
    computer.write_hermes(a2a_agents={"codex": {"auth": {"type": "bearer", "token": token}}})


def peer_token_after_an_edit_and_an_uninstall(computer):
    computer.ask_hermes().set("later", 1)
    assert computer.run("uninstall").returncode == 0
    return computer.hermes_settings()["a2a_agents"]["codex"]["auth"]["token"]


@pytest.mark.parametrize("token", MASKS)
def test_the_persons_tokens_stay_whole(computer, each_hermes_with_a2a, token):
    computer.dotenv.write_text(f"A2A_BEARER_TOKEN={token}\n")
    computer.gateway.token = token
    with_peer_token(computer, token)
    done = computer.install(*QUICKLY)
    assert (done.returncode, "FAIL" in done.stdout) == (0, False), done.stdout
    assert read_token(computer.state.root / "hermes.token") == token
    assert computer.files_holding(MASKS[token]) == []
    assert peer_token_after_an_edit_and_an_uninstall(computer) == token


@pytest.mark.parametrize("token", MASKS)
def test_a_token_file_that_holds_a_mask_is_named_by_doctor_and_mended(computer, token):
    computer.dotenv.write_text(f"A2A_BEARER_TOKEN={token}\n")
    computer.gateway.token = token
    computer.install(*QUICKLY)
    (path := computer.state.root / "hermes.token").write_text(MASKS[token])
    assert "hermes.token is only the masked form of one. Run `hermes-codex-bridge install`" in computer.doctor()
    computer.install(*QUICKLY)
    assert (read_token(path), "Hermes" in computer.doctor()) == (token, False)


@pytest.mark.parametrize("variables", ["", "A2A_BEARER_TOKEN=***\n"])
def test_a_mask_never_becomes_or_stays_a_gateways_token(computer, variables):
    computer.state.create()
    (path := computer.state.root / "hermes.token").write_text("***")
    computer.dotenv.write_text(variables)
    assert computer.install(*QUICKLY).returncode == 0
    assert (read_token(path)[:4], computer.ask_hermes().secret("A2A_BEARER_TOKEN")) == ("hcb_", read_token(path))


@pytest.mark.parametrize("written", [LONG, "${MY_SECRET}"])
def test_a_mask_that_was_recorded_as_the_earlier_value_is_not_put_back(computer, written):
    computer.dotenv.write_text(f"MY_SECRET={LONG}\n")
    with_peer_token(computer, written)
    computer.install(*QUICKLY)
    changes = computer.changes()
    changes.record.profiles["default"].settings[PEER_TOKEN] = Setting(MASKS[LONG], "${CODEX_BRIDGE_TOKEN}")
    changes.save()
    assert peer_token_after_an_edit_and_an_uninstall(computer) == written


def test_a_hermes_that_masks_whatever_it_is_asked_fails_the_install_and_loses_no_token(computer, monkeypatch):
    get = fake_hermes_config.Profile.config_get
    monkeypatch.setattr(fake_hermes_config.Profile, "config_get", lambda self, key, *_: get(self, key, "--json"))
    computer.dotenv.write_text(f"# *** mine ***\nA2A_BEARER_TOKEN={SHORT}\n")
    without_the_default_port = f'HERMES_A2A_URL = "{computer.gateway.url}", HERMES_WEB_DEV_URL = "cli:"'
    computer.config.write_text(
        f'[mcp_servers.hermes]\ncommand = "hermes-mcp-server"\nenv = {{ {without_the_default_port} }}\n'
    )
    done = computer.install(*QUICKLY)
    assert (done.returncode, "only in a masked form" in done.stdout, "/etc/hermes" in done.stdout) == (1, True, False)
    assert computer.ask_hermes().secret("A2A_BEARER_TOKEN") == SHORT
    assert files_in(computer.state.root / "hermes.token") == {}
