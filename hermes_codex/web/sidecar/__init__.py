"""The sidecar: a front for outside agents that checks who is calling, and leaves the rest to the bridge."""
