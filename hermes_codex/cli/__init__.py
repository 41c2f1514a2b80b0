"""The `hermes-codex-bridge` command and its subcommands."""
