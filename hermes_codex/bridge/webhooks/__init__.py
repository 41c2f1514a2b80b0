"""Webhooks that tell a caller when a task needs input or has ended."""
