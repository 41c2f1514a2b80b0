"""`hermes-codex-bridge mcp`, on a bridge with the stand-in Codex."""

import contextlib
import json
import os
import re
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_codex.base.errors import BridgeError
from hermes_codex.clients.bridge import background, on_demand
from hermes_codex.clients.bridge.client import BridgeClient, Refused
from hermes_codex.mcp import ask_codex
from hermes_codex.mcp.catalog import Call
from hermes_codex.mcp.codex_catalog import codex_catalog
from hermes_codex.mcp.schema import check_arguments
from hermes_codex.store.inbox import Box
from tests.support.environment import ROOT
from tests.support.mcp_process import McpProcess, ToolResult
from tests.support.on_demand import ASK_CODEX_SERVER, startable_bridge
from tests.support.waiting import PATIENCE, until

TOOLS = ["ask_codex", "wait_for_codex", "get_messages", "cancel_codex", "steer_codex", "peers"]
NOTHING = "No finished answer is waiting."


@pytest.fixture
def use(machine):
    """Uses a tool in this process, which is quicker. Each use is as if by a new server."""

    def use(name, client="hermes", meta=None, env=None, **arguments):
        tool = codex_catalog(ask_codex.AskCodex(machine.env | (env or {}), None, "", "").run, allow_threads=False)
        given = check_arguments(tool.tools[name].schema, arguments)
        return ToolResult(tool.tools[name].run(Call(given, meta or {}, threading.Event(), print, client)))

    return use


@pytest.fixture
def serve(machine):
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **env: stack.enter_context(McpProcess(machine.env | env, [*ASK_CODEX_SERVER, *flags]))


def id_in(result, kind="task"):
    """Hermes passes a bare UUID through unharmed."""
    found = re.search(rf"{kind}_id: ([^;)]+)", result.text + result.notes)[1]
    assert str(uuid.UUID(found)) == found
    return found


def finished(bridge, result):
    return bridge.finished({"id": id_in(result)})


def test_the_handshake_lists_tools_and_prompts_and_loads_and_starts_nothing(machine):
    script = "import sys; from hermes_codex.cli.main import main; main(['mcp']); print(*sys.modules, file=sys.stderr)"
    prompt = {"name": "second-opinion", "arguments": {"question": "is {x} safe?"}}
    calls = [("initialize", {}), ("tools/list", {}), ("prompts/list", {}), ("prompts/get", prompt)]
    lines = "".join(json.dumps({"id": 1, "method": method, "params": params}) + "\n" for method, params in calls)
    command = [sys.executable, "-S", "-c", script]
    done = subprocess.run(command, input=lines.encode(), env=machine.env, cwd=ROOT, capture_output=True)

    _, tools, prompts, rendered = (json.loads(line)["result"] for line in done.stdout.splitlines())
    assert [tool["name"] for tool in tools["tools"]] == TOOLS
    assert [one["name"] for one in prompts["prompts"]] == ["second-opinion", "brainstorm"]
    assert "is {x} safe?" in rendered["messages"][0]["content"]["text"]
    loaded = set(done.stderr.decode().split())
    assert "hermes_codex.mcp.session" in loaded and not loaded & {"dataclasses", "http.client", "subprocess"}
    assert not machine.state.root.exists()


def test_an_answer_comes_with_its_receipt_and_a_follow_up_remembers(machine, bridge, use):
    (inner := machine.workspace / "inner").mkdir()
    first = use("ask_codex", text="@@write a.txt hi\n@@say 好了", workspace=str(inner))
    second = use("ask_codex", text="@@recall", context_id=id_in(first, "context"), sandbox="read-only")

    assert (first.text, first.failed, second.text) == ("好了", False, "recall: 好了")
    assert "added a.txt" in first.notes and (inner / "a.txt").exists()
    assert machine.starts("@@recall")[0]["sandbox"] == "read-only"
    assert (use("get_messages").text, bridge.get("/workstreams")["workstreams"]) == (NOTHING, [])


def test_a_failure_is_an_error_and_the_bridges_limits_hold(machine, bridge, use):
    failed = use("ask_codex", text="@@fail 401")
    assert failed.failed and failed.text.startswith("[not_logged_in]")
    for arguments in ({"sandbox": "danger-full-access"}, {"workspace": str(machine.home)}):
        with pytest.raises(BridgeError, match="allowed"):
            use("ask_codex", text="never", **arguments)
    assert machine.starts("never") == []


def test_the_wait_is_capped_and_then_gives_the_id_to_wait_on(machine, bridge, use, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ask_codex, "LONGEST_WAIT_MS", 20)
        pending = use("ask_codex", text="@@hold gate\n@@say late", wait_ms=10**400)
    assert not pending.failed and "wait_for_codex" in pending.text and "/wait" not in pending.text
    assert "1 running" in use("peers").text and id_in(pending) in use("get_messages").notes
    machine.open_gate("gate")

    assert [use("wait_for_codex", task_id=id_in(pending)).text for _ in range(2)] == ["late", "late"]
    assert (use("get_messages").text, len(machine.starts())) == (NOTHING, 1)


def test_a_later_server_of_the_same_kind_of_client_collects_the_answer_once(machine, bridge, serve):
    asker, later = serve(), serve()
    asker.initialize(client="hermes")
    pending = asker.use("ask_codex", text="@@hold gate\n@@say private words", wait_ms=0)
    asker.kill()
    machine.open_gate("gate")
    finished(bridge, pending)
    [kept] = (machine.state.root / "inbox").glob("*/*")
    assert (kept.name, kept.read_bytes()) == (id_in(pending), b"")

    later.initialize(client="hermes")
    stateless = {"io.modelcontextprotocol/clientInfo": {"name": "claude-code"}}
    assert later.use("get_messages", stateless).text == NOTHING
    assert later.use("get_messages").notes.startswith("private words\n[receipt]")
    assert later.use("get_messages").text == NOTHING


def test_long_answers_come_a_few_at_a_time_and_a_deleted_one_is_told(machine, bridge, use):
    asked = [use("ask_codex", text="@@hold gate\n@@big 30000", wait_ms=0) for _ in range(3)]
    machine.open_gate("gate")
    for pending in asked:
        finished(bridge, pending)
    until(lambda: bridge.http("DELETE", f"/tasks/{id_in(asked[0])}").status == 200)

    first, second = use("get_messages"), use("get_messages")
    assert first.text.startswith("[gone]") and id_in(asked[1]) in first.notes and "1 more answer" in first.notes
    assert id_in(second) == id_in(asked[2]) and use("get_messages").text == NOTHING


def test_two_calls_at_once_do_not_both_collect_an_answer(machine, bridge, use, monkeypatch):
    pending = use("ask_codex", text="@@hold gate\n@@say once", wait_ms=0)
    machine.open_gate("gate")
    finished(bridge, pending)
    task_ids, both_have_looked = Box.task_ids, threading.Barrier(2, timeout=PATIENCE)
    monkeypatch.setattr(Box, "task_ids", lambda inbox: (task_ids(inbox), both_have_looked.wait())[0])

    with ThreadPoolExecutor() as pool:
        assert sorted(result.text == NOTHING for result in pool.map(use, ["get_messages"] * 2)) == [False, True]


def test_a_task_that_the_bridge_cannot_show_is_kept_and_holds_up_no_other(machine, bridge, use, monkeypatch):
    stuck, fine = (use("ask_codex", text=f"@@hold gate\n@@say {word}", wait_ms=0) for word in ("stuck", "fine"))
    machine.open_gate("gate")
    finished(bridge, stuck), finished(bridge, fine)
    get = BridgeClient.get

    def failing(client, *segments):
        if id_in(stuck) in segments:
            raise Refused("The disk failed.")
        return get(client, *segments)

    with monkeypatch.context() as patch:
        patch.setattr(BridgeClient, "get", failing)
        first = use("get_messages")
    assert first.notes.startswith("fine") and "The disk failed." in first.notes
    assert use("get_messages").notes.startswith("stuck")


def test_a_control_word_does_not_get_an_earlier_answer(bridge, use):
    use("ask_codex", text="@@say earlier", context_id="job")
    for word in ("/wait", "/status\n", "/cancel"):
        with pytest.raises(BridgeError, match="wait_for_codex"):
            use("ask_codex", text=word, context_id="job")


def test_peers_tells_what_the_bridge_can_run_whatever_our_own_environment_holds(machine, bridge, use):
    shown = use("peers", env={"PATH": "", "CODEX_CLI_PATH": "absent", "CLAUDE_CLI_PATH": str(machine.codex)}).text
    assert f"Codex (the default): at {machine.codex}\n" in shown
    assert 'agent "claude"): unavailable. Claude Code was not found' in shown


@pytest.mark.parametrize("key", ["threadId", "sessionId", "session_id", "parent_thread_id"])
def test_a_run_is_known_by_its_thread_and_so_are_its_subagents(bridge, use, key):
    task = bridge.submit("@@hold never")
    named = {key: until(lambda: bridge.get(f"/tasks/{task['id']}")["session_id"])}
    turn = {"thread_id": "its own", "thread_source": "subagent"}
    meta = {"x-codex-turn-metadata": turn | named} if "_" in key else {"x-codex-turn-metadata": turn} | named
    with pytest.raises(BridgeError, match="came through the bridge"):
        use("peers", meta=meta)
    assert "1 running" in use("peers", meta={"x-codex-turn-metadata": turn}).text


def test_cancelling_the_call_ends_only_the_wait(machine, bridge, serve, use):
    server = serve("--client", "hermes")
    request = server.start_tool("ask_codex", {"text": "@@show make => ok\n@@hold a\n@@say kept"}, {"progressToken": 0})
    until(lambda: any(each["params"]["message"] == "command: make" for each in server.received), "progress")
    server.cancel(request)
    assert server.close() == 0
    machine.open_gate("a")

    bridge.finished(bridge.listed()[0])
    assert use("get_messages").notes.startswith("kept")


def test_cancel_codex_stops_a_task_and_never_hides_an_answer(machine, bridge, use):
    running = use("ask_codex", text="@@hold never", wait_ms=0)
    machine.await_start("never")
    canceled = use("cancel_codex", task_id=id_in(running))
    late = use("cancel_codex", task_id=id_in(use("ask_codex", text="@@say done")))

    assert canceled.text.startswith("[canceled]") and not canceled.failed
    assert late.text.startswith("Not canceled") and late.notes.startswith("done")


def test_a_task_is_not_lost_when_the_bridge_goes_or_the_inbox_cannot_be_written(machine, bridge, use, monkeypatch):
    (machine.state.root / "inbox").touch()
    pending = use("ask_codex", text="@@hold never", wait_ms=0)
    assert "keep its task_id" in pending.notes
    follow = BridgeClient.follow
    monkeypatch.setattr(BridgeClient, "follow", lambda *arguments: bridge.stop() or follow(*arguments))
    with pytest.raises(BridgeError, match=f"unharmed.*{id_in(pending)}"):
        use("wait_for_codex", task_id=id_in(pending), timeout_ms=0)


def test_first_calls_start_one_bridge_that_outlives_the_server_and_has_no_markers(machine, serve):
    with startable_bridge(machine):
        server = serve(HERMES_CODEX_RUN="outer", CLAUDECODE="1", KEPT="yes")
        requests = [server.start_tool("ask_codex", {"text": "@@say up"}), server.start_tool("peers", {})]
        answer, peers = map(server.result_of, requests)
        server.close()

        assert answer.text == "up" and f"Codex (the default): at {machine.codex}" in peers.text
        assert machine.state.running_bridge()
        inherited = machine.starts()[0]["env"]
        assert (inherited["KEPT"], "CLAUDECODE" in inherited) == ("yes", False)


def test_with_no_saved_launch_the_bridge_starts_in_our_folder(machine, monkeypatch):
    started = []
    monkeypatch.setattr(background, "start_bridge", lambda _, *arguments, **__: started.append(arguments))
    on_demand.ensure_bridge(machine.state, {"HERMES_CODEX_RUN": "1", "HERMES_CODEX_ORIGIN": "user", "PATH": "kept"})
    assert started == [(background.Launch((), os.getcwd()), {"PATH": "kept"})]


@pytest.mark.parametrize("tool", TOOLS)
def test_neither_a_run_nor_anyone_after_stop_starts_a_bridge(machine, use, tool):
    arguments = {"text": "hi"} if tool == "ask_codex" else {"task_id": "1234"} if tool.endswith("codex") else {}
    arguments |= {"text": "hi"} if tool == "steer_codex" else {}
    with startable_bridge(machine):
        for sign in ("hermes-codex-bridge", "hermes-codex-bridge-callback"):
            labelled = {"x-codex-turn-metadata": {"thread_source": sign}}
            for caller in ({"env": {"HERMES_CODEX_ORIGIN": sign}}, {"meta": labelled}):
                with pytest.raises(BridgeError, match="came through the bridge"):
                    use(tool, **caller, **arguments)
        machine.state.stopped_file.touch()
        with pytest.raises(BridgeError, match="hermes-codex-bridge start"):
            use(tool, **arguments)
        assert not machine.state.log_file.exists()


def test_a_verb_on_the_changes_acts_on_the_context_that_it_names(machine, bridge, use):
    use("ask_codex", text="@@write a.txt x", context_id="job")

    assert "- deleted a.txt" in use("ask_codex", text="/undo", context_id="job").text
    assert list(machine.workspace.iterdir()) == [] and len(machine.starts()) == 1


def test_a_client_is_shown_a_request_can_deny_it_and_can_steer(machine, use):
    machine.bridge("--approvals", "ask")

    asked = use("ask_codex", text="@@escalate make\n@@hold never", context_id="job")
    assert "| make" in use("get_messages").notes and f"Asking, task {id_in(asked)}" in use("peers").text
    denied = use("ask_codex", text="/deny", context_id="job", wait_ms=0)
    steered = use("steer_codex", task_id=id_in(asked), text="@@say corrected")

    assert "[input_required]" in asked.text and "| make" in asked.text and "Only a person can approve" in asked.text
    assert "[running]" in denied.text and "has seen your correction" in steered.text
    assert use("wait_for_codex", task_id=id_in(asked)).text == "corrected" and not machine.escalated()
