"""Webhooks that tell a caller when a task has ended."""
