"""What differs between operating systems: locks, private folders and process trees. Import `host`."""
