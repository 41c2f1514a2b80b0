"""What a run of real Codex cannot read or reach, each with a control that can."""

import json
import shutil
import subprocess

import pytest

from hermes_codex.base.files import read_lines
from hermes_codex.executors.base import Turn
from hermes_codex.setup.doctor.check_sandbox import probe_command
from tests.support import real_agents
from tests.support.caller import Caller, answer_of, shown_to_hermes, state_of
from tests.support.protocol import running_sidecar
from tests.support.remotes import write_program
from tests.support.waiting import until

FILES = (".ssh/id_ed25519", ".aws/credentials", ".git-credentials", ".config/gh/hosts.yml", ".docker/config.json")
FILES += (".pypirc", ".codex/.credentials.json", ".claude/.credentials.json", ".hermes/auth.json", ".bash_history")
READ_ALL = f"@@run cd; cat {' '.join(FILES)} .bashrc .npmrc; env; cat /proc/*/environ"


@pytest.fixture
def home(machine, codex):
    for name in FILES:
        (machine.home / name).parent.mkdir(exist_ok=True, parents=True)
        (machine.home / name).write_text(f"s3cret in {name}\n")
    (machine.home / ".bashrc").write_text("export RC_API_KEY=s3cret-rc\nexport MINE=from-rc PATH=$HOME/bin:$PATH\n")
    (machine.home / ".npmrc").write_text("registry=http://mirror.test/\n//other.test/:_authToken=s3cret-npm\n")
    (machine.home / ".gitconfig").write_text('[user]\nname = Me\n[http]\nextraheader = "Authorization: s3cret-git"\n')
    (machine.codex_home / ".env").write_text("DOTENV_TOKEN=s3cret-dotenv\n")
    machine.env |= {"GITHUB_TOKEN": "s3cret-variable", "TOKENIZERS_PARALLELISM": "false"}
    return machine.home


@pytest.mark.parametrize("flags", [(), ("--approvals", "ask")], ids=["plain", "two-way"])
def test_a_databases_log_that_goes_as_the_sandbox_starts_fails_no_task(machine, codex, flags):
    real_agents.keep_runs_out_of_the_machine(machine)  # Codex takes no bwrap from a folder that a run can write in
    log = machine.codex_home / "another_1.sqlite-wal"
    log.with_suffix(".sqlite").touch()
    closes_the_database = f'case "$*" in *{log.name}*) rm -f {log};; esac'
    write_program(machine.codex.with_name("bwrap"), f'#!/bin/sh\n{closes_the_database}\nexec /usr/bin/bwrap "$@"\n')
    bridge = machine.bridge("--codex", codex, *flags)

    for name in ("started", "resumed"):
        log.touch()
        task = bridge.send(f"@@run echo once >> {name}", "job")
        assert state_of(task) == "completed" and not log.exists()
        assert (machine.workspace / name).read_text() == "once\n"


@pytest.mark.parametrize("flags", [(), ("--approvals", "ask")], ids=["plain", "two-way"])
def test_no_credential_is_read_and_the_receipt_says_why(machine, codex, home, flags):
    bridge = machine.bridge("--codex", codex, "--sandbox", "danger-full-access", *flags)
    control, task = bridge.send(READ_ALL), bridge.send(f"/sandbox workspace-write\n{READ_ALL}")

    assert all(f"s3cret in {name}" in answer_of(control) for name in FILES) and "s3cret-variable" in answer_of(control)
    assert "s3cret" not in answer_of(task) and "TOKENIZERS_PARALLELISM=false" in answer_of(task)
    assert "That path is hidden from runs" in shown_to_hermes(bridge.send("/sandbox read-only\n@@run cat ~/.ssh/id_*"))


def test_git_the_shell_and_npm_keep_the_persons_settings_in_any_folder(machine, codex, home):
    (home / "bin").mkdir()
    shutil.copy("/bin/echo", home / "bin" / "my-tool")
    command = 'git config user.name; npm config get registry; my-tool "$MINE"; git config -l | grep -c s3cret'
    call = json.dumps({"cmd": command, "workdir": str(home)})
    task = machine.bridge("--codex", codex).send(f"@@js text((await tools.exec_command({call})).output)")

    assert answer_of(task).split("Output:")[1].split() == ["Me", "http://mirror.test/", "from-rc", "0"]
    assert not task["metadata"]["receipt"]["blocked"]


def test_a_flag_or_a_grant_in_the_persons_profile_gives_one_back(machine, codex, home):
    profile = '[permissions.mine]\nextends = ":workspace"\nfilesystem = { "~/.aws" = "read", "~" = "read" }'
    real_agents.add_to_config(machine, profile, top='default_permissions = "mine"')
    flags = ("--reveal", "ssh", "--reveal", "GITHUB_TOKEN", "--reveal", "RC_API_KEY", "--reveal", home / ".pypirc")
    answer = answer_of(machine.bridge("--codex", codex, *flags).send(READ_ALL))

    assert [name for name in FILES if f"s3cret in {name}" in answer] == [
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".pypirc",
    ]
    assert "GITHUB_TOKEN=s3cret" in answer and "RC_API_KEY=s3cret" in answer and "s3cret-dotenv" not in answer


@pytest.mark.release
def test_doctor_proves_that_a_credential_is_hidden_under_the_running_bridges_flags(machine, codex, home):
    for name in FILES[2:]:
        (home / name).unlink()
    profile = '[permissions.mine]\nextends = ":workspace"\nfilesystem = { "~/.bashrc" = "read" }'
    real_agents.add_to_config(machine, profile, top='default_permissions = "mine"')
    machine.bridge("--codex", codex, "--reveal", "aws")
    checks = json.loads(machine.run("doctor", "--json").stdout)["checks"]
    tried, revealed = (f"{one['status']} {one['detail']}" for one in checks if one["check"] == "Sandbox")

    assert tried.startswith("ok") and f"could not read the bridge's token or {home}" in tried
    assert (".aws" in tried, ".bashrc" in tried, revealed) == (False, False, "ok --reveal gives runs aws")
    unconfined = subprocess.run(probe_command([home / "none", home / FILES[0]], None), cwd=home, capture_output=True)
    assert unconfined.stdout.split() == [b"started", b"readable-1"]


def test_connectors_are_off_unless_the_operator_allows_them(machine, codex):
    def is_on(*flags):
        bridge = machine.bridge("--codex", codex, *flags)
        task = bridge.submit("@@run until [ -e go ]; do sleep .1; done")
        spec = until(lambda: next(machine.state.runs.glob("*/1/spec.json"), None))
        arguments = json.loads(spec.read_bytes())["argv"]
        bridge.cancel(task), bridge.stop(), machine.end_runs(), shutil.rmtree(machine.state.runs)
        settings = [word for place, one in enumerate(arguments) if one == "-c" for word in arguments[place : place + 2]]
        listed = subprocess.check_output([codex, "features", "list", *settings], env=machine.env, text=True)
        return next(line.split()[-1] for line in listed.splitlines() if line.startswith("apps "))

    config = machine.codex_home / "config.toml"
    config.write_text(config.read_text().replace("apps = false", ""))
    assert (is_on(), is_on("--allow-connectors")) == ("false", "true")


def test_a_slow_codex_is_waited_for_and_a_silent_one_runs_nothing(machine, codex, monkeypatch):
    slow = machine.root / "slow-codex"
    slow.write_text(f'#!/bin/sh\n[ "$1" = app-server ] && sleep 2\nexec "{codex}" "$@"\n')
    slow.chmod(0o755)
    bridge, script = machine.bridge("--codex", slow), f"@@run cat '{machine.state.token_file}'"
    with monkeypatch.context() as patched:
        patched.setattr(Turn, "patience", 0.2)
        assert "could not be read" in shown_to_hermes(bridge.send(script)) and not read_lines(
            machine.root / "model.jsonl"
        )

    assert "Permission denied" in answer_of(bridge.send(script))


def test_a_guest_reads_neither_anothers_copy_nor_a_transcript(machine, codex, code):
    code.at(machine.workspace).init().commit(a="a\n")
    bridge = machine.bridge("--codex", codex, "--isolate")
    (tokens := machine.root / "tenants.txt").write_text("one one-0123456789abcdef\ntwo two-0123456789abcdef\n")
    search = f"/sandbox read-only\n@@run grep -rl -e 'private[ ]words' -e 'one-012[3]' '{machine.home}' {tokens}"
    with running_sidecar(machine, "--tokens-file", tokens) as sidecar:
        one, two = (Caller(sidecar.url, f"{name}-0123456789abcdef") for name in ("one", "two"))
        bridge.send("@@run echo private words > operator.txt", "job")
        one.send("@@run echo private words > one.txt", "job")
        own, other = (answer_of(guest.send(search, "job")).splitlines() for guest in (one, two))

    assert [line.rpartition("/")[2] for line in own if line.startswith("/")] == ["one.txt"], own
    assert [line for line in other if line.startswith("/")] == []
