import io
import json
import re
import subprocess
import sys

import pytest

from hermes_codex.base.version import VERSION
from hermes_codex.cli.main import COMMANDS, main
from hermes_codex.clients.bridge.background import Launch, save_launch
from tests.support.machine import BRIDGE_COMMAND
from tests.support.waiting import PATIENCE, until

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b1m"


@pytest.fixture
def cli(machine, monkeypatch, capsys):
    """The command line inside this process: gives the exit code, stdout and stderr."""
    monkeypatch.setenv("HERMES_CODEX_STATE_DIR", str(machine.state.root))

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("code_page", ["gbk", "cp1252"])
def test_send_prints_the_answer_alone_as_utf8_whatever_the_code_page_or_proxy(machine, code_page):
    machine.bridge("--token", "given-as-a-flag")
    env = {"PYTHONIOENCODING": code_page, "HTTP_PROXY": "http://127.0.0.1:1", "http_proxy": "http://127.0.0.1:1"}
    done = machine.run("send", stdin="\ufeff@@show make => no => 2\n@@say 中文\u00a0😀".encode(), env=env)

    assert (done.returncode, done.stdout) == (0, "中文\u00a0😀\n")
    assert "$ make" in done.stderr and "exit 2" in done.stderr and "No files changed" in done.stderr


def test_send_exits_by_outcome(machine, cli):
    assert cli("send", "hi")[0] == 2
    machine.bridge("--max-queue", 0)
    code, out, err = cli("send", "@@fail 401")
    assert (code, out) == (1, "") and "codex login" in err
    assert cli("send", "--sandbox", "danger-full-access", "hi")[0] == cli("send", stdin=b"\xff")[0] == 2

    task_id = cli("send", "--no-wait", "--context", "job", "@@hold never")[1].strip()
    assert cli("send", "hi")[0] == cli("send", "--no-wait", "hi")[0] == 4
    assert "still working" in cli("send", "--context", "job", "/status")[2]
    assert cli("cancel", task_id[:5])[0] == 0 and cli("watch", task_id[:5])[0] == 3


def test_a_run_cannot_send_the_bridge_a_task(machine, bridge):
    bridge.send("hi")
    done = machine.run("send", "again", env=machine.starts()[0]["env"])

    assert done.returncode == 2 and "may not send it another" in done.stderr and len(bridge.listed()) == 1


def test_send_passes_its_options_and_continues_a_context(machine, bridge, cli, monkeypatch):
    (machine.workspace / "sub").mkdir()
    monkeypatch.chdir(machine.workspace)
    cli("send", "--context", "job", "--workspace", "sub", "--model", "m1", "--sandbox", "read-only", "@@say", "one")

    assert cli("send", "@@recall", "--context", "job")[1] == "recall: one\n"
    start = machine.starts()[1]
    assert start["cwd"] == str(machine.workspace / "sub") and "m1" in start["arguments"]
    assert start["sandbox"] == "read-only"


def test_watch_waits_out_a_restart_on_another_port(machine, bridge):
    bridge.submit("@@think early\n@@hold gate\n@@say late")
    pipe = subprocess.PIPE
    with subprocess.Popen([*BRIDGE_COMMAND, "watch"], env=machine.env, stdout=pipe, stderr=pipe) as watcher:
        assert b"early" in watcher.stderr.readline()
        bridge.stop()
        machine.open_gate("gate")
        machine.bridge()
        out, err = watcher.communicate(timeout=PATIENCE)

    assert (watcher.returncode, out) == (0, b"late\n") and b"early" not in err


def test_tasks_and_show_filter_and_take_short_ids(bridge, cli):
    good, bad = bridge.send("【目标】整理说明\n@@say 好了", "job"), bridge.send("@@fail 429")

    assert [row["id"] for row in json.loads(cli("tasks", "--json")[1])] == [bad["id"], good["id"]]
    assert [row["id"] for row in json.loads(cli("tasks", "--json", "--state", "failed")[1])] == [bad["id"]]
    _, row = cli("tasks", "--context", "job")[1].splitlines()
    assert row.split()[:3] == [good["id"][:8], "completed", "Codex"] and row.endswith("整理说明")
    assert "Answer\n好了\n" in cli("show", good["id"][:6])[1]
    assert "has no diff" in cli("show", "--diff", good["id"])[2] and "No task's id" in cli("show", "zzzz")[2]
    assert "is not a state" in cli("tasks", "--state", "nope")[2] and cli("cancel", good["id"])[0] == 1


def test_agent_text_cannot_steer_the_terminal(bridge, cli):
    outputs = [cli("send", "--context", ESCAPES, f"{ESCAPES}\n@@show {ESCAPES} => x => 1\n@@say a{ESCAPES}")]
    task_id = bridge.listed()[0]["id"]
    outputs += [cli("tasks"), cli("tasks", "--json"), cli("show", task_id), cli("workstreams"), cli("show", ESCAPES)]

    assert all(not set("\x1b\x07\x9b") & set(out + err) and "title" in out + err for _, out, err in outputs)


def test_colour_is_only_for_a_terminal_that_wants_it(bridge, cli, monkeypatch):
    bridge.send("hi")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b" not in cli("tasks")[1]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b[32mcompleted" in cli("tasks")[1]
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in cli("tasks")[1]


def test_workstreams_are_listed_rotated_and_closed(bridge, cli):
    bridge.send("hi", "demo")

    assert "ctx-demo#02" in cli("workstreams", "rotate", "demo")[1]
    assert (
        cli("workstreams", "close", "demo")[0] == 0 and "no open workstream" in cli("workstreams", "close", "demo")[2]
    )
    assert [row["status"] for row in json.loads(cli("workstreams", "--json")[1])] == ["archived"] * 2


def test_ui_gives_a_link_that_signs_in(bridge, cli):
    page, _, ticket = cli("ui", "--print")[1].strip().partition("#ticket=")

    assert page == f"{bridge.url}/ui" and bridge.http("POST", "/ui/key", token=ticket).status == 200


def test_a_background_bridge_starts_stops_and_remembers_its_flags(machine, cli):
    try:
        started = machine.run("start", "--port", 0, "--workspace", "work space", "--sandbox", "read-only")
        assert started.returncode == 0 and "read-only" in started.stdout, started.stderr
        task_id = cli("send", "--no-wait", "@@hold gate\n@@say kept")[1].strip()
        assert "Run `stop` first" in cli("start", "--max-queue", 5)[2]
        assert "1 task running" in cli("stop")[1] and cli("status")[0] == 1 and machine.state.stopped_file.exists()

        machine.open_gate("gate")
        assert machine.run("start", cwd=machine.home).returncode == 0 and not machine.state.stopped_file.exists()
        assert json.loads(cli("status", "--json")[1])["workspace"] == str(machine.workspace)
        assert cli("watch", task_id)[1] == "kept\n" and f"{task_id} is completed" in cli("logs")[1]
    finally:
        cli("stop")


def test_a_flag_of_start_changes_one_setting_and_reset_forgets_the_rest(machine, cli):
    def settings_after(*flags):
        started = machine.run("start", *flags, cwd=machine.home)
        assert started.returncode == 0, started.stderr
        try:
            status = json.loads(cli("status", "--json")[1])
        finally:
            cli("stop")
        return [status[name] for name in ("allowed_workspaces", "sandbox", "codex_timeout", "auth")]

    (other := machine.home / "other").mkdir()
    saved = ("--port", "0", "--sandbox=read-only", "--no-auth", "--codex-timeout", "5")
    save_launch(machine.state, Launch(saved, str(machine.workspace)))

    changed = settings_after("--codex-timeout=7200", "--allow-workspace", "other", "--token-file", "token")
    assert changed == [[str(machine.workspace), str(other)], "read-only", 7200, True]
    assert settings_after("--reset", "--port", 0, "--workspace", "other") == [
        [str(other)],
        "workspace-write",
        1800,
        True,
    ]


def test_status_says_when_the_agent_is_missing(machine, cli):
    machine.bridge("--codex", machine.root / "moved")

    assert "it may have moved" in cli("status")[2]


def test_advice_keeps_the_state_directory_that_was_named(machine):
    said = machine.run("status", "--state-dir", machine.root / "elsewhere").stdout

    assert re.search(r"--state-dir \S.*elsewhere['\"]? start`", said), said


def test_a_mistyped_command_is_called_that(machine):
    done = machine.run("stats")

    assert (done.returncode, 'There is no command "stats"' in done.stderr) == (2, True)


def test_start_says_why_the_bridge_did_not_come_up(machine):
    done = machine.run("start", "--port", 0, "--workspace", "missing")

    assert done.returncode == 2 and "missing is not a folder" in done.stderr and not machine.state.launch_file.exists()


def test_logs_follows_new_lines_through_a_rotation(machine):
    machine.state.create()
    machine.state.log_file.write_text("old\nlast line\n")
    with subprocess.Popen([*BRIDGE_COMMAND, "logs", "-f", "-n", "1"], env=machine.env, stdout=subprocess.PIPE) as tail:
        try:
            assert tail.stdout.readline() == b"last line\n"
            until(lambda: machine.state.log_file.write_text("new\n"))
            assert tail.stdout.readline() == b"new\n"
        finally:
            tail.kill()


def test_every_command_has_help_with_examples(cli):
    assert cli("--version")[1] == f"hermes-codex-bridge {VERSION}\n"
    for command in ("", *COMMANDS):
        code, out, _ = cli(*filter(None, [command, "--help"]))
        assert code == 0 and "example" in out, command


@pytest.mark.parametrize("command", [["status"], ["send", "hi"], ["doctor"]])
def test_advice_names_a_command_that_a_clone_has(machine, command):
    done = machine.run(*command, env={"PATH": str(machine.codex.parent)})
    said = done.stdout + done.stderr

    assert re.search(r"codex_a2a_bridge\.py['\"]? start`", said) and "`hermes-codex-bridge " not in said, said
