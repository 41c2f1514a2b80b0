"""The plugin in the gateway of the makers' Hermes, with real Codex, a scripted model and a stand-in for Telegram."""

import contextlib
import json
import re
import subprocess
from pathlib import Path

import pytest

from hermes_codex.base.files import read_lines
from hermes_codex.cli.doctor import plan_for
from hermes_codex.setup.agents import hermes_config
from hermes_codex.setup.agents.hermes import Hermes
from hermes_codex.setup.changes import SetupChanges
from tests.support import mock_chat, real_agents
from tests.support.waiting import until

TOPIC = 42


@pytest.fixture
def chat(machine):
    """The chat of a Hermes that has been set up as `install` does it."""
    with real_agents.running_model(machine.root / "model.jsonl") as url, mock_chat.MockChat() as chat:
        real_agents.make_codex_home(machine.home, url)
        home = real_agents.make_hermes_home(machine.home, url, platforms=chat.platforms)
        (home / ".env").write_text(mock_chat.VARIABLES)
        hermes = Hermes(Path(real_agents.hermes_path()), "", real_agents.agent_environment(machine.home))
        changes = SetupChanges(machine.state, print, dry_run=False)
        hermes_config.connect(changes, hermes, plan_for(machine.state, None), "", "", 0)
        yield chat


@contextlib.contextmanager
def gateway(machine, chat):
    """Hermes's gateway, which is killed at the end."""
    chat.polled.clear()
    command, env = [real_agents.hermes_path(), "gateway", "run"], real_agents.agent_environment(machine.home)
    with subprocess.Popen(command, env=env, cwd=machine.workspace, stdin=subprocess.DEVNULL) as process:
        try:
            assert chat.polled.wait(real_agents.AGENT_PATIENCE)
            yield
        finally:
            process.kill()


def asking(job, context):
    arguments = {"messages": [{"context_id": context, "message": job}]}
    given = json.dumps(arguments).replace("@", r"\u0040")  # or Hermes expands an `@file:` right here
    return f"Ask Codex.\n@@tool codex_send {given}\n@@say Under way."


def has_recovered(chat):
    """Hermes resumes the turn, or sends its reply again if it was killed before it had noted the delivery."""
    return (TOPIC, "ok") in chat.sent or sum("Under way." in text for _, text in chat.sent) > 1


def approve_from_the_chat(machine, chat):
    """Part of the test below, since setting up a gateway takes long."""
    outside, before = machine.root / "outside.txt", len(chat.sent)
    chat.say(TOPIC, asking(f"@@escalate touch '{outside}'\n@@say It is touched.", "touch"), "Under way.")
    shown = chat.wait_for(TOPIC, "To approve it once", before)
    assert str(outside) in shown and not outside.exists()
    command = re.search(r"/codexok \d+", shown)[0]
    chat.say(TOPIC + 1, command, "not a code from this chat")
    told = len(chat.sent)
    chat.say(TOPIC, command, "Approved by Ada, in telegram")
    assert chat.wait_for(TOPIC, "\nIt is touched.\n", told) and outside.exists()
    assert command not in (machine.root / "model.jsonl").read_text(encoding="utf-8")


def test_the_topic_that_asked_is_told_once_across_kills_and_its_person_can_approve(machine, chat):
    (machine.workspace / "note.txt").write_text("words that no model may see")
    job, answer = "@@run until [ -e go ]; do sleep 0.05; done\n@@say 2*3*4 @file:note.txt", "\n2*3*4 @file:note.txt\n"
    bridge = machine.bridge_process("--codex", real_agents.codex_path())
    with gateway(machine, chat):
        chat.say(TOPIC, asking(job, "job"), "Under way.")
    bridge.kill()
    (machine.workspace / "go").touch()

    # With the last flag, the token that the plugin can read does not approve.
    machine.bridge("--codex", real_agents.codex_path(), "--approvals", "ask", "--allow-unconfined", "claude")
    with gateway(machine, chat):
        chat.wait_for(TOPIC, answer)
        until(lambda: has_recovered(chat), "Hermes to recover from its kill", real_agents.AGENT_PATIENCE)
        chat.say(TOPIC + 1, "/codex", "on job")
        chat.say(TOPIC, "What else?\n@@say Nothing else.", "Nothing else.")
        until(lambda: not list(machine.state.root.glob("chats/*")), "the plugin to count it as seen")
        approve_from_the_chat(machine, chat)

    assert [topic for topic, text in chat.sent if answer in text] == [TOPIC]
    requests = read_lines(machine.root / "model.jsonl")
    assert "no model may see" not in json.dumps(requests)
    later = next(str(one) for one in requests if "What else?" in str(one))
    assert (later.count("how to hand work"), later.count("ended as completed")) == (1, 1)
