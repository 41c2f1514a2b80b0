"""Reading Codex's threads, and delivering into one that is open."""
