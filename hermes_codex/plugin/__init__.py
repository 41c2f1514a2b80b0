"""The plugin that runs inside Hermes. It tells the chat that asked when a long task ends, and teaches the options."""
