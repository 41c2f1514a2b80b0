"""How to start Codex in its sandbox, and how to read what it did. Start with `executor`."""
