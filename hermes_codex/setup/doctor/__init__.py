"""The checks of `doctor`, one module for each side of the bridge."""
