"""Picks the subcommand, and loads only that one."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.system.pipes import pipe_writer
from hermes_codex.base.text import printable
from hermes_codex.base.version import PROGRAM, VERSION
from hermes_codex.core.verbs import CHANGE_VERBS

EXIT_ERROR, EXIT_INTERRUPTED = 2, 130
# Each is "module:function" in this package. The function gets a parser to add to, and the arguments.
COMMANDS = {
    "install": ("install:install", "Connect Codex and Hermes to the bridge, and start it at log-on"),
    "uninstall": ("install:uninstall", "Undo what install did"),
    "doctor": ("doctor:doctor", "Check every link, and say how to mend what is broken"),
    "start": ("control:start", "Start a bridge in the background"),
    "stop": ("control:stop", "Stop the bridge; its running tasks go on"),
    "status": ("control:status", "Show whether the bridge is up, and how busy"),
    "ui": ("control:ui", "Open the dashboard, signed in"),
    "logs": ("logs:logs", "Print the bridge's log"),
    "send": ("send:send", "Give Codex a task and print the answer"),
    "watch": ("send:watch", "Follow a task to its end and print the answer"),
    "tasks": ("tasks:tasks", "List calls in both directions"),
    "show": ("tasks:show", "Show a task: its prompt, answer and receipt, or its diff"),
    "cancel": ("tasks:cancel", "Stop a task"),
    "steer": ("two_way:steer", "Correct a running task"),
    "approve": ("two_way:approve", "Allow what a task asks for"),
    "deny": ("two_way:deny", "Refuse what a task asks for, and let it go on"),
    "passphrase": ("passphrase:passphrase", "Set what approving needs where a run can read the token"),
    "retry": ("control:retry", "Try now, for the tasks that wait at a limit or after a failure"),
    **{name: ("changes:act", verb.meaning.rstrip(".")) for name, verb in CHANGE_VERBS.items()},
    "get": ("changes:get", "Print a file from a conversation's folder or private copy"),
    "copies": ("changes:copies", "List the private copies, with their sizes and what is not kept"),
    "usage": ("usage:usage", "Show tokens by day, model and conversation, and the plan's quota"),
    "workstreams": ("workstreams:workstreams", "List, rotate or close named conversations"),
    "threads": ("threads:threads", "List Codex's threads"),
    "deliver": ("threads:deliver", "Put a message into an existing Codex thread"),
    "mcp": ("mcp:mcp", "Serve ask_codex to an MCP client, on standard input and output"),
    "sidecar": ("sidecar:sidecar", "Serve the standard A2A protocol to outside agents, on a port of its own"),
    "import": ("import_state:import_state", "Take over the history of the original program"),
}
EXAMPLES = f"""examples:
  {PROGRAM} --workspace ~/code/shop
  {PROGRAM} send --context shop "Fix the failing test"
  {PROGRAM} show --diff 3f2a
  {PROGRAM} send --help"""


def main(argv: Sequence[str] | None = None) -> int:
    _notice_a_closed_pipe()
    _use_utf8()
    name, arguments = _split_command(list(sys.argv[1:] if argv is None else argv))
    target, summary = COMMANDS.get(name, ("serve:serve", "Lets Hermes and Codex hand each other work"))
    parser = argparse.ArgumentParser(
        f"{PROGRAM} {name}".strip(), description=summary + ".", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {VERSION}")
    parser.add_argument("--state-dir", metavar="DIR", help="default: $HERMES_CODEX_STATE_DIR or ~/.hermes-codex-bridge")
    if not name and arguments and not arguments[0].startswith("-"):
        parser.exit(EXIT_ERROR, f'{PROGRAM}: There is no command "{printable(arguments[0])}". --help lists them.\n')
    if not name:
        listing = "\n".join(f"  {command:<12} {text}" for command, (_, text) in COMMANDS.items())
        parser.usage = f"{PROGRAM} [COMMAND] [OPTIONS]"
        parser.description = f"{summary}. With no command it serves, with the options below.\n\ncommands:\n{listing}"
        parser.epilog = EXAMPLES
    module, _, function = target.partition(":")
    try:
        return int(getattr(importlib.import_module(f"hermes_codex.cli.{module}"), function)(parser, arguments))
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (BridgeError, OSError) as error:
        from hermes_codex.base.invocation import as_typed  # `mcp` must start without it

        print(f"{PROGRAM}: {printable(as_typed(str(error)))}", file=sys.stderr)
        return EXIT_ERROR
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _split_command(arguments: list[str]) -> tuple[str, list[str]]:
    """Return the command, or "", and the other arguments. The command comes first, or right after --state-dir."""
    first = arguments[0] if arguments else ""
    position = 2 if first == "--state-dir" else 1 if first.startswith("--state-dir=") else 0
    if position < len(arguments) and arguments[position] in COMMANDS:
        return arguments.pop(position), arguments
    return "", arguments


def _notice_a_closed_pipe() -> None:
    """Have redirected output raise BrokenPipeError once its reader has gone, on Windows too."""
    stream = sys.__stdout__
    if stream and sys.stdout is stream and not stream.isatty():
        sys.stdout = io.TextIOWrapper(pipe_writer(stream.fileno()), encoding="utf-8")


def _use_utf8() -> None:
    """Print UTF-8, whatever the code page. Under pythonw, where there are no streams, print into nothing."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n", line_buffering=True)
