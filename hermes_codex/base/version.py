PROGRAM = "hermes-codex-bridge"
VERSION = "1.1.0"
