PROGRAM = "hermes-codex-bridge"
VERSION = "1.2.0"
