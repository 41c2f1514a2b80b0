"""Which of the person's files and variables count as credentials."""

import subprocess

import pytest

from hermes_codex.access.credentials import Credentials, find_credentials
from hermes_codex.base.state_dir import StateDir
from hermes_codex.store.work_area import WorkArea

NPMRC = "registry=http://mirror.test/npm/\r\n//mirror.test/npm/:_authToken=one\r\n//other.test/:_authToken=two\r\n"


@pytest.fixture
def found(machine):
    def found(files, revealed=(), has_network=False, **variables):
        for name, text in files.items():
            (machine.home / name).parent.mkdir(parents=True, exist_ok=True)
            (machine.home / name).write_bytes(text.encode())
        credentials = find_credentials(machine.env | variables, [], revealed, {})
        credentials = credentials.with_network() if has_network else credentials
        return {path.relative_to(machine.home).as_posix() for path in credentials.files}, credentials.clean_settings

    return found


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        (name, "x", True)
        for name in (
            "GITHUB_TOKEN",
            "DB_PASSWORD",
            "OPENAI_API_KEY",
            "SSH_AUTH_SOCK",
            "npm_config__auth",
            "SSHPASS",
            "OPENAI_KEY_2",
        )
    ]
    + [(name, "x", False) for name in ("TOKENIZERS_PARALLELISM", "GIT_CONFIG_KEY_0", "PWD", "GIT_AUTHOR_NAME", "PATH")]
    + [("DATABASE_URL", "postgres://me:secret@db/x", True), ("DATABASE_URL", "postgres://me@db/x", False)],
)
def test_a_variable_is_a_secret_by_its_name_or_by_a_password_in_its_address(name, value, is_secret):
    assert Credentials().keeps_back(name, value) == is_secret and not Credentials(revealed=(name,)).keeps_back(
        name, value
    )


def test_a_start_up_file_is_hidden_only_if_it_or_what_it_sources_holds_a_secret(found):
    files = {".bashrc": '\ufeffexport GH_TOKEN="abc"\r\n', ".zshrc": "source ~/.keys\n. $HOME/.tool\n"}
    files |= {".profile": "export GH_TOKEN=$(gh auth token)\n", ".keys": "export A_KEY=1\n", ".tool": "  token=x\n"}

    assert found(files)[0] == {".bashrc", ".keys"}


def test_settings_with_a_secret_get_a_clean_copy_and_with_the_network_keep_only_the_mirrors(found):
    gitconfig = '[user]\n\tname = Me\n\tsigningkey = A\n[url "https://me:three@git.test/"]\n\tinsteadOf = g:\n'
    hidden, clean = found({".npmrc": NPMRC, ".gitconfig": gitconfig, ".pip/pip.conf": "[global]\ntimeout = 5\n"})

    assert hidden == {".npmrc", ".gitconfig"} and clean["NPM_CONFIG_USERCONFIG"] == "registry=http://mirror.test/npm/\n"
    assert clean["GIT_CONFIG_GLOBAL"] == gitconfig.replace("me:three@", "")
    assert found({}, has_network=True)[1]["NPM_CONFIG_USERCONFIG"].endswith("/npm/:_authToken=one\n")


def test_a_name_or_a_path_gives_one_back_and_a_variable_moves_one(machine, found):
    files = {".ssh/id": "", ".ssh/known_hosts": "", ".aws/credentials": "", "k/config": ""}

    assert found(files, KUBECONFIG=str(machine.home / "k/config"))[0] == {".ssh", ".aws", "k/config"}
    assert found(files, ["aws", str(machine.home / ".ssh/known_hosts")])[0] == {".ssh/id"}


def test_each_callers_denials_cover_every_other_even_one_who_comes_later(tmp_path):
    state = StateDir(tmp_path / "state")
    state.create()
    area, callers = WorkArea(state), ["", *(f"guest {number}" for number in range(20))]
    denials = {caller: area.others_than(caller) for caller in callers}

    for caller, denied in denials.items():
        assert [other for other in callers if not any(map(area.folder_of(other).is_relative_to, denied))] == [caller]
    assert max(map(len, denials.values())) == 19


def test_what_start_up_files_name_or_source_at_any_depth_is_hidden_and_so_are_backups(found):
    secret = "export A_TOKEN=1\n"
    hidden = dict.fromkeys((".two", ".bashrc.d/a", ".oh-my-zsh/custom/a.zsh", ".config/environment.d/a.conf"), secret)
    hidden |= {".config/fish/conf.d/a.fish": "set -gx A_TOKEN 1", ".condarc": "channels: [https://me:pw@c.test]"}
    hidden |= dict.fromkeys(("k/one", ".codex/auth.json.bak", ".config/anthropic"), "")
    harmless = {".bashrc": '. ~/.one\nexport KUBECONFIG="$HOME/k/one"\n', ".one": ". ~/.two\n. ~/.bashrc\n"}

    assert found(hidden | harmless | {".bashrc.d/b": "alias l=ls\n"})[0] == set(hidden)


@pytest.mark.usefixtures("code")  # which needs git
def test_gits_clean_copy_keeps_its_includes_without_their_secrets(machine, found):
    files = {".gitconfig": "[include]\n\tpath = .name\n\tpath = ~/.private\n", ".name": "[user]\nname = Me\n"}
    assert found(files | {".private": "[user]\nemail = e\n[github]\ntoken = one\n"})[0] == {".private"}
    variables, copies = find_credentials(machine.env, [], (), {}).copies_in(machine.workspace)
    for path, content in copies.items():
        path.write_bytes(content)
    listed = subprocess.check_output(["git", "config", "--global", "--includes", "-l"], env=machine.env | variables)

    assert b"user.name=Me" in listed and b"user.email=e" in listed and b"token" not in listed


def test_with_the_network_a_run_gets_only_its_mirrors_entry_of_netrc(found):
    files = {".netrc": "machine git.test login me password two\nmachine mirror.test\n login me\n password one\n"}

    assert "NETRC" not in found(files | {".npmrc": NPMRC})[1]
    assert found({}, has_network=True)[1]["NETRC"] == "machine mirror.test\n login me\n password one\n"
