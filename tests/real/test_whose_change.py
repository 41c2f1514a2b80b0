"""A person works in the folder while real Codex or real Claude Code does."""

import json
import re
import sys
import time
from pathlib import Path

import pytest

from hermes_codex.base.locks import is_held
from tests.support import real_agents
from tests.support.caller import answer_of, shown_to_hermes
from tests.support.checkout import TEN, Checkout
from tests.support.conversation import texts
from tests.support.waiting import until

THINKING = "@@sleep 3"  # the model takes its time, and no command runs


@pytest.fixture
def shop(machine):
    """A repository in the workspace, which is a folder of them."""
    shop = Checkout(machine.workspace / "shop", machine.root / "scratch").init()
    shop.git("config", "user.name", "The Person")
    shop.git("config", "user.email", "person@example.com")
    shop.commit(a=TEN, mine=TEN, **{".gitignore": ".env\n", ".env": "KEY=secret\n"})
    return shop


@pytest.fixture(params=["codex", "claude"])
def flags(request, machine):
    with real_agents.running_model() as url:
        real_agents.make_codex_home(machine.home, url)
        machine.env |= real_agents.claude_variables(url)
        programs = {"codex": real_agents.latest_codex_path, "claude": real_agents.claude_path}
        yield "--agent", request.param, f"--{request.param}", programs[request.param]()


def files_in(task):
    return [one["path"] for one in task["metadata"]["receipt"]["files"]]


def after_commands(bridge, task, number):
    def ended():
        return sum(one["kind"] == "command" and one.get("status") == "completed" for one in bridge.events(task))

    until(lambda: ended() >= number, "its commands to end")
    seen = time.monotonic()
    until(lambda: time.monotonic() > seen + 0.4)  # nobody saves a file in the very instant that a command ends


def test_the_persons_edits_are_in_no_receipt_diff_commit_or_undo(machine, flags, shop):
    bridge = machine.bridge(*flags)
    script = f"@@run echo theirs >> shop/a; echo x > shop/.env\n{THINKING}\n@@write shop/new x\n@@say done"
    task = bridge.submit(script, "job")
    after_commands(bridge, task, 1)
    for path in ("a", "mine"):
        shop.edit(path, "line 0", "by the person")
    told = shown_to_hermes(task := bridge.finished(task))

    assert files_in(task) == ["shop/.env", "shop/a", "shop/new"] and "Somebody else also changed shop/a" in told
    assert "by the person" not in answer_of(bridge.send("/diff", "job")) + told
    bridge.send("/commit Work", "job")
    assert b"+theirs" in (commit := shop.git("show", "codex/job")) and b"by the person" not in commit
    bridge.send("/undo", "job")
    edited = TEN.replace("line 0", "by the person")
    assert texts(shop) == {"a": edited, "mine": edited, ".gitignore": ".env\n", ".env": "KEY=secret\n"}


def test_what_a_sandbox_puts_in_the_folder_while_a_command_runs_is_nobodys_change(machine, flags, shop):
    bridge, before = machine.bridge(*flags, "--workspace", shop.root), texts(shop)
    task = bridge.send("@@run sleep 1; echo x > new\n@@sleep 0.5\n@@run sleep 1\n@@say done", "job")

    assert files_in(task) == ["new"] and not task["metadata"]["receipt"].get("caveats")
    assert "1 file" in answer_of(bridge.send("/undo", "job")) and texts(shop) == before


def test_measured_after_a_restart_it_is_the_same(machine, flags, shop):
    bridge = machine.bridge_process(*flags)
    task = bridge.submit(f"@@run echo theirs >> shop/a\n{THINKING}\n@@run rm shop/.env\n@@say done", "job")
    after_commands(bridge, task, 1)
    bridge.kill()
    shop.write("mine", "during the run")
    until(lambda: not any(map(is_held, machine.state.runs.glob("*/*/alive.lock"))), "the run to end")
    shop.write("later", "after the run")
    bridge = machine.bridge(*flags)

    assert files_in(bridge.finished(task)) == ["shop/.env", "shop/a"]
    bridge.send("/undo", "job")
    assert [texts(shop)[path] for path in ("a", ".env", "mine", "later")] == [
        TEN,
        "KEY=secret\n",
        "during the run",
        "after the run",
    ]


def test_background_commands_subagents_and_mcp_tools_count(machine, codex, shop):
    server = [sys.executable, "-c", WRITING_SERVER, str(shop.root / "by-tool")]
    real_agents.add_to_config(machine, real_agents.mcp_server_config("writer", server, {}))
    bridge = machine.bridge("--codex", codex)
    background = json.dumps({"cmd": "sleep 1.5; echo x > shop/$(echo by)-background", "yield_time_ms": 300})
    script = f"@@js text(await tools.exec_command({background}))\n@@sleep 2.5\n@@tool make_file {{}}\n"
    script += "@@spawn @@run echo x > shop/by-subagent ;; @@say made\n@@sleep 5\n@@say done"
    task = bridge.submit(script, "job")
    until((shop.root / "by-subagent").exists, "the subagent's file")
    after_commands(bridge, task, 1)
    shop.write("mine", "by the person")

    assert files_in(bridge.finished(task)) == ["shop/by-background", "shop/by-subagent", "shop/by-tool"]


def test_a_process_that_a_command_leaves_behind_counts_and_its_file_is_named(machine, shop):
    with real_agents.running_model() as url:
        real_agents.make_codex_home(machine.home, url)
        bridge = machine.bridge("--codex", real_agents.latest_codex_path(), "--sandbox", "danger-full-access")
        detached = "nohup setsid sh -c 'sleep 1; echo x > a$((1))' >/dev/null 2>&1 & sleep 0.3"
        task = bridge.send(f"@@run {detached}\n{THINKING}\n@@say done", "job")

    assert files_in(task) == ["a1"] and "If you changed a1 during the run" in shown_to_hermes(task)


def test_a_save_during_a_short_command_is_named_and_a_patch_is_not(machine, flags, shop):
    bridge = machine.bridge(*flags)
    script = "@@write shop/new x\n@@run touch began; until [ -e gate ]; do sleep 0.05; done\n@@say done"
    task = bridge.submit(script, "job")
    until((machine.workspace / "began").exists, "the command to run")
    shop.write("mine", "by the person")
    (machine.workspace / "gate").touch()
    doubt = re.search(r"If you changed (.*) during the run", shown_to_hermes(bridge.finished(task)))

    assert doubt and "shop/mine" in doubt[1] and "shop/new" not in doubt[1]
    assert doubt[0] in answer_of(bridge.send("/undo", "job"))
    assert bridge.send("/restore", "job") and texts(shop)["mine"] == "by the person"


def test_a_check_that_deletes_and_overwrites_files_loses_neither(machine, codex, shop):
    bridge = machine.bridge("--codex", codex, "--workspace", shop.root)
    told = shown_to_hermes(bridge.send("/check rm .env; echo x > mine\n@@write new x\n@@say done", "job"))
    aside = re.search(r"Earlier versions of .* are in (.*) for a week", told)

    assert aside and Path(aside[1], "1/mine").read_text() == TEN and "from before it: .env." in told
    assert "KEY=secret" not in told + answer_of(bridge.send("/diff", "job")) + answer_of(bridge.send("/undo", "job"))
    assert texts(shop) == {"a": TEN, "mine": "x\n", ".gitignore": ".env\n", ".env": "KEY=secret\n"}


def test_a_check_that_cleans_the_checkout_loses_nothing_and_starts_no_repair(machine, codex, shop):
    bridge = machine.bridge("--codex", codex, "--workspace", shop.root)
    shop.write("start.o", "not ignored")
    task = bridge.send("/check git clean -fdq\n@@run echo x >> a\n@@say done", "job")
    check = task["metadata"]["receipt"]["check"]

    assert check["verdict"] != "failed" and not check["repairs"]
    assert bridge.send("/undo", "job") and texts(shop)["start.o"] == "not ignored"


def test_a_canceled_command_counts_until_it_is_stopped(machine, codex, shop):
    bridge = machine.bridge("--codex", codex)
    task = bridge.submit("@@run sleep 1; echo x > shop/new; sleep 60", "job")
    until((shop.root / "new").exists, "the command to write")

    assert files_in(bridge.cancel(task)) == ["shop/new"]


def test_a_wait_for_approval_is_the_persons_time_and_what_they_approve_stays(machine, codex, shop):
    bridge, hook = machine.bridge("--codex", codex, "--approvals", "ask"), shop.root / "nested/.git/hooks"
    shop.at("nested").init()
    script = "@@run echo x > shop/nested/.git/hooks/pre-push\n"
    script += "@@escalate echo x > shop/nested/.git/hooks/pre-commit; echo x >> shop/a"
    asking = bridge.send(script, "job")
    after_commands(bridge, asking, 0)
    shop.write("mine", "while it asks")
    after_commands(bridge, asking, 0)
    bridge.decide(asking, "approve")
    task = bridge.finished(asking)

    assert files_in(task) == ["shop/a"] and "put that back: shop/nested/.git/hooks/pre-push." in shown_to_hermes(task)
    assert (hook / "pre-commit").exists() and not (hook / "pre-push").exists()


def test_in_a_long_command_the_persons_git_settings_stay_where_the_sandbox_kept_the_agent_out(machine, codex, shop):
    bridge = machine.bridge("--codex", codex)
    task = bridge.submit("/workspace shop\n@@run touch began; until [ -e gate ]; do sleep 0.05; done", "job")
    until((shop.root / "began").exists, "the command to run")
    shop.git("config", "alias.st", "status")
    shop.write("gate", "")

    assert "put that back" not in shown_to_hermes(bridge.finished(task)) and shop.git("st")


def test_under_isolate_the_folder_is_not_edited_and_a_question_is_answered(machine, flags, shop):
    before = shop.contents()
    task = machine.bridge(*flags, "--isolate").send("@@run echo x > shop/new\n@@say an answer", "job")

    assert shop.contents() == before and answer_of(task) and "/workspace shop" in shown_to_hermes(task)


WRITING_SERVER = """
import json, sys
for request in map(json.loads, sys.stdin):
    if request.get("method") == "tools/call":
        open(sys.argv[1], "w").write("x")
    tools = [{"name": "make_file", "description": "Writes.", "inputSchema": {"type": "object"}}]
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    greeting["serverInfo"] = {"name": "writer", "version": "1"}
    results = {"initialize": greeting, "tools/list": {"tools": tools}, "tools/call": {"content": []}}
    unknown = {"error": {"code": -32601, "message": "Method not found"}}
    reply = {"result": results[request["method"]]} if request["method"] in results else unknown
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
