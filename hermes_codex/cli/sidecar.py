"""Runs the sidecar in this process until it is told to stop."""

from __future__ import annotations

import argparse
import os
import threading

from hermes_codex.base.invocation import typed_command
from hermes_codex.base.version import VERSION
from hermes_codex.cli import terminal
from hermes_codex.cli.bridge_log import logging_to
from hermes_codex.cli.foreground import announce, stopped_by_signals, wait_until
from hermes_codex.cli.sidecar_flags import add_sidecar_flags, read_config, review
from hermes_codex.clients.http import NotSent
from hermes_codex.web.sidecar.app import serving
from hermes_codex.web.sidecar.config import Config
from hermes_codex.web.sidecar.relay import locate_bridge


def sidecar(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    add_sidecar_flags(parser)
    exposed = "--host 0.0.0.0 --require-token --tokens-file tenants.txt --tls-cert cert.pem --tls-key key.pem"
    terminal.examples(parser, "", "--push-allow loopback", exposed, more="The bridge runs the tasks: start it too.")
    args = parser.parse_args(arguments)
    config = read_config(args, os.environ)
    remarks, stopping = review(args, config), threading.Event()
    with (
        logging_to(config.state.root / "sidecar.log", [config.bridge_token, *config.tokens], verbose=args.verbose),
        stopped_by_signals(stopping),
        serving(config) as server,
    ):
        announce(f"hermes-codex-bridge {VERSION} sidecar is listening on {server.url}", _facts(config), remarks)
        wait_until(stopping)
    return 0


def _facts(config: Config) -> dict[str, str]:
    try:
        bridge = locate_bridge(config)[0]
    except NotSent as error:
        bridge = f"{error}; requests fail until `{typed_command()} start`"
    return {
        "Bridge": bridge,
        "Public URL": config.public_url,
        "Token": config.token_origin or "none: any local program can run code as you",
        "Tenants": "kept apart, but they share this machine's files" if config.tenant_mode else "",
        "Webhooks to": ", ".join(config.push_allow or ()),
    }
