"""The steps of a run, one module each. Start with `order`."""
