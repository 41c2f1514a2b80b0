"""Gives Claude Code the tool `ask_codex`, through its own commands."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from hermes_codex.errors import SetupError
from hermes_codex.executors import launcher
from hermes_codex.files import read_json
from hermes_codex.redact import redact
from hermes_codex.setup.changes import Changes
from hermes_codex.setup.hermes_edits import SERVER
from hermes_codex.text import one_line


def registered_command(config: Path) -> list[str] | None:
    """From the file, since `claude mcp get` has no JSON form."""
    try:
        entry = (read_json(config).get("mcpServers") or {}).get(SERVER)
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise SetupError(f"{config} does not parse ({error}), so it was left alone. Mend it, and try again.") from None
    return [entry.get("command", ""), *entry.get("args", ())] if isinstance(entry, dict) else None


def register(changes: Changes, program: Path, command: list[str], environ: Mapping[str, str]) -> None:
    record = changes.record
    folder = Path(environ.get("CLAUDE_CONFIG_DIR") or "~").expanduser().absolute()
    config = Path(record.claude_config or folder / ".claude.json")
    present = registered_command(config)
    if present and not record.claude_config:
        changes.note(f"Claude Code already has an MCP server named {SERVER}, which was left as it is.")
    elif (present or [])[: len(command)] != command and changes.will(f"add the MCP server {SERVER} to {config}"):
        record.claude_program, record.claude_config = str(program), str(config)
        with changes.editing(config):
            if present:
                _run(program, config, environ, "remove")
            _run(program, config, environ, "add", "--", *command, *(present or [])[len(command) :])


def unregister(changes: Changes, environ: Mapping[str, str]) -> None:
    """Never from the backup: Claude Code writes to this file all the time."""
    config, known = Path(changes.record.claude_config), changes.record.claude_program
    if registered_command(config) and changes.will(f"remove the MCP server {SERVER} from {config}"):
        changes.back_up(config)
        _run(
            launcher.find_program("claude", known if Path(known).is_file() else "", environ), config, environ, "remove"
        )


def _run(program: Path, config: Path, environ: Mapping[str, str], verb: str, *rest: str) -> None:
    home = {} if config.parent == Path.home() else {"CLAUDE_CONFIG_DIR": str(config.parent)}
    done = launcher.run_briefly(program, ["mcp", verb, "--scope", "user", SERVER, *rest], {**environ, **home}, 60)
    if done.returncode:
        raise SetupError(f"`claude mcp {verb}` failed: {one_line(redact(done.stderr or done.stdout), 400)}")
