"""The makers' Hermes, named by HERMES_BIN, behind a `cli:` profile."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import real_agents
from tests.support.environment import cleared
from tests.support.mcp_process import HERMES_MCP_SERVER, McpProcess

pytestmark = pytest.mark.release  # test_install.py has the main path through such a profile

NOISY_PLUGIN = """def register(context):
    context.register_hook("pre_llm_call", lambda **_: print("The plugin is here"))
    context.register_hook("on_session_finalize", lambda **_: print("The plugin is leaving"))
"""


@pytest.fixture
def model():
    with real_agents.running_model() as url:
        yield url


@pytest.fixture
def variables(tmp_path, model):
    return {
        "HERMES_A2A_URL": "cli:",
        "HERMES_WEB_DEV_URL": "cli:absent",
        "HERMES_CLI_PATH": real_agents.hermes_path(),
        "HERMES_HOME": real_agents.make_hermes_home(tmp_path, model, approvals={"timeout": 1}),
    }


def test_codex_calls_hermes_and_a_follow_up_from_another_run_remembers(tmp_path, model, variables):
    real_agents.make_codex_home(tmp_path, model, real_agents.mcp_server_config("hermes", HERMES_MCP_SERVER, variables))

    def call(message):
        script = f"@@tool call_hermes {json.dumps({'message': message, 'context_id': 'job'})}"
        events = real_agents.codex_exec(
            real_agents.codex_path(), tmp_path, tmp_path / "work", script, "-s", "workspace-write"
        )
        return [block["text"] for block in real_agents.completed_items(events, "mcp_tool_call")[0]["result"]["content"]]

    answer, note = call("- a leading dash\n@@say 青 teal")
    assert (answer, "No earlier session" in note) == ("青 teal", True)
    assert call("@@recall") == ["recall: 青 teal"]


def test_a_timed_out_call_outlives_its_server_and_its_session_goes_on(tmp_path, variables):
    job = "@@run while [ ! -e gate ]; do sleep 0.1; done\n@@say late"
    with McpProcess(cleared(tmp_path, **variables, HERMES_TASK_TIMEOUT=1), cwd=tmp_path) as server:
        assert "/wait" in server.call(job, context_id="job").text
    (tmp_path / "gate").touch()
    with McpProcess(cleared(tmp_path, **variables), cwd=tmp_path) as server:
        for message, answer in (("/wait", "late"), ("@@recall", "recall: late")):
            request = server.start_call(message, context_id="job")
            assert server.result_of(request, real_agents.AGENT_PATIENCE).text == answer


def test_approvals_stay_on_and_failures_are_told(tmp_path, variables):
    (kept := tmp_path / "kept").mkdir()
    with McpProcess(cleared(tmp_path, **variables), cwd=tmp_path) as server:

        def call(message, **arguments):
            return server.result_of(server.start_call(message, **arguments), real_agents.AGENT_PATIENCE)

        denied = call(f"@@run rm -rf {kept}\n@@say done", context_id="job")
        assert (denied.text, "needed approval" in denied.notes, kept.exists()) == ("done", True, True)
        for database in variables["HERMES_HOME"].glob("state.db*"):
            database.unlink()
        failed = call("@@fail 400", context_id="job")
        assert (failed.failed, "scripted failure" in failed.text, "no longer has" in failed.notes) == (True,) * 3
        assert "absent" in call("hi", profile="web-dev").text


def test_only_the_models_words_are_the_answer_and_each_failure_has_its_next_step(tmp_path, model, variables):
    home = real_agents.make_hermes_home(tmp_path, model, agent={"api_max_retries": 1}, plugins={"enabled": ["noisy"]})
    (plugin := home / "plugins" / "noisy").mkdir(parents=True)
    (plugin / "plugin.yaml").write_text("name: noisy\n")
    (plugin / "__init__.py").write_text(NOISY_PLUGIN)
    write = '@@tool write_file {"path": "a.txt", "content": "saved"}\n'
    quoted = "Context length exceeded (9 tokens). Cannot compress further."
    failures = {
        f"{write}@@fail 402": "add credit",
        "@@fail 413": "new context_id",
        "@@fail 400 maximum context length exceeded": "new context_id",
        "@@say ": "No reply",  # Hermes exits with 0
    }
    with McpProcess(cleared(tmp_path, **variables), cwd=tmp_path) as server:

        def call(message):
            return server.result_of(server.start_call(message), real_agents.AGENT_PATIENCE)

        saved = call(f"{write}@@say saved")
        assert (saved.text, "plugin is leaving" in saved.notes) == ("saved", True)
        (tmp_path / "a.txt").unlink()
        with ThreadPoolExecutor(2) as pool:
            answer, *failed = pool.map(call, [f"@@say {quoted}", *failures])

    assert (answer.text, answer.failed) == (quoted, False)
    for result, advice in zip(failed, failures.values(), strict=True):
        assert (result.failed, advice in result.text, "review diff" in result.text) == (True, True, False), result.text
