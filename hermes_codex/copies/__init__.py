"""Private copies of a repository, and taking back or committing what an agent changed. Start with `Copies`."""

from hermes_codex.copies._bounds import Bounds
from hermes_codex.copies._results import Listed, MergeConflict, NoRepository, Outcome, Place
from hermes_codex.copies._verbs import Copies

__all__ = ["Bounds", "Copies", "Listed", "MergeConflict", "NoRepository", "Outcome", "Place"]
