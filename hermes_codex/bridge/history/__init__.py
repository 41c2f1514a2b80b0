"""Reading, counting and deleting many tasks at once. The index is read without the ledger's lock."""
