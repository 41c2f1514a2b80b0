"""Turns a message that asks for work into a queued task."""
