"""The sandbox's arguments where real Codex cannot show them: on Windows, and under an administrator."""

from dataclasses import replace

import pytest

from hermes_codex.access.private_files import private_files
from hermes_codex.base.errors import SetupError
from hermes_codex.core.confinement import InForce, Need, surprises
from hermes_codex.core.options import Options
from hermes_codex.executors.base import Turn
from hermes_codex.executors.codex.config import ConfigReader, UserConfig
from hermes_codex.executors.codex.refusals import blocked_in
from hermes_codex.executors.codex.sandbox import sandbox_for
from hermes_codex.executors.refusals import Surroundings
from tests.support.caller import answer_of, shown_to_hermes
from tests.support.machine import install_program

MANAGED = UserConfig(requirements={"allowedPermissionProfiles": {":workspace": True, ":read-only": True}})


@pytest.fixture
def line(machine):
    def line(config=None, *, on_windows=True, may_be_unconfined=True, **chosen):
        options = replace(Options(str(machine.workspace), "workspace-write"), **chosen)
        turn = Turn(
            options,
            machine.root,
            environ=machine.env,
            hidden=(machine.state.root,),
            may_be_unconfined=may_be_unconfined,
        )
        sandbox = sandbox_for(turn, config or UserConfig(), on_windows=on_windows)
        return " ".join(sandbox.arguments(options))

    return line


def test_on_windows_the_elevated_sandbox_is_used_with_our_denials_once_it_is_ready(machine, line):
    ready = line(UserConfig({"windows": {"sandbox": "unelevated"}}, is_elevated=True))

    assert f"'{machine.state.root}'={{'.'='deny'}}" in ready and ready.endswith("windows.sandbox='elevated'")


def test_without_it_nothing_is_denied_and_a_sandbox_is_named_if_none_is_set(line):
    assert line() == "-s workspace-write -c windows.sandbox='unelevated'"
    assert line(UserConfig({"windows": {"sandbox": "elevated"}}), network="off") == (
        "-s workspace-write -c sandbox_workspace_write.network_access=false"
    )
    assert line(sandbox="danger-full-access") == "-s danger-full-access"


@pytest.mark.parametrize(
    ("rules", "is_ignored"),
    [
        ('prefix_rule(pattern=["rm"], decision="forbidden")\n# prefix_rule(pattern=["x"], decision="allow")', False),
        ("\ufeffprefix_rule(\r\n  pattern = ['rm'],\r\n  decision = 'prompt',\r\n)\r\n\r\n", False),
        ('prefix_rule(pattern=["rm"], decision="forbidden")\nprefix_rule(pattern=["git"], decision="allow")', True),
        ('prefix_rule(pattern=["allows-by-default"])', True),
    ],
)
@pytest.mark.parametrize("place", ["home", "project"])
def test_without_our_profile_rules_are_ignored_only_if_one_allows(machine, line, rules, is_ignored, place):
    folder = (machine.codex_home if place == "home" else machine.workspace / ".codex") / "rules"
    folder.mkdir(parents=True)
    (folder / "default.rules").write_bytes(rules.encode())

    assert ("--ignore-rules" in line()) == ("--ignore-rules" in line(MANAGED, on_windows=False)) == is_ignored
    assert "--ignore-rules" not in line(sandbox="danger-full-access") + line(on_windows=False)


def test_under_an_administrators_list_a_built_in_profile_is_named_since_the_mode_would_be_ignored(line):
    assert line(MANAGED, on_windows=False, sandbox="read-only") == "-c default_permissions=':read-only'"
    assert "'extends'=':read-only'" in line(
        UserConfig(requirements={"allowedSandboxModes": ["read-only"]}), on_windows=False
    )


@pytest.mark.parametrize(
    ("config", "chosen"),
    [
        (None, {"sandbox": "danger-full-access", "network": "off"}),
        (None, {"sandbox": "read-only", "network": "on"}),
        (UserConfig(requirements={"allowedPermissionProfiles": {"corp": True}}), {"sandbox": "read-only"}),
        (MANAGED, {"on_windows": False, "may_be_unconfined": False}),
    ],
)
def test_what_cannot_be_enforced_is_refused(line, config, chosen):
    with pytest.raises(SetupError, match="Nothing was run"):
        line(config, **chosen)


def test_a_codex_that_cannot_tell_its_settings_runs_nothing_that_needs_a_sandbox(machine):
    machine.codex_home.mkdir()
    (machine.codex_home / "config.toml").touch()
    flags, env = ("--sandbox", "danger-full-access"), {"FAKE_CODEX_LACKS": "app-server"}
    bridge = machine.bridge(*flags, env=env, retry_pauses=(0.01,))
    confined = shown_to_hermes(bridge.send("/sandbox workspace-write\nhi"))

    assert "could not be read" in confined and "tried again 1 time" in confined and not machine.starts()
    assert answer_of(bridge.send("hi")) == "ok"


def test_settings_are_asked_for_again_only_when_a_file_changes(machine):
    program = install_program(machine.root / "bin", "codex", "tests.support.fake_app_server")
    machine.codex_home.mkdir()
    (machine.codex_home / "scene.json").write_text("{}")
    (machine.workspace / ".codex").mkdir()
    reader, asked = ConfigReader(), []
    for changed in (machine.codex_home / "config.toml", None, machine.workspace / ".codex" / "config.toml"):
        if changed:
            changed.write_text("# changed")
        reader.read(program, machine.env, machine.workspace, 30)
        asked.append((machine.codex_home / "requests.jsonl").read_text().count("config/read"))

    assert asked == [1, 1, 2]


def test_every_copy_of_a_credential_is_found_and_a_shared_state_directory_only_in_part(machine):
    profile = machine.home / ".hermes" / "profiles" / "work"
    profile.mkdir(parents=True)
    settings = machine.bridge("--token-file", machine.root / "token").inside.settings
    files = {profile / ".env": "", profile / "config.yaml": settings.token, profile.parents[1] / "config.yaml": "none"}
    for path, text in files.items():
        path.write_text(text)
    (machine.state.root / "mine.txt").touch()
    (profile / "state-snapshots").mkdir()
    (machine.state.root / "held").mkdir()

    apart = set(private_files(settings, machine.workspace))
    assert apart == {
        machine.state.root,
        machine.root / "token",
        profile / ".env",
        profile / "config.yaml",
        profile / "state-snapshots",
    }
    shared = {path.name for path in private_files(settings, machine.state.root)}
    assert {"inbound.token", "bridge.json", "tasks", "held"} <= shared
    assert not {"mine.txt", machine.state.root.name} & shared


def test_a_sandbox_other_than_the_one_asked_for_is_told():
    asked = Options(sandbox="workspace-write", network="on")

    assert surprises(asked, InForce("workspace-write", True)) == []
    sandbox, network = surprises(asked, InForce("read-only"))
    assert "read-only, not workspace-write" in sandbox and "network off, not on" in network


@pytest.mark.parametrize(
    ("command", "output", "code", "need"),
    [
        ("echo x > a; echo done", "bash: a: Read-only file system\ndone", 0, Need.WRITE),
        ("npm i | tail -3", "npm error getaddrinfo EAI_AGAIN registry.invalid", 0, Need.NETWORK),
        (
            "python s.py",
            "    _socket.socket.__init__(self)\nPermissionError: [Errno 1] Operation not permitted",
            1,
            Need.NETWORK,
        ),
        ("cat ~/diary.txt", "cat: /home/me/diary.txt: Permission denied", 1, Need.READ),
        ("ls", "bwrap: No permissions to create new namespace", 1, Need.SANDBOX),
        ("ls", "bwrap: Can't create file /home/me/.codex/goals_1.sqlite-wal: Read-only file system", 1, None),
        ("git add -A", "fatal: Unable to create '/w/.git/index.lock': Read-only file system", 128, Need.GIT),
        ("pytest", "FileNotFoundError: [Errno 2] No usable temporary directory found in ['/tmp']", 1, Need.WRITE),
        ("sed -n -i p a", "sed: couldn't open temporary file ./sedX: Read-only file system", 4, Need.WRITE),
        ("git diff --output=x", "fatal: could not open 'x' for writing: Read-only file system", 128, Need.WRITE),
        ("rg -n 'a|b' log | sort", "log:9: Read-only file system\n10: Network is unreachable", 0, None),
        ("pwd && awk '{print}' app.log", "ERROR: Read-only file system", 0, None),
        ("git status --short && cat net.js", "Error: getaddrinfo ENOTFOUND", 0, None),
        ("npm test", "ok 1 - retries when the Network is unreachable", 0, None),
        ("./run.sh", "bash: ./run.sh: Permission denied", 126, None),
        ("cat diary.txt", "cat: diary.txt: Permission denied", 1, None),
        ("cat notes", "bwrap: is a sandbox", 0, None),
        ("pytest", "1 failed", 1, None),
    ],
)
def test_a_refusal_is_told_from_a_failure_and_from_text_that_quotes_one(command, output, code, need):
    blocked = blocked_in(command, output, code, Surroundings(InForce("read-only"), "/w", ["/home/me/diary.txt"]))

    assert (blocked and blocked.need) is need
    assert blocked_in(command, output, code, Surroundings(InForce("danger-full-access", True))) is None


def test_an_older_grant_does_not_undo_what_the_users_profile_holds_back(machine, line):
    older = {"sandbox_workspace_write": {"network_access": True, "writable_roots": ["/notes"]}}

    def granted(**mine):
        arguments = line(
            UserConfig(older | {"default_permissions": "mine", "permissions": {"mine": mine}}), on_windows=False
        )
        return "notes" in arguments, "'enabled'=true" in arguments and "network_proxy" not in arguments

    assert granted(extends=":workspace") == (True, True) and granted(extends=":read-only") == (False, False)
    assert granted(extends=":workspace", network={"enabled": False}) == (True, False)
