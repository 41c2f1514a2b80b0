"""The earlier name of `hermes_codex.stdio_rpc`."""

from hermes_codex.stdio_rpc import EXIT_PATIENCE, LAST_WORDS, Fault, Peer, started

__all__ = ["EXIT_PATIENCE", "LAST_WORDS", "Fault", "Peer", "started"]
