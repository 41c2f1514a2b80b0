"""Uses a `CallHermes` in this process, which is quicker than through a server."""

import re
import threading

from hermes_codex.mcp.catalog import Call
from tests.support.mcp_process import ToolResult


def call_of(message, context="job", *, profile="default", meta=None, cancelled=None, progress=print):
    arguments = {"message": message, "profile": profile} | ({"context_id": context} if context else {})
    return Call(arguments, meta or {}, cancelled or threading.Event(), progress)


def ask(tool, message, context="job", **more):
    return ToolResult(tool.run(call_of(message, context, **more)))


def category(result):
    assert result.failed, result
    return re.match(r"\[(\w+)\] ", result.text)[1]
