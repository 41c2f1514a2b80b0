"""The one tool of `hermes_mcp_server.py`, as a model reads about it."""

from __future__ import annotations

from hermes_codex.mcp.catalog import Catalog, Tool
from hermes_codex.mcp.schema import object_schema, text_schema

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from hermes_codex.base.files import Json
    from hermes_codex.mcp.catalog import Call

MAX_MESSAGE = 50_000

INSTRUCTIONS = (
    "call_hermes hands a task to the Hermes agent on this machine and waits for its answer. "
    "Never use it to hand back a task that Hermes gave you."
)
DESCRIPTION = """\
Hand a task to the Hermes agent and wait for its answer, which can take minutes. Hermes has its own tools and \
memory, and sees nothing of this conversation but your message.

Never delegate back to the caller: if Hermes gave you this task, do it yourself, and put any question for Hermes in \
your final answer.

Write a message that stands alone, in four parts:
【目标】 the goal
【上下文与输入】 context and inputs; put paths in backticks
【边界与授权】 limits and authority: what Hermes may change, and what it must leave alone
【交付与验收】 the deliverable, and how it will be accepted

To follow up, use the same context_id and add 【已确认】 (what is confirmed so far) and 【本轮目标】 (this turn's \
goal). For an independent review, add -review to the context_id, which gives it a conversation of its own.

A call that ends in [timeout] usually goes on, as its error says. The message /wait, alone and with the same \
context_id, then collects its answer, and /cancel ends it. Neither is sent to Hermes.

An error says whether the work may have run. If it may have, check before you send the task again."""
CONTEXT_ID = (
    "Names a conversation, such as release-notes; the same id continues it. "
    "Left out, a new conversation starts and the reply gives its id."
)


def hermes_catalog(profiles: Sequence[str], run: Callable[[Call], Json]) -> Catalog:
    """Return the catalog of `call_hermes`. With no `profiles`, any name passes, so that a call can be told why."""
    profile: Json = {"type": "string", "description": "Which Hermes profile to ask."}
    if profiles:
        profile |= {"enum": list(profiles), "default": "default" if "default" in profiles else profiles[0]}
    properties = {
        "message": text_schema("The task, with all that Hermes needs to do it.", MAX_MESSAGE),
        "profile": profile,
        "context_id": text_schema(CONTEXT_ID, 64) | {"pattern": "^[A-Za-z0-9._-]+$"},
    }
    tool = Tool("call_hermes", DESCRIPTION, object_schema(properties, "message"), run)
    return Catalog("hermes-mcp-server", INSTRUCTIONS, [tool])
