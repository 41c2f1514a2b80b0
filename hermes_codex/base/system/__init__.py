"""What differs between systems: files and locks (`host`), `processes`, their `trees`, and other `programs`."""
