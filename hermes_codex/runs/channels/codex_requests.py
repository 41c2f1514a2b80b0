"""Reads the requests of `codex app-server`. No reply here is one that Codex would remember, or save as a rule."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping

from hermes_codex.base.files import Json
from hermes_codex.base.loose import object_at, text_at
from hermes_codex.core.sentences import say

_ONCE = ({"decision": "accept"}, {"decision": "decline"})


def read(method: str, params: Json, patches: Mapping[str, list[Json]], plan: Json) -> tuple[Json, Json, Json] | None:
    """Return the request as a person sees it, and the replies that grant and deny it. None if it is no approval."""
    about = {"folder": text_at(params, "cwd") or plan["folder"], "reason": text_at(params, "reason")}
    if method == "item/commandExecution/requestApproval":
        return about | _command(params, plan), *_ONCE
    if method == "item/fileChange/requestApproval" and (changes := patches.get(text_at(params, "itemId"))):
        root = text_at(params, "grantRoot")
        allows = say("allows_patch") + (say("allows_more", root=root) if root else "")
        return about | {"kind": "patch", "subject": "\n".join(map(_change, changes)), "allows": allows}, *_ONCE
    if method == "item/permissions/requestApproval":
        wanted, allows = object_at(params, "permissions"), say("allows_permissions")
        request = about | {"kind": "permissions", "subject": _shown(wanted), "allows": allows}
        return request, {"permissions": wanted, "scope": "turn"}, {"permissions": {}, "scope": "turn"}
    if method == "mcpServer/elicitation/request" and text_at(params, "_meta", "codex_approval_kind"):
        subject = f"{text_at(params, 'message')}\n{_shown(object_at(params, '_meta', 'tool_params'))}"
        request = about | {"kind": "tool", "subject": subject, "allows": say("allows_tool")}
        return request, {"action": "accept", "content": {}}, {"action": "decline"}
    return None


def verdict_in(params: Json) -> Json:
    """Return the decision of Codex's own reviewer, with the fields of `core.asking.Decision`."""
    action, review = object_at(params, "action"), object_at(params, "review")
    risk = text_at(review, "riskLevel")
    return {
        "id": text_at(params, "reviewId")[:8],
        "kind": "command" if "command" in action else "tool",
        "subject": text_at(action, "command") or json.dumps(action, ensure_ascii=False),
        "verdict": "approved" if review.get("status") == "approved" else "denied",
        "by": say("by_reviewer") + (say("rated_risk", risk=risk) if risk else ""),
        "text": text_at(review, "rationale"),
    }


def _command(params: Json, plan: Json) -> Json:
    subject, host = text_at(params, "command"), text_at(params, "networkApprovalContext", "host")
    allows = say("allows_command")
    if approved := plan.get("approved"):
        allows = say("allows_in_copy" if approved["in_copy"] else "allows_but_hidden")
    if host:
        subject, allows = subject or f"a connection to {host}", say("allows_host") + host
    elif params.get("kind") == "writeStdin":
        allows = say("allows_input")
    return {"kind": "command", "subject": subject, "allows": allows}


def _change(change: Json) -> str:
    moved_to = text_at(change, "kind", "move_path")
    paths = " -> ".join(os.path.realpath(one) for one in (text_at(change, "path"), moved_to) if one)  # not a link's
    heading = f"{text_at(change, 'kind', 'type')} {paths}"
    lines = text_at(change, "diff").removesuffix("\n").split("\n")
    return "\n".join([heading, *(f"    {line}" for line in lines)])  # so that no line can pass for a heading


def _shown(value: Json) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False)
