"""Sends text and files to a chat, with no model turn.

Hermes offers plugins no way to do that, so all of this rests on its private names, and no other module uses those.
Where one is missing, `is_possible` is False, and a chat is told through a turn of its model instead.
"""

from __future__ import annotations

import asyncio
import re
import tempfile
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from hermes_codex.base.errors import BridgeError
from hermes_codex.core.handouts import Handout
from hermes_codex.plugin.host import TERMINAL, Host, place_of, running_gateway

_ADAPTER_FINDERS = ("_delivery_adapter_for", "_adapter_for_source")  # from 0.22, and before
_PATIENCE = 90.0


class NotPosted(BridgeError):
    """Raised when the chat service, or Hermes, did not take a message."""


def is_supported() -> bool:
    """Return True if this Hermes's gateway has what posting needs. This imports the gateway, so only `doctor` asks."""
    try:
        from gateway.run import GatewayRunner
    except Exception:
        return False
    return _has_methods(GatewayRunner)


class Posting:
    """The way from this process's gateway to its chats. A method that sends raises NotPosted."""

    def __init__(self, host: Host, profile: Path) -> None:
        self._host = host
        self._profile = profile.name if profile.parent.name == "profiles" else None
        self._sources: dict[str, object] = {}

    def is_possible(self, chat: str) -> bool:
        gateway = running_gateway()
        has_parts = all(getattr(gateway, name, None) is not None for name in ("session_store", "_gateway_loop"))
        return chat not in ("", TERMINAL) and has_parts and _has_methods(gateway)

    def send_text(self, chat: str, text: str) -> None:
        self._send(chat, "send", text)

    def send_file(self, chat: str, file: Handout) -> None:
        """Send bytes that the bridge has checked. Hermes itself would send any path that it is given."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = Path(folder, re.sub(r"[^\w.-]+", "_", file.name)[-100:].strip(".") or "file")
            path.write_bytes(file.data)
            self._send(chat, "send_image_file" if file.is_picture else "send_document", str(path))

    def _send(self, chat: str, method: str, content: str) -> None:
        try:
            sending = self._sending(chat, method, content)
            future = asyncio.run_coroutine_threadsafe(sending, running_gateway()._gateway_loop)
            try:
                result = future.result(_PATIENCE)
            finally:
                future.cancel()  # one that is given up is sent again, so it must not arrive late as well
        except Exception as error:
            raise NotPosted(f"Hermes could not post in the chat: {error!r}") from error
        if not result.success:
            raise NotPosted(f"The chat did not take the message: {result.error}")

    def _sending(self, chat: str, method: str, content: str) -> Coroutine[Any, Any, Any]:
        gateway = running_gateway()
        source = self._source(gateway, chat)
        adapter = next(getattr(gateway, name) for name in _ADAPTER_FINDERS if hasattr(gateway, name))(source)
        # Without `notify`, Telegram delivers it silently.
        metadata = (gateway._thread_metadata_for_source(source) or {}) | {"notify": method == "send"}
        sending: Coroutine[Any, Any, Any] = getattr(adapter, method)(source.chat_id, content, metadata=metadata)
        return sending

    def _source(self, gateway: Any, chat: str) -> Any:
        if not (place := place_of(chat)):
            gateway.session_store._ensure_loaded()
            entry, speaker = gateway.session_store._entries.get(chat), self._host.speaker()
            if speaker and speaker.chat == chat:  # a chat whose first message is a command has no session yet
                self._sources[chat] = speaker.source
            return entry.origin if entry else self._sources[chat]
        from gateway.config import Platform
        from gateway.session import SessionSource

        platform, chat_id, thread_id = place
        serves_all_profiles = hasattr(gateway, _ADAPTER_FINDERS[0])
        return SessionSource(
            Platform(platform),
            chat_id,
            chat_type="group" if thread_id else "dm",
            thread_id=thread_id or None,
            profile=self._profile if serves_all_profiles else None,
        )


def _has_methods(gateway: object) -> bool:
    return hasattr(gateway, "_thread_metadata_for_source") and any(hasattr(gateway, one) for one in _ADAPTER_FINDERS)
