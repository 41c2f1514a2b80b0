"""Real Codex calls `call_hermes` on the fake gateway."""

import json

import pytest

from tests.support import real_agents
from tests.support.fake_gateway import FakeGateway
from tests.support.fake_hermes_host import FakeHermes
from tests.support.mcp_process import HERMES_MCP_SERVER
from tests.support.waiting import until


@pytest.fixture
def gateway(machine):
    with FakeGateway() as gateway:
        gateway.plugin = FakeHermes(machine)  # `codex exec` is read-only
        yield gateway


@pytest.fixture(params=[real_agents.codex_path, real_agents.latest_codex_path])
def shown_to_model(request, machine, gateway):
    """Runs a turn that calls the tool with each message. The scripted model answers with the last result."""

    def run(*messages, options=(), more_config="", **variables):
        entry = real_agents.mcp_server_config("hermes", HERMES_MCP_SERVER, {"HERMES_A2A_URL": gateway.url, **variables})
        real_agents.make_codex_home(machine.home, model, entry + more_config)
        script = "\n".join(f"@@tool call_hermes {json.dumps(arguments)}" for arguments in messages)
        events = real_agents.codex_exec(request.param(), machine.home, machine.workspace, script, *options)
        return real_agents.completed_items(events, "agent_message")[-1]["text"]

    with real_agents.running_model() as model:
        yield run


def test_the_model_gets_the_answer_and_the_generated_context(shown_to_model, gateway):
    shown = shown_to_model({"message": "@@say 你好 from Hermes"})
    assert "你好 from Hermes" in shown
    assert gateway.tasks[0].context.removeprefix("hcb+read+") in shown


def test_after_codex_gives_up_on_a_call_the_next_gets_its_own_answer(shown_to_model, gateway):
    calls = [{"message": message, "context_id": "job"} for message in ("@@hold\n@@say late", "@@say mine")]
    shown = shown_to_model(*calls, more_config="tool_timeout_sec = 2\n")
    assert "mine" in shown
    assert "fresh conversation" in shown
    until(lambda: gateway.tasks[0].state == "CANCELED")


def test_a_timed_out_call_outlives_codex_and_a_later_run_collects_it(shown_to_model, gateway):
    shown = shown_to_model({"message": "@@hold\n@@say the late answer", "context_id": "job"}, HERMES_TASK_TIMEOUT=1)
    assert ("[timeout]" in shown, "/wait" in shown, gateway.tasks[0].state) == (True, True, "WORKING")
    gateway.release()
    shown = shown_to_model({"message": "/wait", "context_id": "job"}, {"message": "@@recall", "context_id": "job"})
    assert ("recall: the late answer" in shown, len(gateway.tasks)) == (True, 2)


def test_a_thread_that_the_bridge_started_cannot_call_back(shown_to_model, gateway):
    shown = shown_to_model({"message": "hi"}, options=("--thread-source", "hermes-codex-bridge"))
    assert "callback_refused" in shown
    assert gateway.tasks == []
