#!/usr/bin/env python3
"""Hermes to Codex: the bridge, and with a subcommand its command line. Try --help."""

import sys

from hermes_codex.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
