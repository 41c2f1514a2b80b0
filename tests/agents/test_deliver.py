"""`threads`, `deliver` and `ask_codex(thread_id)`, on a stand-in for Codex's app-server."""

import json
import os
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.files import read_lines
from hermes_codex.base.locks import FileLock
from hermes_codex.clients.bridge import background
from hermes_codex.clients.codex import app_server, delivery, threads
from hermes_codex.clients.codex.delivery import Letter
from hermes_codex.clients.codex.program import find_codex
from hermes_codex.outbox import spool
from tests.support.environment import ROOT
from tests.support.machine import install_program
from tests.support.mcp_process import McpProcess
from tests.support.on_demand import ASK_CODEX_SERVER
from tests.support.waiting import PATIENCE, until

THREAD = "01a2accc-63bf-7120-b75c-851fc3714ed1"
THEIRS = {"type": "userMessage", "clientId": "someone else's"}
THOUGHT, COMMAND = {"type": "reasoning"}, {"type": "commandExecution"}
WITHOUT_SETTLING = """
from hermes_codex.cli.main import main
from hermes_codex.clients.codex import threads
threads.SETTLE = 0
raise SystemExit(main())
"""


def said(text):
    return {"type": "agentMessage", "text": text}


def turn(status, *items):
    """Seen from another process, a running turn is an interrupted one with no end time."""
    ending = {"status": "interrupted", "completedAt": None} if status == "running" else {"completedAt": 1}
    return {"status": status, "items": list(items), "error": {"message": "no credit"}} | ending


class Codex:
    def __init__(self, machine):
        self.machine = machine
        self.program = install_program(machine.root / "other bin", "codex", "tests.support.fake_app_server")
        (machine.codex_home / "thread-writer-locks").mkdir(parents=True)
        self.holder = FileLock(machine.codex_home / "thread-writer-locks" / f"{THREAD}.lock")
        self.holder.acquire()
        machine.env["CODEX_CLI_PATH"] = str(self.program)
        self.direct()

    def direct(self, **scene):
        (self.machine.codex_home / "scene.json").write_text(json.dumps(scene))

    def asked(self, method):
        requests = read_lines(self.machine.codex_home / "requests.jsonl")
        return [request["params"] for request in requests if request["method"] == f"thread/{method}"]

    def deliver(self, timeout=0.0, thread=THREAD, **variables):
        letter, machine = delivery.Letter(thread, "hello", "ci", timeout), self.machine
        return delivery.deliver(letter, machine.state, machine.env | variables, "", threading.Event(), print)


@pytest.fixture
def codex(machine, monkeypatch):
    monkeypatch.setattr(threads, "SETTLE", 0)
    monkeypatch.setattr(threads, "POLL_INTERVAL", 0.01)
    codex = Codex(machine)
    yield codex
    codex.holder.release()


SCENES = {
    "answered": ({"turn": turn("completed", "OURS", said("wait"), said("done"))}, "received", "received", "done"),
    "still working": ({"turn": turn("running", "OURS", said("wait"))}, "received", "has not ended", ""),
    "failed later": ({"turn": turn("failed", "OURS", THOUGHT)}, "received", "no credit", ""),
    "joined": ({"turn": turn("completed", "OURS", THEIRS, said("b"))}, "received", "Another message", "b"),
    "taken as we took it back": ({"turn": turn("completed", "OURS", said("a")), "late": True}, "received", "", "a"),
    "swallowed": ({"turn": turn("interrupted", "OURS")}, "delivery_unknown", "codex exec", ""),
    "model error": ({"turn": turn("failed", "OURS")}, "delivery_unknown", "no credit", ""),
    "no word yet": ({"turn": turn("running", "OURS")}, "delivery_unknown", "not answered yet", ""),
    "words only before it": ({"turn": turn("completed", said("a"), "OURS", COMMAND)}, "delivery_unknown", "", ""),
    "another's answer": ({"turn": turn("completed", THEIRS, said("a"))}, "delivery_unknown", "left Codex's queue", ""),
    "vanished": ({"lost": True}, "delivery_unknown", "left Codex's queue", ""),
    "a turn is starting": ({"turn": turn("running"), "late": True}, "delivery_unknown", "", ""),
    "cannot take it back": ({"faults": {"thread/queue/delete": -32600}}, "delivery_unknown", "may still be", ""),
    "dies on the add": ({"faults": {"thread/queue/add": "exit"}}, "delivery_unknown", "gave up", ""),
    "fails in the add": ({"faults": {"thread/queue/add": -32603}}, "delivery_unknown", "may be in", ""),
    "declines the add": ({"faults": {"thread/queue/add": -32600}}, "not_delivered", "refused", ""),
    "busy": ({"earlier": [turn("running", THEIRS, said("a"))]}, "not_delivered", "taken back", ""),
}


@pytest.mark.parametrize("name", SCENES)
def test_the_verdict_claims_no_more_than_the_thread_shows(codex, machine, name):
    scene, verdict, words, reply = SCENES[name]
    codex.direct(**scene)
    result = codex.deliver()

    assert (result.verdict.value, result.reply) == (verdict, reply) and words in result.account
    assert len(codex.asked("queue/add")) == 1
    last = read_lines(*spool.call_files(machine.state.outbox))[-1]
    expected = ("COMPLETED", None) if verdict == "received" else ("FAILED", verdict)
    assert (last["state"], last.get("error_category")) == expected


@pytest.mark.parametrize(
    ("faults", "variables", "words"),
    [
        ({"thread/read": -32600}, {}, "has no thread"),
        ({"thread/turns/list": -32601}, {}, "thread/turns/list"),
        ({"initialize": "exit"}, {}, "gave up"),
        ({}, {"CODEX_CLI_PATH": "absent"}, "was not found"),
        ({}, {"HERMES_CODEX_ORIGIN": "hermes-codex-bridge-callback"}, "outside its limits"),
    ],
)
def test_nothing_is_queued_when_a_check_fails(codex, faults, variables, words):
    codex.direct(faults=faults)
    result = codex.deliver(**variables)
    assert (result.verdict.value, codex.asked("queue/add")) == ("not_delivered", []) and words in result.account


@pytest.mark.parametrize("ours", [True, False], ids=["ours, soon out of sight", "another's, slow to show"])
def test_a_turn_that_starts_as_the_message_is_taken_back_is_told_apart(codex, monkeypatch, ours):
    request, clock = app_server.AppServer.request, [0.0]

    def sleep(seconds):
        clock[0] += seconds

    def turns_over_time(server, method, **params):
        if method != "thread/turns/list" or not codex.asked("queue/delete"):
            return request(server, method, **params)
        if ours and clock[0] < 1:
            message = {"type": "userMessage", "clientId": codex.asked("queue/add")[0]["clientUserMessageId"]}
            return {"data": [turn("completed", message, said("mine"))]}
        return {"data": [turn("running") if not ours and clock[0] < 3 else turn("completed", THEIRS, said("b"))]}

    monkeypatch.setattr(app_server.AppServer, "request", turns_over_time)
    monkeypatch.setattr(threads, "time", SimpleNamespace(monotonic=lambda: clock[0], sleep=sleep))
    monkeypatch.setattr(threads, "SETTLE", 2)
    monkeypatch.setattr(threads, "POLL_INTERVAL", 0.25)
    with app_server.app_server(find_codex("", codex.machine.state, codex.machine.env)) as server:
        result = threads.Handover(server, THREAD).run("hello", 0, threading.Event())
    assert (result.verdict.value, result.reply) == (("received", "mine") if ours else ("not_delivered", ""))


def test_a_codex_that_hangs_does_not_hang_us(codex, monkeypatch):
    monkeypatch.setattr(app_server, "REQUEST_TIMEOUT", 0.05)
    codex.direct(faults={"initialize": "silence"})
    assert "did not answer initialize" in codex.deliver().account


def test_the_message_is_taken_back_as_soon_as_the_thread_is_closed(codex):
    threading.Thread(target=lambda: until(lambda: codex.asked("queue/add")) and codex.holder.release()).start()
    result = codex.deliver(timeout=PATIENCE)
    assert result.verdict.value == "not_delivered" and "was closed" in result.account


def test_a_thread_in_which_the_bridge_is_running_a_task_is_refused(codex, machine):
    bridge = machine.bridge("--codex", machine.codex)
    task = bridge.submit("@@hold never")
    result = codex.deliver(thread=until(lambda: bridge.get(f"/tasks/{task['id']}")["session_id"]))
    assert result.verdict.value == "not_delivered" and "would swallow" in result.account


@pytest.mark.parametrize(
    "fields", [("my-thread", "hi", "ci"), (THREAD, " \n", "ci"), (THREAD, "hi", "a\nb"), (THREAD, "x" * 1_000_001, "c")]
)
def test_a_bad_letter_is_refused(fields):
    with pytest.raises(InvalidParams):
        delivery.Letter(*fields, 1)


def test_the_command_gives_its_verdict_as_the_exit_code_and_the_bridge_shows_each(codex, machine):
    def deliver():
        return machine.run("deliver", THREAD.upper(), "--from", "夜班", stdin="\ufeff第一行\nsecond".encode())

    codex.direct(turn=turn("completed", "OURS", said("收到")))
    received = deliver()  # before any bridge runs
    bridge = machine.bridge()
    codex.direct(turn=turn("interrupted", "OURS"))
    swallowed = deliver()
    codex.holder.release()
    closed = deliver()

    assert [(done.returncode, done.stdout) for done in (received, swallowed, closed)] == [
        (0, "收到\n"),
        (4, ""),
        (3, ""),
    ]
    assert "codex resume" in closed.stderr
    sent = [params["input"][0]["text"] for params in codex.asked("queue/add")]
    assert sent == ["Message from 夜班, through hermes-codex-bridge:\n\n第一行\nsecond"] * 2
    until(lambda: not spool.call_files(machine.state.outbox))
    shown = [bridge.get(f"/tasks/{row['id']}") for row in reversed(bridge.listed())]
    assert [(task["state"], task["reason"], task["answer"]) for task in shown] == [
        ("completed", "", "收到"),
        ("failed", "delivery_unknown", ""),
        ("failed", "not_delivered", ""),
    ]
    common = {(task["source"], task["context_id"], task["profile"], task["prompt"]) for task in shown}
    assert common == {("deliver", THREAD, "夜班", "第一行\nsecond")}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no signals to send")
def test_an_interrupt_takes_the_message_back_and_a_closed_pipe_does_not_change_the_exit_code(codex, machine):
    pipe = subprocess.PIPE
    command, streams = [sys.executable, "-c", WITHOUT_SETTLING, "deliver", THREAD], {"stdin": pipe, "stderr": pipe}
    with subprocess.Popen(command, env=machine.env, cwd=ROOT, start_new_session=True, **streams) as process:
        process.stderr.close()
        with process.stdin:
            process.stdin.write(b"hello")
        until(lambda: codex.asked("queue/add"))
        os.killpg(process.pid, signal.SIGINT)
        assert (process.wait(PATIENCE), len(codex.asked("queue/delete"))) == (3, 1)


def test_threads_reads_every_page_and_tells_which_are_open(codex, machine):
    first = {"id": THREAD, "preview": "Fix\n\x1b[2Jit", "cwd": "/shop", "source": "cli", "updatedAt": 86_400 * 365}
    codex.direct(threads=[first, first | {"id": "b", "name": "Named"}, first | {"id": "c"}])
    listed = json.loads(machine.run("threads", "--json", "--limit", 2).stdout)
    assert [(one["id"], one["title"], one["open"]) for one in listed] == [
        (THREAD, "Fix \x1b[2Jit", True),
        ("b", "Named", False),
    ]
    table = machine.run("threads").stdout
    assert len(table.splitlines()) == 4 and f"{THREAD}  yes" in table and "\x1b" not in table


def test_ask_codex_reaches_a_thread_only_when_the_flag_allows_it(codex, machine):
    codex.direct(turn=turn("completed", "OURS", said("done")))
    with (
        McpProcess(machine.env, ASK_CODEX_SERVER) as plain,
        McpProcess(machine.env, [*ASK_CODEX_SERVER, "--allow-threads"]) as allowed,
    ):
        assert "no argument 'thread_id'" in plain.use("ask_codex", text="hi", thread_id=THREAD).text
        assert "Leave out sandbox" in allowed.use("ask_codex", text="hi", thread_id=THREAD, sandbox="read-only").text
        assert codex.asked("queue/add") == []
        assert allowed.use("ask_codex", text="hi", thread_id=THREAD).text == "done"
        codex.holder.release()
        refused = allowed.use("ask_codex", text="hi", thread_id=THREAD)
        assert refused.failed and refused.text.startswith("[not_delivered]")


def test_codex_is_found_as_the_bridge_finds_it(machine):
    names = ("saved", "running", "variable", "flag")
    programs = {name: install_program(machine.root / name, "codex", "tests.support.fake_codex") for name in names}

    def found(flag="", **variables):
        return find_codex(flag, machine.state, machine.env | variables).path

    assert found() == machine.codex
    flags = ("--codex-timeout", "5", f"--codex={os.path.join('saved', 'codex')}")
    background.save_launch(machine.state, background.Launch(flags, str(machine.root)))
    assert found() == programs["saved"]
    machine.bridge("--codex", programs["running"])
    assert found() == programs["running"]
    assert found(CODEX_CLI_PATH=str(programs["variable"])) == programs["variable"]
    assert found(str(programs["flag"]), CODEX_CLI_PATH=str(programs["variable"])) == programs["flag"]


def test_a_limit_that_an_open_thread_cannot_keep_is_refused():
    thread = "01a2accc-63bf-7120-b75c-851fc3714ed1"
    with pytest.raises(InvalidParams, match="/sandbox read-only cannot be kept"):
        Letter(thread, "/sandbox read-only\nLook.", "ci", 1)

    assert Letter(thread, "```\n/sandbox read-only\n```", "ci", 1).text
