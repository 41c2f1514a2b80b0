"""What a read-only Codex, or a run of the bridge, can get Hermes to do. The plugin and the MCP server are real."""

import contextlib
import io
import json
import os
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from hermes_codex.access.restraint import CHAT_BEGINS, CHECK_PREFIX, RUN_FILE, Restraint, Restraints, restraint_of
from hermes_codex.base.files import read_json
from hermes_codex.clients.hermes import turns
from hermes_codex.clients.hermes.a2a import A2aClient
from hermes_codex.mcp.call_hermes import CallHermes
from hermes_codex.plugin.host import CONVERSATION_VARIABLE
from hermes_codex.store.work_area import WorkArea
from tests.support.fake_gateway import FakeGateway, a2a_chat
from tests.support.fake_hermes_host import TOPIC
from tests.support.hermes_tool import ask, category
from tests.support.waiting import PATIENCE, leeway, until

READ_ONLY, WRITING = ({"x-codex-turn-metadata": {"sandbox_mode": mode}} for mode in ("read-only", "workspace-write"))
HIDDEN = "is hidden from this caller"


def use(tool, **arguments):
    return f"@@use {tool} {json.dumps(arguments, default=str)}"


@pytest.fixture
def hermes(machine, start_hermes, monkeypatch):
    for name in ("HOME", "USERPROFILE", "CODEX_HOME"):  # the plugin runs in this process
        monkeypatch.setenv(name, machine.env[name])
    machine.state.create()
    (machine.home / ".ssh").mkdir()
    for path in (machine.home / ".ssh" / "id", machine.state.root / "note", machine.workspace / "plain.txt"):
        path.write_text(f"the text of {path.name}")
    return start_hermes()


@pytest.fixture
def gateway(hermes, monkeypatch):
    monkeypatch.setattr(turns, "PAUSE", 0)
    with FakeGateway(turn_cap=99) as gateway:
        gateway.plugin, gateway.settle = hermes, 0
        yield gateway


@pytest.fixture
def make_tool(machine, gateway):
    env = machine.env | {"HERMES_A2A_URL": gateway.url, "HERMES_STATE_FILE": str(machine.root / "inflight.json")}
    with contextlib.ExitStack() as stack:
        yield lambda **more: stack.enter_context(contextlib.closing(CallHermes(env | more)))


@pytest.fixture
def under(machine, hermes):
    """Gives a function that uses a tool in a conversation with this restraint."""

    def under(restraint):
        Restraints(machine.state).put(name := restraint.prefix + "job", restraint)
        return lambda tool, **given: hermes.call(a2a_chat(name), tool, **json.loads(json.dumps(given, default=str)))

    return under


def test_a_read_only_codex_can_have_hermes_read_but_not_write(machine, gateway, make_tool):
    tool, target = make_tool(), machine.workspace / "new.txt"
    write = use("write_file", path=target, content="x")
    refused = ask(tool, write, meta=READ_ONLY)
    assert ("write_file is refused" in refused.text, "only use tools that read" in refused.notes) == (True, True)
    assert ask(tool, use("read_file", path="plain.txt"), meta=READ_ONLY).text == "the text of plain.txt"
    assert (target.exists(), len(gateway.ran)) == (False, 2)  # the checks started no turn
    assert len(list(machine.state.root.glob("restraints/*"))) == 1

    assert (ask(tool, write, meta=WRITING).notes, target.exists()) == ("", True)
    assert [task.context for task in gateway.tasks] == ["hcb+read+job", "hcb+read+job", "job"]


@pytest.mark.parametrize("turn", [{}, {"sandbox_mode": "something-new"}, "not an object"])
def test_a_codex_whose_mode_is_unknown_counts_as_read_only(machine, turn):
    assert restraint_of({"x-codex-turn-metadata": turn}, {}, machine.state) == Restraint()
    assert restraint_of({}, {}, machine.state) is None


def test_only_the_listed_tools_work_and_a_persons_chat_has_them_all(hermes, under):
    tool = under(Restraint())
    for name in ("terminal", "memory", "delegate_task", "a2a_call", "skill_view", "tool_call", "mcp__x__y", "new"):
        assert f"{name} is refused" in tool(name)
    assert tool("web_search", query="x").startswith("used")
    assert hermes.call(TOPIC, "terminal").startswith("used")
    assert hermes.call(a2a_chat("job"), "read_file", path=str(hermes.machine.home / ".ssh/id")) == "the text of id"


@pytest.mark.parametrize("is_read_only", [True, False])
def test_hidden_files_stay_hidden_however_they_are_named(machine, under, is_read_only):
    tool, key = under(Restraint(is_read_only)), machine.home / ".ssh" / "id"
    (copy := WorkArea(machine.state).folder_of("guest") / "a.txt").touch()
    (machine.home / ".hermes" / "state.db").touch()
    names = ["~/.ssh/id", "../home/.ssh/id", key, key.as_uri(), machine.state.root / "note", copy, "~/.SSH/id"]
    if os.name != "nt":
        (machine.workspace / "link").symlink_to(key.parent)
        os.link(machine.home / ".hermes" / "state.db", machine.workspace / "twin")
        names += ["link/id", "twin", "/proc/self/environ"]
    for name in names:
        assert HIDDEN in tool("read_file", path=name), name
    assert HIDDEN in tool("vision_analyze", image_url=key.as_uri())
    assert "hidden from this caller" in tool("session_search", query="x")

    assert HIDDEN in tool("search_files", pattern="text", path=machine.home)
    assert "Give one exact path" in tool("search_files", pattern="text", path=f"{machine.workspace},~")
    assert "cannot begin" in tool("search_files", pattern="--pre=sh")
    assert json.dumps(str(machine.workspace)) in tool("search_files", pattern="text")  # the very path that was checked


def test_a_run_can_write_but_not_reach_hidden_files_with_any_file_tool(machine, under):
    tool, note = under(Restraint(is_read_only=False)), machine.state.root / "note"
    assert HIDDEN in tool("write_file", path=note, content="x")
    assert HIDDEN in tool("patch", mode="patch", patch=f"*** Begin Patch\n*** Move File: {note} -> mine\n")
    assert HIDDEN in tool("browser_navigate", url=note.as_uri())
    assert HIDDEN in tool("mcp__files__read_many", paths=["plain.txt", note])
    assert "would not hold" in tool("cronjob", action="create")
    tool("write_file", path="mine", content=str(note))
    assert (machine.workspace / "mine").read_text() == str(note)


def test_any_fault_blocks_the_tool(machine, hermes, under, monkeypatch):
    tool = under(Restraint())
    assert "could not be checked" in tool("read_file", path=["plain.txt"])
    monkeypatch.delitem(sys.modules, "tools.file_tools")
    assert "could not be checked" in tool("read_file", path="plain.txt")
    for damage in (lambda path: path.write_text("{"), lambda path: path.unlink()):
        damage(next(machine.state.root.glob("restraints/*")))
        assert "could not be checked" in tool("web_search", query="x")


def test_a_file_that_the_bridges_flags_name_is_hidden_too(machine, under):
    machine.bridge("--token-file", machine.root / "my.token")
    assert HIDDEN in under(Restraint())("read_file", path=machine.root / "my.token")


def test_hermes_is_given_no_reference_that_it_would_attach_by_itself(gateway, make_tool):
    ask(make_tool(), "~/a.png @file:~/.netrc (@folder:.) @diff ada@example.com", meta=READ_ONLY)
    opening, _, rest = gateway.ran[0].partition("\n")
    assert ("read-only" in opening, rest) == (True, "~/a.png @ file:~/.netrc (@ folder:.) @ diff ada@example.com")


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ("no plugin", "restart the gateway"),
        ("another state directory", "restart the gateway"),
        ("another machine", "not at a loopback address"),
        ("another runtime", "codex_app_server"),
        ("tools pass it by", "does not pass its tools"),
        ("unknown version", "does not know this version"),
    ],
)
def test_where_it_would_not_hold_the_call_is_refused(machine, hermes, gateway, make_tool, monkeypatch, fault, why):
    variables = {
        "another state directory": {"HERMES_CODEX_STATE_DIR": str(machine.root / "other")},
        "another machine": {"HERMES_A2A_URL": "http://127.0.0.1.invalid:9900"},
    }.get(fault, {})
    gateway.plugin = None if fault == "no plugin" else hermes
    hermes.model = {"openai_runtime": "codex_app_server"} if fault == "another runtime" else {}
    if fault == "tools pass it by":
        hermes._middlewares.clear()
    if fault == "unknown version":
        monkeypatch.delitem(sys.modules, "hermes_cli.middleware")
    result = ask(make_tool(**variables), "my task", meta=READ_ONLY)

    assert (category(result), why in result.text, "-s workspace-write" in result.text) == ("unguarded", True, True)
    assert ("my task" in str(gateway.ran), "fresh conversation" in result.text) == (False, False)


def test_the_operator_can_lift_it_for_a_profile(gateway, make_tool):
    gateway.plugin = None
    assert category(ask(make_tool(HERMES_UNGUARDED_PROFILES="web-dev"), "@@say hi", meta=READ_ONLY)) == "unguarded"
    assert ask(make_tool(HERMES_UNGUARDED_PROFILES="web-dev, default"), "@@say hi", meta=READ_ONLY).text == "hi"


def test_a_check_that_cannot_be_made_says_why_and_one_that_nobody_made_leaves_nothing(machine, gateway, make_tool):
    A2aClient(gateway.url, "", PATIENCE).send("hi", f"{CHECK_PREFIX}mine", PATIENCE, threading.Event())
    assert list(machine.state.root.glob("restraints/*")) == []
    gateway.token = "another"
    assert category(ask(make_tool(), "hi", meta=READ_ONLY)) == "unauthorized"
    machine.state.root.joinpath("restraints").rename(machine.root / "moved")
    machine.state.root.joinpath("restraints").write_text("in the way")
    assert category(ask(make_tool(), "hi", meta=READ_ONLY)) == "configuration"


def test_it_holds_past_a_time_out_and_in_the_fresh_conversation_after_it(machine, gateway, make_tool):
    hasty, tool = make_tool(HERMES_TASK_TIMEOUT=str(leeway(0.2))), make_tool()
    write = use("write_file", path=machine.workspace / "new.txt", content="x")
    assert category(ask(hasty, f"@@hold\n{write}", meta=READ_ONLY)) == "timeout"
    until(lambda: gateway.ran)
    moved = ask(tool, write, meta=READ_ONLY)
    assert ("is refused" in moved.text, "fresh conversation" in moved.notes) == (True, True)
    gateway.release()
    assert "is refused" in ask(tool, "/wait", meta=WRITING).text
    assert not (machine.workspace / "new.txt").exists()


def test_a_read_only_caller_collects_only_late_answers_that_it_could_have_had(gateway, make_tool):
    hasty, tool = make_tool(HERMES_TASK_TIMEOUT=str(leeway(0.2))), make_tool()
    assert category(ask(hasty, "A secret job\n@@hold\n@@say theirs", meta=WRITING)) == "timeout"
    for word in ("/wait", "/cancel"):
        result = ask(tool, word, meta=READ_ONLY)
        assert (category(result), "secret job" in result.text) == ("nothing_pending", False)
    assert category(ask(hasty, "@@hold\n@@say mine", meta=READ_ONLY)) == "timeout"
    gateway.release()
    assert ask(tool, "/wait", meta=READ_ONLY).text == "mine"
    assert ask(tool, "@@recall", meta=READ_ONLY).text == "recall: mine"
    assert ask(tool, "/wait", meta=WRITING).text == "theirs"


def test_a_run_gets_what_its_sandbox_has_whether_it_is_known_by_its_thread_or_its_mark(machine, gateway, make_tool):
    (machine.home / ".aws").mkdir()
    (machine.home / ".aws" / "config").write_text("given back")
    bridge = machine.bridge("--allow-callback", "--reveal", "aws", "--max-concurrent", 2)
    bridge.submit("writer\n@@hold gate", "one")
    bridge.submit("/sandbox read-only\nreader\n@@hold gate", "two")
    writer, reader = machine.await_start("writer"), machine.await_start("reader")
    meta, tool = WRITING | {"threadId": writer["thread"]}, make_tool()
    until(lambda: restraint_of(meta, {}, machine.state))
    own = restraint_of(meta, {}, machine.state).own_folders[0]
    write = use("write_file", path=os.path.join(own, "a.txt"), content="its own")

    assert ask(tool, write, meta=meta).text.startswith("used")
    assert ask(tool, use("read_file", path="~/.aws/config"), meta=meta).text == "given back"
    assert HIDDEN in ask(tool, use("read_file", path=machine.state.token_file), meta=meta).text
    assert "is refused" in ask(tool, write, meta=meta | READ_ONLY).text  # Codex's own settings made it so

    def like_claude(start):  # which sends no mode, and passes its variables on
        return make_tool(**{name: value for name, value in start["env"].items() if name.startswith("HERMES_CODEX_")})

    assert ask(like_claude(writer), write).text.startswith("used")
    assert "is refused" in ask(like_claude(reader), write).text
    assert HIDDEN in ask(like_claude(reader), use("read_file", path=os.path.join(own, "a.txt"))).text
    for path in machine.state.runs.glob(f"*/*/{RUN_FILE}"):
        assert read_json(path)["revealed"]
        path.unlink()
    assert "is refused" in ask(like_claude(writer), write).text


def test_the_plugins_command_holds_its_whole_process_or_begins_nothing(machine, hermes, monkeypatch, capsys):
    def chat(conversation):
        request = json.dumps({"arguments": ["chat", "--query=hi"], "conversation": conversation})
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(request.encode())))
        hermes.cli_command(SimpleNamespace(takes_chat=True))

    monkeypatch.setattr(sys, "argv", ["hermes"])
    monkeypatch.setenv(CONVERSATION_VARIABLE, "1 hcb+read+inherited")
    chat("")
    assert hermes.call("", "terminal").startswith("used")
    with pytest.raises(SystemExit, match="would not hold"):
        chat("hcb+read+unrecorded")
    assert (capsys.readouterr().err.count(CHAT_BEGINS), len(hermes.commands_run)) == (1, 1)

    Restraints(machine.state).put("hcb+read+job", Restraint())
    chat("hcb+read+job")
    assert (hermes.commands_run[1], "is refused" in hermes.call("", "terminal")) == (["chat", "--query=hi"], True)


def test_old_records_are_removed(machine, make_tool):
    ask(tool := make_tool(), "hi", "old", meta=READ_ONLY)
    os.utime(old := next(machine.state.root.glob("restraints/*")), (0, time.time() - 8 * 86_400))
    ask(tool, "hi", "new", meta=READ_ONLY)
    tool.tidy_up()
    assert (old.exists(), len(list(machine.state.root.glob("restraints/*")))) == (False, 1)
