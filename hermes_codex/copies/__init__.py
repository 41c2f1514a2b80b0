"""Private copies of a repository, and taking back or committing what an agent changed. Start with `verbs.Copies`."""
