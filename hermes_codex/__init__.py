"""Lets the Hermes agent and the Codex CLI hand each other work. docs/architecture.md maps the folders."""
