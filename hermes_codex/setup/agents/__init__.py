"""Reading and changing the settings of Codex, Hermes and Claude Code."""
