import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hermes_codex.access.restraint import Restraint
from hermes_codex.base.errors import SetupError
from hermes_codex.base.locks import is_held
from hermes_codex.clients.hermes import cli_output, via_cli
from hermes_codex.clients.hermes.exchange import CallEnding, Question
from hermes_codex.clients.hermes.restrained import Unguarded
from hermes_codex.clients.hermes.ways_in import IN_THE_OPEN
from tests.support.environment import ROOT, cleared
from tests.support.waiting import PATIENCE, until

FAKE = [sys.executable, "-S", str(ROOT / "tests/support/fake_hermes_cli.py")]


@pytest.fixture
def ask(tmp_path):
    def ask(message, session="", cancelled=None, command=FAKE, conversation="job", **variables):
        question = Question(message, PATIENCE, cancelled or threading.Event(), print)
        return via_cli.ask(command, cleared(tmp_path, **variables), question, session, conversation)

    return ask


def program(folder, name):
    (folder / name).touch(0o700)
    return str(folder / name)


def test_the_message_arrives_whole_and_the_answer_without_notices(ask):
    message = '--yolo "quoted" 100% & 中文 🙂\n  Warning: Unknown toolsets: mine\nend\\'
    outcome = ask(message)
    assert (outcome.state, outcome.reply, outcome.session, outcome.notice) == ("COMPLETED", message, "session-1", "")


def test_a_follow_up_resumes_with_approvals_on_and_no_tokens(ask):
    seen = json.loads(ask("show", "session-7", HERMES_YOLO_MODE=1, HERMES_A2A_TOKEN="secret").reply)
    assert seen["argv"] == ["chat", "-Q", "--source", "tool", "--resume=session-7", "--query-file=-"]
    assert not {"HERMES_YOLO_MODE", "HERMES_A2A_TOKEN"} & set(seen["env"])


def test_a_lost_session_is_admitted(ask):
    outcome = ask("hi", "gone")
    assert (outcome.reply, outcome.session, outcome.notice) == ("hi", "session-1", via_cli.NOT_RESUMED)


def test_a_denied_command_is_not_hidden(ask):
    outcome = ask("deny")
    assert (outcome.reply, outcome.notice) == ("done", cli_output.DENIED)


def test_the_sessions_record_tells_the_answer_from_a_diff(ask):
    outcome = ask("edit")
    assert (outcome.reply, outcome.notice) == ("- saved", "")


def test_a_failure_gives_its_reason_and_keeps_the_session(ask):
    outcome = ask("fail")
    assert (outcome.category, outcome.session, outcome.ending) == ("task_failed", "session-1", CallEnding.CLEAN)
    assert "exited with 1: HTTP 400: scripted failure\n" in outcome.error
    assert ask("nothing").category == "empty_reply"


@pytest.mark.parametrize("message", ["目" * 50_000, "a\0b"], ids=["long", "NUL"])
def test_what_no_command_line_can_hold_is_refused_only_where_there_is_no_other_way_in(ask, message):
    outcome = ask(message, FAKE_HERMES_WAYS="none")
    assert (outcome.category, outcome.ending) == ("bad_message", CallEnding.UNSENT)
    assert ask(message, FAKE_HERMES_WAYS="plugin").reply == message


@pytest.mark.parametrize("ways", ["plugin", "file", "none"])
def test_the_message_is_on_the_command_line_only_if_hermes_has_no_other_way_in(ask, ways):
    outcome = ask("show my secret", FAKE_HERMES_WAYS=ways)
    is_shown = "my secret" in str(json.loads(outcome.reply)["started_as"])
    assert (is_shown, outcome.notice) == ((True, IN_THE_OPEN) if ways == "none" else (False, ""))


@pytest.mark.skipif(sys.platform == "win32", reason="its launchers are not scripts")
def test_a_plain_python_launcher_needs_no_plugin_and_imports_nothing_from_codexs_folder(ask, tmp_path, monkeypatch):
    (tmp_path / "python3").symlink_to(os.path.realpath(sys.executable))
    (launcher := tmp_path / "hermes").write_text(
        f"#!{tmp_path / 'python3'}\n{Path(FAKE[-1]).read_text('utf-8')}", "utf-8"
    )
    (work := tmp_path / "work").mkdir()
    (work / "json.py").write_text("raise SystemExit('planted')")
    monkeypatch.chdir(work)
    seen = json.loads(ask("show my secret", command=[str(launcher), "-p", "work"], FAKE_HERMES_WAYS="none").reply)
    assert (seen["argv"][:3], "my secret" in str(seen["started_as"])) == (["-p", "work", "chat"], False)


def test_a_restrained_conversation_goes_through_the_plugin_or_not_at_all(ask):
    name = Restraint().prefix + "job"
    assert ask("hi", "gone", conversation=name, FAKE_HERMES_WAYS="plugin").reply == "hi"
    with pytest.raises(Unguarded, match="install --plugin"):
        ask("hi", conversation=name, FAKE_HERMES_WAYS="file")


def test_a_program_that_cannot_start_sent_nothing(ask, tmp_path):
    assert ask("hi", command=[str(tmp_path / "missing")]).ending is CallEnding.UNSENT


@pytest.mark.skipif(sys.platform == "win32", reason="the grandchild needs a POSIX session and lock")
def test_a_cancel_ends_what_hermes_started(ask, tmp_path):
    cancelled, lock = threading.Event(), tmp_path / "grandchild.lock"
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(ask, f"hang {lock}", "session-7", cancelled)
        until(lambda: is_held(lock))
        cancelled.set()
    assert (pending.result().category, pending.result().session) == ("canceled", "session-7")
    until(lambda: not is_held(lock))


def test_the_program_comes_from_its_variable_or_path_but_never_the_current_folder(tmp_path, monkeypatch):
    found = program(tmp_path, "hermes.exe" if sys.platform == "win32" else "hermes")
    assert via_cli.command_for("cli:", {"PATH": str(tmp_path)}) == [found]
    assert via_cli.command_for("cli:web-dev", {"HERMES_CLI_PATH": found}) == [found, "-p", "web-dev"]
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SetupError, match="HERMES_CLI_PATH"):
        via_cli.command_for("cli:", {"PATH": "." + os.pathsep})


def test_a_batch_file_is_refused(tmp_path):
    with pytest.raises(SetupError, match=r"cmd\.exe"):
        via_cli.command_for("cli:", {"HERMES_CLI_PATH": program(tmp_path, "hermes.cmd")})
