PROGRAM = "hermes-codex-bridge"
VERSION = "1.0.0"
