"""Writes the command line and the files of one turn of Claude Code."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path

from hermes_codex.access.credentials import home_in
from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.jsonrpc import encode
from hermes_codex.core import briefing
from hermes_codex.core.asking import ASK
from hermes_codex.core.options import READ_ONLY, WORKSPACE_WRITE
from hermes_codex.core.sentences import say
from hermes_codex.executors import lone_command
from hermes_codex.executors.base import Invocation, Turn
from hermes_codex.executors.claude import leftovers
from hermes_codex.executors.claude.hindsight import Expected
from hermes_codex.executors.claude.sandbox import CODEX_FOLDERS, WEB_TOOLS, Confinement, switches_for, wants_sandbox
from hermes_codex.executors.claude.survey import find_bwrap

BELOW_LOW = ("none", "minimal")
_READERS = ("Read", "Glob", "Grep")
# Work in the background would make the first result a promise, not the answer. Other sessions have other limits.
_BEYOND_THE_TURN = ("Workflow", "Monitor", "ScheduleWakeup", "CronCreate", "SendMessage", "ListAgents")
# These make a git branch unasked, or leave the machine, and do the work where the receipt does not look.
_BEYOND_THE_WORKSPACE = ("EnterWorktree", "Agent(isolation:worktree)", "Agent(isolation:remote)")
_SWITCHES = ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD")
_TWO_WAY = (
    *("--input-format", "stream-json", "--permission-prompt-tool", "stdio"),
    *("--replay-user-messages", "--include-partial-messages"),
)
_LONGEST_COMMAND = 2**31 - 1  # in milliseconds; the keeper has the real limit
_NO_LASTING_CD = "Each Bash command starts in the primary working directory. A `cd` does not carry over to the next."


def invocation(turn: Turn, session_id: str, confinement: Confinement, servers: Json) -> Invocation:
    """Return how to start a turn in that session, which is new unless the turn names it. `servers` are for MCP."""
    options, mode, notes = turn.options, _permission_mode(turn, confinement), confinement.notes
    settings_file, servers_file = turn.folder / "settings.json", turn.folder / "mcp.json"
    arguments = ["-p", "--output-format", "stream-json", "--verbose"]
    arguments += ["--permission-mode", mode, "--settings", str(settings_file)]
    # A tool that is not there cannot be allowed by one of the user's rules or hooks.
    arguments += ["--tools", *_read_only_tools(turn, confinement)] if options.sandbox == READ_ONLY else []
    # A workspace's own settings could bring hooks and rules that undo the mode. --add-dir keeps its CLAUDE.md.
    arguments += ["--setting-sources", "user", "--add-dir", "."]
    arguments += [str(turn.shown)] if turn.shown and not confinement.sandbox else []
    arguments += ["--mcp-config", str(servers_file), "--strict-mcp-config"]
    arguments += ["--model", options.model] if options.model else []
    arguments += ["--effort", "low" if options.effort in BELOW_LOW else options.effort] if options.effort else []
    arguments += ["--resume" if turn.session_id else "--session-id", session_id]
    files = {settings_file: encode(_settings_for(turn, confinement)), servers_file: encode({"mcpServers": servers})}
    if confinement.expected:
        arguments += [*_locks(turn), "--append-system-prompt", _NO_LASTING_CD]
        files |= _prepare_sandbox(turn, confinement) | _expected(turn, confinement).as_file(turn.folder)
    if options.effort in BELOW_LOW:
        notes += (say("effort_raised", name=options.effort),)
    for_agent = (briefing.about_the_home(home_in(turn.environ)),) if turn.home else ()
    if turn.approvals != ASK:
        return Invocation(arguments, files, notes, confinement.variables, for_agent=for_agent)
    channel = {"name": "claude", "folder": options.workspace, "is_confined": bool(confinement.sandbox)}
    if confinement.can_approve:
        assert turn.logins
        variables, copies = turn.credentials.with_network().copies_in(turn.logins / ".approved")
        plan = turn.folder / "approved.json"
        files |= copies | {plan: encode(_approved_plan(turn, confinement) | {"variables": variables})}
        channel |= {"runner": _runner("approved.py", plan), "in_copy": bool(turn.in_copy)}
    return Invocation([*arguments, *_TWO_WAY], files, notes, confinement.variables, channel, for_agent)


def command_invocation(turn: Turn, confinement: Confinement, command: str, pipes: Path) -> Invocation:
    """Return how to run one shell command in a turn's sandbox. Raises SetupError if it has none, but should."""
    shell = lone_command.in_a_shell(turn, command)
    if not wants_sandbox(turn.options):
        return Invocation(shell[1:], program=Path(shell[0]))
    if not confinement.sandbox:
        raise SetupError(say("claude_command_unconfined"))
    settings_file, plan_file = turn.folder / "settings.json", turn.folder / "lone.json"
    settings = _settings_for(turn, confinement)
    settings["disableAllHooks"] = True
    settings["env"]["BASH_MAX_TIMEOUT_MS"] = str(_LONGEST_COMMAND)
    server = [str(turn.program), "--settings", str(settings_file), *_locks(turn), "--setting-sources", "user"]
    plan = {"server": [*server, "mcp", "serve"], "shell": shell, "pipes": str(pipes), "most": _LONGEST_COMMAND}
    files = {settings_file: encode(settings), plan_file: encode(plan)} | _prepare_sandbox(turn, confinement)
    files |= lone_command.note_of(turn.folder, _expected(turn, confinement).surroundings())
    program, *arguments = _runner("lone_runner.py", plan_file)
    return Invocation(arguments, files, confinement.notes, confinement.variables, program=Path(program))


def _runner(script: str, plan: Path) -> list[str]:
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name(script)), str(plan)]


def _locks(turn: Turn) -> list[str]:
    return ["--managed-settings", encode(switches_for(turn.options)[1]).decode()]


def _expected(turn: Turn, confinement: Confinement) -> Expected:
    assert confinement.expected
    mode, unreadable = _permission_mode(turn, confinement), tuple(map(str, confinement.unreadable))
    homes = turn.home.variables.get("HOME", "") if turn.home else "", str(home_in(turn.environ))
    return Expected(confinement.expected, mode, turn.options.workspace, unreadable, turn.options.network, *homes)


def _prepare_sandbox(turn: Turn, confinement: Confinement) -> dict[Path, bytes]:
    """Make the folders that the sandbox must find, and return the files that it needs."""
    workspace = Path(turn.options.workspace)
    littered = [*confinement.writable, *([home_in(turn.environ).resolve()] if confinement.writable else [])]
    files = dict(confinement.files) | leftovers.note_for(turn.folder, workspace, littered)
    for name in CODEX_FOLDERS if turn.options.sandbox == WORKSPACE_WRITE else ():
        with contextlib.suppress(OSError):  # or the sandbox would put a file there, where Codex expects a folder
            (workspace / name).mkdir()
    return files


def _permission_mode(turn: Turn, confinement: Confinement) -> str:
    if turn.options.sandbox == READ_ONLY:
        return "default" if confinement.can_approve else "dontAsk"
    return "acceptEdits" if wants_sandbox(turn.options) else "bypassPermissions"


def _read_only_tools(turn: Turn, confinement: Confinement) -> list[str]:
    if not confinement.sandbox:
        return [*_READERS]
    return [*_READERS, "Bash", *(WEB_TOOLS if turn.options.network == "on" else ())]


def _settings_for(turn: Turn, confinement: Confinement) -> Json:
    rules = dict(confinement.permissions)
    rules["allow"] = [*rules.get("allow", ()), *(["mcp__hermes__call_hermes"] if turn.allow_callback else ())]
    rules["deny"] = [*rules.get("deny", ()), *_BEYOND_THE_TURN, *_BEYOND_THE_WORKSPACE]
    # Here too, since the variables in the user's settings would beat those of the process.
    settings: Json = {"permissions": rules, "env": dict.fromkeys(_SWITCHES, "1") | dict(confinement.variables)}
    return settings | ({"sandbox": confinement.sandbox} if confinement.sandbox else {})


def _approved_plan(turn: Turn, confinement: Confinement) -> Json:
    return {
        "bwrap": str(find_bwrap(turn.environ) or "/usr/bin/bwrap"),
        "folder": turn.options.workspace,
        "checkout": str(turn.in_copy.checkout) if turn.in_copy else "",
        "copy": str(turn.in_copy.root) if turn.in_copy else "",
        "hidden": [str(path) for path in confinement.unreadable],
        "secrets": confinement.secrets,
    }
