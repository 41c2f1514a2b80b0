"""The `passphrase` command, and the reading of a passphrase from a person."""

from __future__ import annotations

import argparse
import getpass
import sys

from hermes_codex.access.passphrase import SHORTEST, Passphrase
from hermes_codex.base.errors import InvalidParams
from hermes_codex.cli import terminal

_ABOUT = """It is needed where a run can read the token: on Windows without the elevated sandbox, and under
--allow-unconfined. Once it is set, `approve` and the dashboard always ask for it.
Keep it out of files, variables and chats."""


def passphrase(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument("--remove", action="store_true", help="forget it; where one is needed, approving then fails")
    terminal.examples(parser, "", "--remove", more=_ABOUT)
    args = parser.parse_args(arguments)
    terminal.refuse_in_a_run("change the passphrase", "Say what you need instead.")
    stored = Passphrase(terminal.state_of(args))
    if args.remove:
        was_set = stored.is_set()
        stored.remove()
        terminal.say("The passphrase is removed." if was_set else "No passphrase was set.")
        return 0
    text = read_passphrase(f"New passphrase, of at least {SHORTEST} characters: ")
    if _is_typed() and read_passphrase("Once more: ") != text:
        raise InvalidParams("The two differ, so nothing was changed. Try again.")
    stored.set(text)
    terminal.say("The passphrase is set. From now on `approve` and the dashboard ask for it. Never send it in a chat.")
    return 0


def read_passphrase(prompt: str) -> str:
    """Read a passphrase unseen from a terminal, or else one line of standard input, but never a flag or a variable."""
    try:
        if _is_typed():
            return getpass.getpass(prompt)
        terminal.remark(prompt)
        return sys.stdin.buffer.readline().decode("utf-8-sig").strip() if sys.stdin else ""
    except EOFError:
        return ""
    except UnicodeDecodeError:
        raise InvalidParams("The passphrase did not arrive as UTF-8. Type it at a terminal.") from None


def _is_typed() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    if sys.platform == "win32":  # where NUL passes for a terminal, and getpass would wait on the console for good
        from hermes_codex.base.system.windows import is_console

        return is_console(sys.stdin.fileno())
    return True
