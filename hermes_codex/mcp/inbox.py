"""The inbox of one kind of MCP client: the tasks whose answers it has yet to collect."""

from __future__ import annotations

from hermes_codex.base.files import key_for
from hermes_codex.base.state_dir import StateDir
from hermes_codex.store.inbox import Box


class Inbox(Box):
    def __init__(self, state: StateDir, client: str) -> None:
        super().__init__(state, key_for(client))
