"""Who may read or do what: the files that are hidden from runs, and the checks on callers and approvers."""
