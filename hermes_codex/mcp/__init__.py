"""MCP over stdio: framing, then a session, then a catalog of tools. What a handshake loads must import little."""
