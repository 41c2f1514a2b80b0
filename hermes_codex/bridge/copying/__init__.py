"""The bridge's use of `copies`: where each run works, and the verbs on what it changed."""
