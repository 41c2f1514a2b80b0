"""Real Codex and real Hermes in throwaway homes, with a scripted model in place of the real one."""

import contextlib
import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

from tests.support import scripted_model
from tests.support.caller import answer_of, state_of
from tests.support.environment import cleared
from tests.support.waiting import until

AGENT_PATIENCE = 180  # Hermes compiles itself on its first run


def codex_path():
    import codex_cli_bin  # only tests/real has it

    return str(codex_cli_bin.bundled_codex_path())


def latest_codex_path():
    return program_named_by("CODEX_LATEST_BIN", "the newest Codex (npm install @openai/codex)")


def hermes_path():
    return program_named_by("HERMES_BIN", "Hermes (pip install hermes-agent)")


def claude_path():
    return program_named_by("CLAUDE_BIN", "Claude Code (npm install @anthropic-ai/claude-code)")


def claude_variables(model_url):
    return {
        "ANTHROPIC_BASE_URL": model_url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": "offline",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def program_named_by(variable, what):
    found = shutil.which(os.environ.get(variable, ""))
    assert found, f"Set {variable} to the path of {what}."
    return os.path.abspath(found)


@contextlib.contextmanager
def running_model(request_log=None):
    """Serve the scripted model in this process, and give its base URL."""
    handler = type("Handler", (scripted_model.Handler,), {"request_log": request_log})
    with scripted_model.Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def make_codex_home(home, model_url, more_config="", model=scripted_model.MODEL):
    """Write HOME/.codex, and return it."""
    folder = Path(home, ".codex")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.toml").write_text(scripted_model.codex_config(model_url, model) + more_config, encoding="utf-8")
    return folder


def add_to_config(machine, tables, top=""):
    """Add to Codex's config.toml: `top` before its first table, and `tables` at its end."""
    config = machine.codex_home / "config.toml"
    config.write_text(f"{top}\n{config.read_text(encoding='utf-8')}\n{tables}", encoding="utf-8")


def keep_runs_out_of_the_machine(machine):
    """Give a machine its own temporary folder. It lies in the system's, where runs could write in all of it."""
    (machine.root / "tmp").mkdir()
    machine.env["TMPDIR"] = str(machine.root / "tmp")
    add_to_config(machine, "[sandbox_workspace_write]\nexclude_slash_tmp = true\n")


def to_its_end(command, **more):
    """A step of a script that runs a command, however long it takes, and answers with all that it printed."""
    call = json.dumps({"cmd": command, "max_output_tokens": 50_000, **more})
    waiting = "r = await tools.write_stdin({session_id: r.session_id, chars: '', max_output_tokens: 50000})"
    return (
        f"@@js let r = await tools.exec_command({call}), all = r.output; "
        f"while (r.session_id) {{ {waiting}; all += r.output }} text(all)"
    )


def long_task(bridge, text, context=None):
    """Send a task that may take minutes, and return it once it has ended."""
    task = bridge.submit(text, context)
    until(lambda: bridge.task(task)["metadata"].get("receipt") or state_of(bridge.task(task)) == "failed", patience=280)
    return bridge.finished(task)


def printed_in(task):
    """What the last command of a task printed."""
    return answer_of(task).partition("Output:\n")[2].strip()


def mcp_server_config(name, command, variables):
    """A `config.toml` entry for a stdio server that Codex waits for and may call unasked."""
    pairs = ", ".join(f"{key} = {json.dumps(str(value))}" for key, value in variables.items())
    return (
        f"\n[mcp_servers.{name}]\ncommand = {json.dumps(command[0])}\nargs = {json.dumps(list(command[1:]))}\n"
        f'env = {{ {pairs} }}\nrequired = true\ndefault_tools_approval_mode = "approve"\n'
    )


def make_hermes_home(home, model_url, **more_config):
    """Write HOME/.hermes, and return it."""
    folder = Path(home, ".hermes")
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "model": {"provider": "custom", "base_url": model_url, "default": "scripted", "context_length": 200_000},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "auxiliary": {"title_generation": {"enabled": False}},
        "tools": {"tool_search": {"enabled": "off"}},
    }
    (folder / "config.yaml").write_text(json.dumps(config | more_config, indent=2), encoding="utf-8")  # JSON is YAML
    return folder


def agent_environment(home, **variables):
    return cleared(home, CODEX_HOME=Path(home, ".codex"), HERMES_HOME=Path(home, ".hermes"), **variables)


def codex_exec(codex, home, workspace, prompt, *options):
    """Run one turn, and return its events."""
    Path(workspace).mkdir(parents=True, exist_ok=True)
    done = subprocess.run(
        [codex, "exec", "--json", "--skip-git-repo-check", *options, "-"],
        input=prompt.encode(),
        cwd=workspace,
        env=agent_environment(home),
        capture_output=True,
        timeout=AGENT_PATIENCE,
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return [json.loads(line) for line in done.stdout.splitlines()]


def completed_items(events, kind):
    return [event["item"] for event in events if event["type"] == "item.completed" and event["item"]["type"] == kind]
