"""Reads and writes a folder that an agent can change, and runs git on it safely. Measuring and copies build on it."""
