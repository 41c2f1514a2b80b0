"""Reading, counting and deleting many tasks at once. Reading uses the index, and never takes the ledger's lock."""
