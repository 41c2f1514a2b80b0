"""`threads` and `deliver` on real Codex, in both versions that we support, with a scripted model."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_codex.clients.codex.app_server import app_server
from hermes_codex.clients.codex.program import Program
from hermes_codex.executors.launcher import find_program
from tests.support import real_agents
from tests.support.waiting import until


class Codex:
    def __init__(self, machine, path):
        self.machine, self.path = machine, path
        machine.env["CODEX_CLI_PATH"] = path
        self.thread = self.exec("@@say first")[0]["thread_id"]

    def exec(self, prompt, *options):
        return real_agents.codex_exec(self.path, self.machine.home, self.machine.workspace, prompt, *options)

    def server(self):
        return app_server(Program(find_program("codex", self.path, {}), self.machine.env))

    @contextlib.contextmanager
    def holding(self):
        """As the Codex app holds a thread that a person has open."""
        with self.server() as holder:
            holder.request("thread/resume", threadId=self.thread)
            yield holder

    def deliver(self, text, *flags):
        return self.machine.run("deliver", self.thread, *flags, stdin=text.encode())

    def queued(self, server):
        return server.request("thread/queue/list", threadId=self.thread)["data"]

    def model_saw(self, words):
        return words in (self.machine.root / "model.jsonl").read_text()


@pytest.fixture(params=[real_agents.codex_path, real_agents.latest_codex_path], ids=["packaged", "latest"])
def codex(request, machine):
    with real_agents.running_model(machine.root / "model.jsonl") as url:
        real_agents.make_codex_home(machine.home, url)
        yield Codex(machine, request.param())


def test_a_message_reaches_an_open_thread_and_shows_in_the_bridge(machine, codex, bridge):
    with codex.holding():
        [listed] = json.loads(machine.run("threads", "--json").stdout)
        done = codex.deliver("你好\n@@recall", "--from", "nightly")

    assert (listed["id"], listed["open"], listed["workspace"]) == (codex.thread, True, str(machine.workspace))
    assert (done.returncode, done.stdout) == (0, "recall: first\n"), done.stderr
    assert codex.model_saw("Message from nightly")
    shown = bridge.get(f"/tasks/{bridge.listed()[0]['id']}")
    assert (shown["source"], shown["prompt"], shown["answer"]) == ("deliver", "你好\n@@recall", "recall: first")


def test_an_unknown_thread_and_one_that_nobody_has_open_give_3(machine, codex):
    closed = codex.deliver("unread")
    absent = machine.run("deliver", "11111111-1111-4111-8111-111111111111", stdin=b"unread")

    assert (closed.returncode, absent.returncode) == (3, 3)
    assert "No program has this thread open" in closed.stderr and "has no thread" in absent.stderr
    assert json.loads(machine.run("threads", "--json").stdout)[0]["open"] is False
    with codex.server() as server:
        assert codex.queued(server) == []


def test_a_message_that_a_busy_thread_did_not_take_gives_3_and_never_runs(codex):
    with codex.holding() as holder:
        holder.request("turn/start", threadId=codex.thread, input=[{"type": "text", "text": "@@sleep 60"}])
        until(lambda: codex.model_saw("@@sleep 60"))
        done = codex.deliver("unread", "--timeout", 1)
        assert (done.returncode, codex.queued(holder)) == (3, []), done.stderr
    codex.exec("@@say next", "resume", codex.thread)
    assert not codex.model_saw("unread")


def test_a_message_that_a_running_exec_swallows_gives_4(machine, codex):
    with ThreadPoolExecutor() as pool, codex.server() as server:
        pool.submit(codex.exec, "@@run until [ -e go ]; do sleep 0.05; done\n@@say its own", "resume", codex.thread)
        until(lambda: codex.model_saw("its own"))
        delivering = pool.submit(codex.deliver, "@@sleep 30\n@@say swallowed")
        try:
            until(lambda: codex.queued(server))
        finally:
            (machine.workspace / "go").touch()
        done = delivering.result()

        assert (done.returncode, done.stdout, codex.queued(server)) == (4, "", []), done.stderr
    # Never resent. Codex may abort the turn before it has even written the message down.
    assert machine.transcript(codex.thread).read_text().count('"client_id":"') <= 1
