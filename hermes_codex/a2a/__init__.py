"""The A2A dialects, as pure translations to and from the core: 1.0, 0.3 and that of the original."""
