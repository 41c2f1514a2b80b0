"""How to start Claude Code in its sandbox, and how to read what it did. Start with `executor`."""
