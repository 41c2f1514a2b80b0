"""The tools and prompts that a server offers. They are plain classes, as `dataclasses` would slow the handshake."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from threading import Event

    from hermes_codex.base.files import Json

MAX_REPLY = 200_000  # characters of an agent's answer in one result
# Why a call was cancelled, unless it is that the server is stopping.
WITHDRAWN = "withdrawn"  # the client cancelled this call
ORPHANED = "orphaned"  # the server died


class Call:
    """One use of a tool. `arguments` fit its schema and hold its defaults; `meta` is the request's `_meta`.

    `client` is what the calling program calls itself. Once `cancelled` is set the tool has about a second to stop
    its work and return.
    """

    def __init__(
        self, arguments: Json, meta: Json, cancelled: Event, progress: Callable[[str], None], client: str = ""
    ) -> None:
        self.client = client
        self.arguments = arguments
        self.meta = meta
        self.cancelled = cancelled
        self.progress = progress
        self.cause = ""

    def cancel(self, cause: str = "") -> None:
        """Cancel the call. If it is cancelled already, the first cause is kept."""
        if not self.cancelled.is_set():
            self.cause = cause
            self.cancelled.set()


class Tool:
    """One tool. `run` gets its own thread and returns a `text_result`. A BridgeError from it becomes a tool error."""

    def __init__(self, name: str, description: str, schema: Json, run: Callable[[Call], Json], **more: object) -> None:
        self.name = name
        self.schema = schema
        self.run = run
        self.listing = {"name": name, "description": description, "inputSchema": schema, **more}


class Prompt:
    """One prompt. `schema` describes its text arguments, and `render` turns them into the user's message."""

    def __init__(self, name: str, description: str, schema: Json, render: Callable[[Json], str]) -> None:
        self.name = name
        self.description = description
        self.schema = schema
        self.render = render
        arguments = [
            {"name": key, "description": rule.get("description", ""), "required": key in schema["required"]}
            for key, rule in schema["properties"].items()
        ]
        self.listing = {"name": name, "description": description, "arguments": arguments}


class Catalog:
    def __init__(self, name: str, instructions: str, tools: Sequence[Tool], prompts: Sequence[Prompt] = ()) -> None:
        self.name = name
        self.instructions = instructions
        self.tools = {tool.name: tool for tool in tools}
        self.prompts = {prompt.name: prompt for prompt in prompts}


def text_result(*texts: str, failed: bool = False) -> Json:
    """Return a result with a block for each text. With `structuredContent`, Codex would show its model nothing else."""
    return {"content": [{"type": "text", "text": text} for text in texts]} | ({"isError": True} if failed else {})
