"""What differs between MCP revisions. Up to 2025-11-25 a session opens with `initialize`; later ones are stateless."""

from __future__ import annotations

from hermes_codex.base.errors import InvalidParams, UnsupportedVersion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hermes_codex.base.files import Json

HANDSHAKE_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
REVISIONS = ("2026-07-28", *HANDSHAKE_REVISIONS)
UNSUPPORTED_REVISION = -32022
_PREFIX = "io.modelcontextprotocol/"
_CACHEABLE = ("server/discover", "tools/list", "prompts/list")


class UnknownRevision(UnsupportedVersion):
    def __init__(self, requested: object) -> None:
        super().__init__(f"This server does not speak that MCP revision. Use one of: {', '.join(REVISIONS)}.")
        self.data = {"supported": REVISIONS, "requested": requested}


def agree(requested: object) -> object:
    """Return the revision with which to answer `initialize`."""
    return requested if requested in HANDSHAKE_REVISIONS else HANDSHAKE_REVISIONS[0]


def client_name(holder: Json) -> str:
    """Return the client's name, from the params of `initialize` or the `_meta` of a stateless request."""
    info = holder.get("clientInfo") or holder.get(_PREFIX + "clientInfo")
    name = info.get("name") if isinstance(info, dict) else None
    return name if isinstance(name, str) else ""


def result_fields(method: str, meta: Json, server_info: Json) -> Json:
    """Return the fields that the revision named in a request's `_meta` adds to its result."""
    requested = meta.get(_PREFIX + "protocolVersion")
    if method != "server/discover" and (requested is None or requested in HANDSHAKE_REVISIONS):
        return {}
    if isinstance(requested, str) and requested not in REVISIONS:
        raise UnknownRevision(requested)
    if not isinstance(requested, str) or not isinstance(meta.get(_PREFIX + "clientCapabilities"), dict):
        raise InvalidParams(f'"_meta" must hold {_PREFIX}protocolVersion and {_PREFIX}clientCapabilities.')
    fields = {"resultType": "complete", "_meta": {_PREFIX + "serverInfo": server_info}}
    return fields | ({"ttlMs": 60_000, "cacheScope": "private"} if method in _CACHEABLE else {})
