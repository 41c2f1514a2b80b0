"""The agents that do the work: how to start each, and how to read what it prints."""
