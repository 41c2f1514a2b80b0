"""Runs the bridge in this process until it is told to stop."""

from __future__ import annotations

import argparse
import contextlib
import logging
import os
import threading
from collections.abc import Iterator

from hermes_codex.access.private_files import hide_from_runs
from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.errors import BridgeError, SetupError
from hermes_codex.base.invocation import typed_command
from hermes_codex.base.state_dir import START_FAILED, StateDir
from hermes_codex.base.system import programs
from hermes_codex.base.version import VERSION
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.cli.bridge_flags import add_bridge_flags, read_settings
from hermes_codex.cli.bridge_log import logging_to
from hermes_codex.cli.foreground import announce, stopped_by_signals, wait_until
from hermes_codex.core.options import AGENTS
from hermes_codex.core.settings import Settings
from hermes_codex.executors import launcher
from hermes_codex.store import original
from hermes_codex.store.ownership import Occupancy, mark_format, owning
from hermes_codex.store.shelf import storing
from hermes_codex.web.app import all_routes
from hermes_codex.web.auth import Auth
from hermes_codex.web.http.router import Router
from hermes_codex.web.http.server import Server

log = logging.getLogger(__name__)


def serve(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    add_bridge_flags(parser)
    args = parser.parse_args(arguments)
    state = StateDir.locate(os.environ, args.state_dir)
    stopping = threading.Event()
    with owning(state), contextlib.ExitStack() as stack:
        secrets: list[str] = []
        stack.enter_context(logging_to(state.log_file, secrets, verbose=args.verbose))
        try:
            notices = _move_in(state)
            settings = read_settings(args, os.environ)
            secrets += [settings.token, *settings.inbound_tokens]
            stack.enter_context(stopped_by_signals(stopping))
            server, _ = stack.enter_context(serving(settings, stopping))
        except BridgeError as error:
            log.info("%s%s", START_FAILED, error)  # a background bridge has no terminal to tell
            raise
        _announce(settings, server.url, [*notices, *(f"Warning: {one}" for one in settings.warnings)])
        wait_until(stopping)
        announce("Stopping. Running tasks go on, and the next start collects them.", {}, [])
    return 0


@contextlib.contextmanager
def serving(settings: Settings, stopping: threading.Event) -> Iterator[tuple[Server, Bridge]]:
    """Run a bridge and its server. The caller must own the state directory. A request to stop sets `stopping`."""
    state, auth = settings.state, Auth(settings)
    with storing(state):
        bridge = Bridge(settings)
        hide_from_runs(state, list(filter(None, [settings.token_file, settings.sign_key])))  # for the plugin to find
    # The port first: a bridge that cannot listen must start nothing.
    server = Server(settings.host, settings.port, Router(all_routes(bridge, auth, stopping.set)))
    address = {"url": server.url, "pid": os.getpid(), "version": VERSION, "key": auth.local_key}
    occupancy = Occupancy(state, address | {"code_dir": str(CODE_ROOT)}, bridge.ledger.restore, stopping.set)
    with contextlib.closing(occupancy), server, contextlib.closing(bridge):
        bridge.start()
        server.start()
        try:
            state.stopped_file.unlink(missing_ok=True)
            bridge.housekeeping.keep_doing(occupancy.keep)
            yield server, bridge
        finally:
            server.stop()


def _move_in(state: StateDir) -> list[str]:
    """Import the original's history if we were pointed at it, or find it beside the script on a first start."""
    sources = [state.root, *([] if state.format_file.exists() else [CODE_ROOT / ".codex-a2a"])]
    due = [source for source in sources if original.is_original(source) and not original.was_imported(state, source)]
    with storing(state):
        imported = [str(original.import_original(state, source)) for source in due[:1]]
    mark_format(state)
    return imported


def _announce(settings: Settings, url: str, notices: list[str]) -> None:
    defaults = settings.policy.defaults
    facts = {
        "Workspace": defaults.workspace,
        "Also allowed": ", ".join(map(str, settings.policy.other_workspaces)),
        "Sandbox": defaults.sandbox,
        AGENTS[defaults.agent]: _agent_version(settings),
        "Token": settings.token_origin or "none: any local program can run code as you",
        "Webhooks to": ", ".join(settings.push_allow or ()),
        "Dashboard": f"{url}/ui (to open it signed in: {typed_command()} ui)",
    }
    announce(f"hermes-codex-bridge {VERSION} is listening on {url}", facts, notices)


def _agent_version(settings: Settings) -> str:
    agent = settings.policy.defaults.agent
    try:
        program = launcher.find_program(agent, settings.programs.get(agent, ""), settings.environ)
        return f"{programs.version_of(program, settings.environ)} ({program})"
    except SetupError as error:
        return f"Tasks will fail. {error}"
