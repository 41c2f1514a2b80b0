#!/usr/bin/env python3
"""The stdio MCP server that gives Codex the tool `call_hermes`. See docs/mcp.md."""

from hermes_codex.mcp.main import main

if __name__ == "__main__":
    main()
