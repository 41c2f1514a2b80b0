"""For tests in which a program starts the bridge by itself."""

import contextlib

from hermes_codex.clients.bridge import background
from tests.support.machine import BRIDGE_COMMAND

ASK_CODEX_SERVER = (*BRIDGE_COMMAND, "mcp")


@contextlib.contextmanager
def startable_bridge(machine, *flags, **environ):
    """Save a launch on a free port, and at the end stop whatever was started from it."""
    arguments = ("--port", "0", "--workspace", str(machine.workspace), *map(str, flags))
    background.save_launch(machine.state, background.Launch(arguments, str(machine.root), environ=environ))
    try:
        yield
    finally:
        background.stop_bridge(machine.state)
