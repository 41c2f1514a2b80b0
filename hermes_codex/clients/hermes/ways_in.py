"""The ways to give `hermes chat` a message. On a command line any user could read it, and 0.19 offers no other."""

from __future__ import annotations

import contextlib
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from hermes_codex.access.restraint import CHAT_BEGINS, CHAT_FLAG, PLUGIN_COMMAND
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.version import PROGRAM
from hermes_codex.core.sentences import say

WINDOWS_COMMAND_LINE = 32_766  # UTF-16 units in all, after quoting
POSIX_ARGUMENT = 131_071  # bytes in one argument, on Linux
IN_THE_OPEN = say("in_the_open", program=PROGRAM)
# The current folder leaves the path first, since it is Codex's to write in.
_AS_SCRIPT = (
    "import sys; sys.path[:] = filter(None, sys.path); import json, runpy; sys.argv = json.load(sys.stdin.buffer); "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


@dataclass(frozen=True)
class WayIn:
    argv: Sequence[str]
    stdin: bytes = b""
    is_shut: Callable[[int, str], bool] = lambda *_: False  # by exit code and errors: Hermes never saw the message
    notice: str = ""


def through_plugin(command: Sequence[str], chat: Sequence[str], message: str, conversation: str = "") -> WayIn:
    """Return the only way for a restrained conversation. A Hermes that has not loaded the plugin lacks its command."""
    request = encode({"arguments": [*chat, f"--query={message}"], "conversation": conversation})
    return WayIn([*command, PLUGIN_COMMAND, CHAT_FLAG], request, lambda _, errors: CHAT_BEGINS not in errors)


def ways_in(command: Sequence[str], chat: Sequence[str], message: str) -> Iterator[WayIn]:
    """Yield the ways to try, in order. The last is left out if the message cannot go on a command line."""
    argv = [*command, *chat, f"--query={message}"]
    if python := _python_of(command[0]):
        yield WayIn([python, "-c", _AS_SCRIPT], encode(argv))
    yield through_plugin(command, chat, message)
    yield WayIn([*command, *chat, "--query-file=-"], message.encode(errors="replace"), _lacks_query_file)
    if _fits(argv):
        yield WayIn(argv, notice=IN_THE_OPEN)


def _python_of(program: str) -> str:
    """Return the program's interpreter if it is a plain Python script, as pip, pipx and uv write one, or else ""."""
    with contextlib.suppress(OSError, UnicodeDecodeError), open(program, "rb") as file:
        if found := re.fullmatch(r"#!(/\S*/python[\d.]*)\n", file.readline(4_096).decode()):
            return found[1]
    return ""


def _lacks_query_file(exit_code: int, errors: str) -> bool:
    return exit_code == 2 and "unrecognized arguments: --query-file" in errors


def _fits(argv: Sequence[str]) -> bool:
    if "\0" in argv[-1]:
        return False
    if sys.platform == "win32":
        return len(subprocess.list2cmdline(argv).encode("utf-16-le", "replace")) // 2 <= WINDOWS_COMMAND_LINE
    return len(argv[-1].encode(errors="replace")) <= POSIX_ARGUMENT
