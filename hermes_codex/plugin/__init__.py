"""The plugin that runs inside Hermes. It tells a chat of its tasks, teaches the options, and guards Hermes's tools."""
