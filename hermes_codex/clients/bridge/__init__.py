"""Finding, starting and calling the bridge from our other programs."""
