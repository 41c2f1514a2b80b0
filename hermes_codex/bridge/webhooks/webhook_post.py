"""Makes one request to a webhook, at an address that the allow-list covers."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from hermes_codex.a2a.dialects import by_version
from hermes_codex.a2a.standard import V1
from hermes_codex.a2a.targets import is_allowed
from hermes_codex.a2a.webhooks import Webhook
from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.jsonrpc import encode
from hermes_codex.clients.http import NoAnswer, NotPermitted, NotSent, open_request, permitted_addresses
from hermes_codex.core.task import Task

TIMEOUT = 15.0


@dataclass(frozen=True)
class Posted:
    """The result of one attempt to call a webhook."""

    outcome: str  # for the log
    try_again: bool = False


def check_target(hook: Webhook) -> None:
    """Raise InvalidParams unless the webhook has an allowed address. Each delivery checks again: a name can move."""
    with contextlib.suppress(NotSent):  # one answer for both, or callers could ask which of our names exist
        if hook.allow and permitted_addresses(hook.url, lambda address: is_allowed(address, hook.allow)):
            return
    raise InvalidParams(
        f"Webhooks may not go to {hook.host}: it has no address on the allow-list. "
        "Use another, or have the operator add it with --push-allow."
    )


def post(hook: Webhook, task: Task, allow: Sequence[str]) -> Posted:
    body = encode((by_version(hook.dialect) or V1).sent(task))
    headers = hook.headers() | ({"traceparent": task.traceparent} if task.traceparent else {})
    try:
        with contextlib.closing(
            open_request("POST", hook.url, body, headers, timeout=TIMEOUT, permit=lambda at: is_allowed(at, allow))
        ) as reply:
            status = reply.status
    except NotPermitted:
        return Posted("it has no address on the allow-list (--push-allow)")
    except (NotSent, NoAnswer) as error:
        # What a broken server sent may echo the credentials, so only a failure to connect is quoted.
        return Posted(str(error) if isinstance(error, NotSent) else "no HTTP answer came", try_again=True)
    if 300 <= status < 400:
        return Posted(f"HTTP {status}, and redirects are not followed")
    return Posted(f"HTTP {status}", try_again=status >= 500 or status in (408, 425, 429))
