"""The released names of what is now in `hermes_codex.core.changes`."""

from hermes_codex.core.changes import Changes, FileChange, Kind, Method

__all__ = ["Changes", "FileChange", "Kind", "Method"]
