"""Defines the bridge's flags and variables, and reads them into Settings."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from hermes_codex.a2a import targets
from hermes_codex.access.credentials import FILES
from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.errors import SetupError
from hermes_codex.base.state_dir import StateDir, check_token, ensure_token
from hermes_codex.cli.flag_types import file_path, number
from hermes_codex.core.asking import APPROVAL_MODES, ASK
from hermes_codex.core.options import AGENTS, SANDBOXES, Options, Policy
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import DEFAULT_PORT, Settings, codex_home
from hermes_codex.executors.registries import is_host_pattern, is_this_machine

FALLBACK_WORKSPACE = "~/codex-workspace"
TOKEN_VARIABLES = ("A2A_BRIDGE_TOKEN", "INBOUND_BRIDGE_TOKEN", "INBOUND_REPORT_TOKEN", "CODEX_BRIDGE_TOKEN")


def add_bridge_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", choices=("127.0.0.1", "localhost", "::1"), help="loopback only; see `sidecar`")
    add("--port", type=number(int, 0, 65535), default=DEFAULT_PORT, help="default %(default)s; 0 picks one")
    add("--workspace", metavar="DIR", help="where the agent works; default: the current folder")
    add("--allow-workspace", metavar="DIR", action="append", default=[], help="a folder that a message may choose")
    add("--sandbox", choices=SANDBOXES, default="workspace-write", help="the default, and the most that is allowed")
    add("--allow-packages", action="store_true", help="let a run download packages, with /network packages")
    domain = "one more host that /network packages reaches, or *.DOMAIN; implies --allow-packages"
    add("--allow-domain", metavar="HOST", type=_domain, action="append", default=[], help=domain)
    add("--allow-network", action="store_true", help="let a run have the whole network, with /network on")
    secret = f"give runs a hidden credential: a variable, a path or one of {', '.join(FILES)}"
    add("--reveal", metavar="NAME", type=_credential, action="append", default=[], help=secret)
    add("--allow-connectors", action="store_true", help="let runs use your ChatGPT connectors, which no sandbox holds")
    unconfined = "let this agent run where it has no sandbox that hides your credentials"
    add("--allow-unconfined", choices=tuple(AGENTS), action="append", default=[], help=unconfined)
    add("--allow-push", action="store_true", help="let /push send a codex/ branch to its remote, as you")
    add("--isolate", action="store_true", help="give each conversation a private copy of its repository by default")
    who = "who may let a command leave the sandbox: nobody, Codex's own reviewer, or a person; default %(default)s"
    add("--approvals", choices=APPROVAL_MODES, default=Settings.approvals, help=who)
    add("--agent", choices=tuple(AGENTS), default="codex", help="who does the work; default %(default)s")
    for agent, name in AGENTS.items():
        add(f"--{agent}", metavar="PATH", help=f"{name}'s program; default: found on PATH")
    add("--model", metavar="NAME", default="", help="default: the agent's own setting")
    add("--allow-callback", action="store_true", help="let an agent that the bridge started call Hermes")
    for flag, kind, least, default, meaning in (
        ("--max-concurrent", int, 1, Settings.max_concurrent, "runs at a time, in place"),
        ("--max-isolated", int, 1, Settings.max_isolated, "runs at a time in private copies, on top of those"),
        ("--max-queue", int, 0, Settings.max_queue, "tasks that may wait"),
        ("--max-tasks", int, 1, Settings.max_tasks, "finished tasks to keep"),
        ("--sync-wait", float, 0, Settings.sync_wait, 'seconds before a send answers "working"'),
        ("--codex-timeout", float, 0.1, Settings.run_timeout, "seconds that a run may take"),
        ("--limit-wait", float, 0, Settings.limit_wait, "seconds to wait out a usage limit; 0 fails any fault at once"),
        ("--approval-wait", float, 0.1, Settings.approval_wait, "seconds until an undecided request is denied"),
    ):
        add(flag, metavar="N", type=number(kind, least), default=default, help=f"{meaning}; default {default:g}")
    add("--token", help="the callers' token; default: read from --token-file")
    add("--token-file", metavar="FILE", help="default: bridge.token in the state directory, made if missing")
    add("--inbound-token", metavar="TOKEN", help="one more token with which calls may be reported")
    add("--no-auth", action="store_true", help="let every local program run code as you, with no token")
    add_protocol_flags(parser, allowed_by_default=targets.LOOPBACK)


def add_protocol_flags(parser: argparse.ArgumentParser, allowed_by_default: str) -> None:
    """Add the flags that the bridge and the sidecar share."""
    add = parser.add_argument
    add("--push", action="store_true", help="let callers ask for a webhook when their task ends")
    where = f"an address, a network, loopback or public, where webhooks may go; default: {allowed_by_default}"
    add("--push-allow", metavar="TARGET", type=_target, action="append", default=[], help=f"{where}; implies --push")
    add("--reasoning", action="store_true", help="put the agent's reasoning summaries into streams")
    add("--tracing", action="store_true", help="write OpenTelemetry spans to the log or $OTEL_EXPORTER_OTLP_ENDPOINT")
    add("--sign-key", metavar="PEM", type=file_path, help="sign the agent card with this RSA key; needs openssl")
    add("--verbose", action="store_true", help="log each request, and to the terminal too")


def _credential(text: str) -> str:
    if text in FILES or re.fullmatch(r"[A-Z_][A-Z0-9_]*|\w+_\w+", text):
        return text
    if os.path.isabs(path := os.path.expanduser(text)):
        return path
    raise argparse.ArgumentTypeError(f"give a variable's name, an absolute path, or one of: {', '.join(FILES)}")


def _domain(text: str) -> str:
    if not is_host_pattern(host := text.lower()):
        raise argparse.ArgumentTypeError("give a host's name alone, such as files.example.com or *.example.com")
    if is_this_machine(host):
        raise argparse.ArgumentTypeError("that would open every service on this machine; use --allow-network")
    return host


def _target(text: str) -> str:
    try:
        return targets.check_entry(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def push_allow_list(args: argparse.Namespace, *by_default: str) -> tuple[str, ...] | None:
    return tuple(args.push_allow or by_default) if args.push or args.push_allow else None


def read_settings(args: argparse.Namespace, environ: Mapping[str, str]) -> Settings:
    """Return the Settings for these flags and variables, creating any missing token file or fallback workspace."""
    warnings: list[str] = []
    warn = warnings.append
    state = StateDir.locate(environ, args.state_dir)
    workspace = choose_workspace(args.workspace, environ, state, warn)
    if workspace == Path(FALLBACK_WORKSPACE).expanduser().resolve():
        workspace.mkdir(parents=True, exist_ok=True)
    others = tuple(_named_folder(name, "--allow-workspace", environ, state, warn) for name in args.allow_workspace)
    token, token_origin = ("", "") if args.no_auth else _main_token(args, environ, state)
    if args.no_auth and args.approvals == ASK:
        warn(say("anyone_approves"))
    extra_inbound = check_token(args.inbound_token or environ.get("INBOUND_BRIDGE_TOKEN", ""), "The inbound token")
    inbound_tokens = (ensure_token(state.inbound_token_file), extra_inbound)
    secret = {token, *inbound_tokens} - {""}
    programs = {agent: getattr(args, agent) or environ.get(f"{agent.upper()}_CLI_PATH", "") for agent in AGENTS}
    inherited = {name: text for name, text in environ.items() if name not in TOKEN_VARIABLES and text not in secret}
    if inherited.get("CODEX_HOME"):  # Codex starts in another folder, where a relative path means something else
        inherited["CODEX_HOME"] = str(codex_home(environ))
    defaults = Options(str(workspace), args.sandbox, args.model, args.agent)
    return Settings(
        state,
        Policy(defaults, others, args.allow_network, args.isolate, args.allow_packages or bool(args.allow_domain)),
        environ=inherited,
        programs=programs,
        host="127.0.0.1" if args.host == "localhost" else args.host,
        port=args.port,
        token=token,
        token_origin=token_origin,
        inbound_tokens=inbound_tokens,
        warnings=tuple(warnings),
        max_concurrent=args.max_concurrent,
        max_isolated=args.max_isolated,
        max_queue=args.max_queue,
        max_tasks=args.max_tasks,
        sync_wait=args.sync_wait,
        run_timeout=args.codex_timeout,
        allow_callback=args.allow_callback,
        push_allow=push_allow_list(args, targets.LOOPBACK),
        reasoning=args.reasoning,
        tracing=args.tracing,
        sign_key=args.sign_key,
        auto_rotate=_switch(environ, "WS_AUTO_ROTATE"),
        auto_ephemeral=_switch(environ, "WS_AUTO_EPHEMERAL"),
        ephemeral_window=_seconds(environ, "WS_EPHEMERAL_WINDOW_SECONDS", Settings.ephemeral_window),
        limit_wait=args.limit_wait,
        approvals=args.approvals,
        approval_wait=args.approval_wait,
        revealed=tuple(args.reveal),
        domains=tuple(args.allow_domain),
        allow_connectors=args.allow_connectors,
        allow_push=args.allow_push,
        unconfined=tuple(args.allow_unconfined),
        token_file=Path(args.token_file).expanduser().resolve() if args.token_file else None,
    )


def choose_workspace(
    flag: str | None, environ: Mapping[str, str], state: StateDir, warn: Callable[[str], None]
) -> Path:
    """Return the workspace to use. This writes nothing, so the fallback workspace may not exist yet."""
    if named := flag or environ.get("HERMES_A2A_WORKSPACE") or environ.get("A2A_WORKSPACE"):
        return _named_folder(named, "--workspace", environ, state, warn)
    here = Path.cwd().resolve()
    if not (exposed := _exposed_by(here, environ, state)):
        return here
    fallback = Path(FALLBACK_WORKSPACE).expanduser().resolve()
    if also := _exposed_by(fallback, environ, state):
        raise SetupError(f"The current folder holds {exposed}, and {fallback} holds {also}. Name a --workspace.")
    warn(say("fallback_workspace", what=exposed, folder=fallback))
    return fallback


def _named_folder(
    name: str, flag: str, environ: Mapping[str, str], state: StateDir, warn: Callable[[str], None]
) -> Path:
    folder = Path(name).expanduser().resolve()
    if not folder.is_dir():
        raise SetupError(f"The workspace {folder} is not a folder. Create it, or give {flag} another.")
    if exposed := _exposed_by(folder, environ, state):
        warn(say("exposed_workspace", folder=folder, what=exposed))
    return folder


def _exposed_by(folder: Path, environ: Mapping[str, str], state: StateDir) -> str:
    guarded = {
        say("own_code"): CODE_ROOT / "hermes_codex",
        say("own_state"): state.root,
        say("codex_home"): codex_home(environ),
    }
    overlapping = (what for what, path in guarded.items() if path.is_relative_to(folder) or folder.is_relative_to(path))
    return next(overlapping, "")


def _main_token(args: argparse.Namespace, environ: Mapping[str, str], state: StateDir) -> tuple[str, str]:
    if token := check_token(args.token or "", "The --token"):
        return token, "the one given to the bridge's --token flag"
    if token := check_token(environ.get("A2A_BRIDGE_TOKEN", ""), "A2A_BRIDGE_TOKEN"):
        return token, "in the bridge's A2A_BRIDGE_TOKEN variable"
    path = Path(args.token_file).expanduser().resolve() if args.token_file else state.token_file
    path.parent.mkdir(parents=True, exist_ok=True)
    return ensure_token(path), f"in {path}"


def _switch(environ: Mapping[str, str], name: str) -> bool:
    value = environ.get(name, "").strip().lower()
    if value not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise SetupError(f'{name} is "{value}". Set it to 1 or 0.')
    return value in ("1", "true", "yes", "on")


def _seconds(environ: Mapping[str, str], name: str, default: float) -> float:
    try:
        return number(float, 0)(environ.get(name, "").strip() or str(default))
    except argparse.ArgumentTypeError as error:
        raise SetupError(f"{name}: {error}. Give it a number of seconds.") from None
