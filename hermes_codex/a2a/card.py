"""Builds the agent card, which is all that a calling model learns of us. It is public, so it names no folder."""

from __future__ import annotations

from hermes_codex.a2a.methods import REST_PREFIX
from hermes_codex.a2a.reading import IMAGE_TYPES
from hermes_codex.base.files import Json
from hermes_codex.base.version import VERSION
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.verbs import VERBS

DESCRIPTION = (
    "Codex, a coding agent on this machine. Send a task as plain text; the reply holds its answer and a receipt of "
    "the files that changed. Reuse the context id for a follow-up. If the reply says that it is still working, do not "
    "send the task again: send the message /wait on the same context until the answer comes."
)
SKILLS = (
    (
        "coding",
        "Writes, debugs, reviews and tests code. State the goal, the context and inputs, the limits, and what to "
        "deliver.",
        ["coding", "debugging", "review", "testing"],
    ),
    (
        "long-jobs",
        "A job may outlast one call. Choose the context id yourself, so that you still have it if a call times out. "
        "A task in the state input-required has a question or needs a person's approval: its status says what to do. "
        "The bridge acts on these whole messages itself, and does not pass them on as prompts. "
        + " ".join(f"{one.usage}: {one.meaning}" for one in VERBS.values()),
        list(VERBS),
    ),
    (
        "options",
        "A message may open with option lines, one to a line, with the task below them. The context remembers them. "
        "They may also be given in the message's metadata. A refusal names what is allowed. "
        + " ".join(
            f"/{one.name} {'|'.join(one.choices) or one.placeholder}: {one.meaning}" for one in OPTIONS.values()
        ),
        list(OPTIONS),
    ),
)


def agent_card(url: str, *, needs_token: bool, push: bool) -> Json:
    """Return the agent card. A2A 1.0 clients read `supportedInterfaces`, and 0.3 clients the fields beside it."""
    card: Json = {
        "name": "Codex CLI",
        "description": DESCRIPTION,
        "version": VERSION,
        "provider": {"organization": "Local Codex", "url": url},
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},  # Hermes takes the first
            {"url": url + REST_PREFIX, "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0"},
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "0.3"},
        ],
        "url": url,
        "protocolVersion": "0.3.0",
        "preferredTransport": "JSONRPC",
        "capabilities": {
            "streaming": True,
            "pushNotifications": push,
            "stateTransitionHistory": False,
            "extendedAgentCard": False,
        },
        "defaultInputModes": ["text/plain", "application/json", *IMAGE_TYPES],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": name, "name": name, "description": text, "tags": tags} for name, text, tags in SKILLS],
    }
    if needs_token:
        scheme = {"type": "http", "scheme": "bearer", "httpAuthSecurityScheme": {"scheme": "bearer"}}
        card["securitySchemes"] = {"bearer": scheme}
        card["security"] = [{"bearer": []}]
        card["securityRequirements"] = [{"schemes": {"bearer": {"list": []}}}]
    return card
