import json
import subprocess
from pathlib import Path

import pytest

from hermes_codex.base.errors import SetupError
from hermes_codex.base.system import programs
from hermes_codex.setup.agents import claude_config


@pytest.fixture
def environments(computer, monkeypatch):
    """That of each command that Claude Code is given."""
    seen = []

    def claude(_program, arguments, environ, _timeout):
        seen.append(environ)
        return subprocess.CompletedProcess(arguments, 0, "Args: mcp")

    monkeypatch.setattr(programs, "run_briefly", claude)
    return seen


def register_over(computer, environ, **entry):
    changes, config = computer.changes(), computer.home / ".claude.json"
    config.write_text(json.dumps({"mcpServers": {"codex_bridge": {"command": "moved", **entry}}}))
    changes.record.claude_config = str(config)
    claude_config.register(changes, Path("claude"), ["python", "mcp"], environ)


def test_an_entry_with_the_users_variables_is_not_replaced(computer, environments):
    with pytest.raises(SetupError, match="your own env, so it was left alone"):
        register_over(computer, {}, env={"MINE": "1"})
    assert environments == []


def test_a_later_config_dir_does_not_lead_to_another_file(computer, environments):
    register_over(computer, {"CLAUDE_CONFIG_DIR": "another", "KEPT": "1"}, env={})
    assert environments == [{"KEPT": "1"}] * 3


def test_a_server_that_claude_code_does_not_show_is_not_called_added(computer, environments):
    with pytest.raises(SetupError, match="does not show our server"):
        claude_config.register(computer.changes(), Path("claude"), ["python", "bridge.py"], {})
