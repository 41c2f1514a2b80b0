"""Gives Claude Code the tool `ask_codex`, through its own commands."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json, read_json
from hermes_codex.base.redact import redact
from hermes_codex.base.system import programs
from hermes_codex.base.text import one_line
from hermes_codex.executors import launcher
from hermes_codex.setup.agents.hermes_edits import SERVER
from hermes_codex.setup.changes import SetupChanges


def registered(config: Path) -> Json:
    """Return our server's entry, or {}. It is read from the file, since `claude mcp get` has no JSON form."""
    try:
        entry = (read_json(config).get("mcpServers") or {}).get(SERVER)
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise SetupError(f"{config} does not parse ({error}), so it was left alone. Mend it, and try again.") from None
    return entry if isinstance(entry, dict) else {}


def command_in(entry: Json) -> list[str]:
    """Return the command line of an MCP server's entry, in Hermes's settings or Claude Code's."""
    return [str(word) for word in (entry.get("command", ""), *(entry.get("args") or ()))]


def register(changes: SetupChanges, program: Path, command: list[str], environ: Mapping[str, str]) -> None:
    record = changes.record
    folder = Path(environ.get("CLAUDE_CONFIG_DIR") or "~").expanduser().absolute()
    config = Path(record.claude_config or folder / ".claude.json")
    entry = registered(config)
    present = command_in(entry)
    if entry and not record.claude_config:
        changes.note(f"Claude Code already has an MCP server named {SERVER}, which was left as it is.")
    elif present[: len(command)] != command:
        # `claude mcp add` would drop them, or take their secrets on its command line.
        if theirs := [key for key, value in entry.items() if value and key not in ("type", "command", "args")]:
            advice = f"Make its command and args begin with {json.dumps(command, ensure_ascii=False)} yourself."
            raise SetupError(f"{SERVER} in {config} has your own {', '.join(theirs)}, so it was left alone. {advice}")
        if changes.will(f"add the MCP server {SERVER} to {config}"):
            record.claude_program, record.claude_config = str(program), str(config)
            with changes.editing(config):
                if entry:
                    _run(program, config, environ, "remove")
                _run(program, config, environ, "add", "--", *command, *present[len(command) :])
            if command[1] not in _run(program, config, environ, "get"):
                advice = f"A project or an administrator may have another. See `claude mcp get {SERVER}`."
                raise SetupError(f"Claude Code does not show our server as {SERVER}. {advice}")
            changes.confirm(f"the server {SERVER}.")


def unregister(changes: SetupChanges, environ: Mapping[str, str]) -> None:
    """Remove our server by Claude Code's command. The backup is no use, as Claude Code keeps writing to this file."""
    config, known = Path(changes.record.claude_config), changes.record.claude_program
    if registered(config) and changes.will(f"remove the MCP server {SERVER} from {config}"):
        changes.back_up(config)
        _run(
            launcher.find_program("claude", known if Path(known).is_file() else "", environ), config, environ, "remove"
        )


def _run(program: Path, config: Path, environ: Mapping[str, str], verb: str, *rest: str) -> str:
    """Run `claude mcp VERB` on the file `config`, whichever CLAUDE_CONFIG_DIR this shell has."""
    env = {name: value for name, value in environ.items() if name != "CLAUDE_CONFIG_DIR"}
    env |= {} if config.parent == Path.home() else {"CLAUDE_CONFIG_DIR": str(config.parent)}
    scope = [] if verb == "get" else ["--scope", "user"]
    done = programs.run_briefly(program, ["mcp", verb, *scope, SERVER, *rest], env, 60)
    if done.returncode:
        raise SetupError(f"`claude mcp {verb}` failed: {one_line(redact(done.stderr or done.stdout), 400)}")
    return done.stdout
