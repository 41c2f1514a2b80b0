"""Defines the sidecar's flags, and reads them into a Config."""

from __future__ import annotations

import argparse
import contextlib
import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from hermes_codex.access.private_files import hide_from_runs
from hermes_codex.base.errors import BridgeError, SetupError
from hermes_codex.base.loose import text_at
from hermes_codex.base.state_dir import StateDir, check_token, ensure_token, read_token
from hermes_codex.cli.bridge_flags import add_protocol_flags, push_allow_list
from hermes_codex.cli.flag_types import file_path, number
from hermes_codex.clients.http import is_http_url, request_json
from hermes_codex.web.sidecar.config import DEFAULT_PORT, DEFAULT_RATE, Config, read_tokens_file
from hermes_codex.web.sidecar.relay import locate_bridge

_EVERY_ADDRESS = ("0.0.0.0", "::", "")


def add_sidecar_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="default %(default)s; any but loopback needs --require-token")
    add("--port", type=number(int, 0, 65535), default=DEFAULT_PORT, help="default %(default)s; 0 picks one")
    add("--public-url", metavar="URL", type=_url, default="", help="the address for the card, if callers use another")
    add("--tls-cert", metavar="PEM", type=file_path, help="serve HTTPS with this certificate and --tls-key")
    add("--tls-key", metavar="PEM", type=file_path)
    add("--bridge-url", metavar="URL", type=_url, default="", help="default: the bridge on the state directory")
    add("--token", default="", help="the bridge's token; default: found in the state directory")
    add("--require-token", action="store_true", help="confirm that callers need a token, as they do by default")
    credentials = parser.add_mutually_exclusive_group().add_argument
    credentials(
        "--sidecar-token", metavar="TOKEN", help="the callers' token; default: in sidecar.token, made if missing"
    )
    credentials("--tokens-file", metavar="FILE", type=file_path, help="lines of TENANT TOKEN; implies --tenant-mode")
    credentials("--no-auth", action="store_true", help="let every local program run code as you; loopback only")
    add("--tenant-mode", action="store_true", help="keep each tenant's tasks apart, and refuse requests with no tenant")
    rate = "requests a minute for each caller; default %(default)s, and 0 is no limit"
    add("--rate-limit", metavar="N", type=number(int, 0), default=DEFAULT_RATE, help=rate)
    add_protocol_flags(parser, allowed_by_default="nowhere")
    add("--db", metavar="FILE", help="accepted, and not needed")
    add("--check-update", action="store_true", help="accepted, and not needed")
    add("--grpc-port", metavar="PORT", type=number(int, 0, 65535), help="not supported")


def read_config(args: argparse.Namespace, environ: Mapping[str, str]) -> Config:
    """Return the Config for these flags, creating the token file if it is needed and missing."""
    host = "127.0.0.1" if args.host == "localhost" else args.host
    _check_combination(args, host)
    state = StateDir.locate(environ, args.state_dir)
    state.create()
    tokens, token_origin = _tokens(args, state)
    hide_from_runs(state, [path for path in (args.tokens_file, args.sign_key) if path])
    from_variable = environ.get("A2A_BRIDGE_TOKEN", "") if args.bridge_url else ""
    return Config(
        state,
        environ,
        bridge_url=args.bridge_url,
        bridge_token=check_token(args.token or from_variable, "The bridge's token"),
        host=host,
        port=args.port,
        loopback=_is_loopback(host),
        public_url=args.public_url,
        tls_files=(args.tls_cert, args.tls_key) if args.tls_cert else None,
        tokens=tokens,
        token_origin=token_origin,
        tenant_mode=args.tenant_mode or bool(args.tokens_file),
        rate=args.rate_limit,
        push_allow=push_allow_list(args),
        reasoning=args.reasoning,
        tracing=args.tracing,
        sign_key=args.sign_key,
    )


def review(args: argparse.Namespace, config: Config) -> list[str]:
    """Return the operator's warnings about these settings. Raises SetupError if they expose the bridge's token."""
    shares_token = not _tokens_of_bridge(config).isdisjoint(config.tokens)
    same = "A token for the sidecar's callers is also the bridge's, which opens every task. Give the sidecar another."
    if shares_token and _is_exposed(args, config.host):
        raise SetupError(same)
    remarks = {
        f"Warning: {same}": shares_token,
        "Warning: without --tls-cert and --tls-key, tokens and tasks cross the network unencrypted.": (
            not config.loopback and not config.tls_files
        ),
        "Warning: without --tokens-file, a caller can claim to be any tenant.": (
            config.tenant_mode and not args.tokens_file
        ),
        "Every webhook will be refused until --push-allow says where they may go.": config.push_allow == (),
        "--db is not needed: the sidecar keeps no tasks. The bridge has them, in its state directory.": args.db,
        "--check-update is not needed: the sidecar uses no SDK that could fall out of date.": args.check_update,
    }
    return [remark for remark, applies in remarks.items() if applies]


def _check_combination(args: argparse.Namespace, host: str) -> None:
    faults = {
        "gRPC is not available: it needs HTTP/2, which Python's standard library lacks. Leave out --grpc-port; "
        "the official clients also speak JSON-RPC and HTTP+JSON.": args.grpc_port,
        "--no-auth and --require-token contradict each other. Leave one out.": args.no_auth and args.require_token,
        "Other machines could reach this sidecar, so it needs --require-token and cannot have --no-auth.": (
            _is_exposed(args, host) and not args.require_token
        ),
        "--tls-cert and --tls-key go together. Give both.": bool(args.tls_cert) != bool(args.tls_key),
        "A signed card needs the one address that callers use. Give it with --public-url.": (
            args.sign_key and host in _EVERY_ADDRESS and not args.public_url
        ),
    }
    for fault, applies in faults.items():
        if applies:
            raise SetupError(fault)


def _tokens(args: argparse.Namespace, state: StateDir) -> tuple[dict[str, str], str]:
    if args.no_auth:
        return {}, ""
    if args.tokens_file:
        return read_tokens_file(args.tokens_file), f"one for each tenant, in {args.tokens_file}"
    if token := check_token(args.sidecar_token or "", "The --sidecar-token"):
        return {token: ""}, "the one given to --sidecar-token"
    path = state.root / "sidecar.token"
    return {ensure_token(path): ""}, f"in {path}"


def _tokens_of_bridge(config: Config) -> set[str]:
    known = {config.bridge_token, config.environ.get("A2A_BRIDGE_TOKEN", "").strip()}
    known |= {read_token(config.state.token_file), read_token(config.state.inbound_token_file)}
    with contextlib.suppress(BridgeError):  # only the bridge itself knows one that it was given by a flag
        url, key = locate_bridge(config)
        known |= {key, text_at(request_json("GET", f"{url}/monitor-token", timeout=3, token=key).body, "token")}
    return known


def _is_exposed(args: argparse.Namespace, host: str) -> bool:
    """Return True if other machines can reach the sidecar, directly or through a proxy."""
    return not (_is_loopback(host) and _is_loopback(urlsplit(args.public_url).hostname or host))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _url(text: str) -> str:
    if text and (not is_http_url(text) or re.search(r"[^!-~]|[?#@]", text)):
        raise argparse.ArgumentTypeError(f'"{text}" is not a URL such as http://HOST:PORT')
    return text.rstrip("/")
