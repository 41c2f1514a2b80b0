"""The page at /ui, and the routes that only it uses."""
