"""The routes through which another agent talks to the bridge."""
