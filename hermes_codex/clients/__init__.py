"""Our side of talking to other programs: Hermes, by its gateway or its command line, and the bridge."""
