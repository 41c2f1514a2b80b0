"""What every other folder uses: files, locks, text, errors, JSON-RPC and the operating system."""
