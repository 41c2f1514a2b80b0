"""What differs between systems: locks, private folders, process trees. Import `host` or `processes`."""
