"""The four methods for push notification configs."""

from __future__ import annotations

from hermes_codex.a2a import webhooks
from hermes_codex.a2a.legacy import LEGACY
from hermes_codex.a2a.standard import V1
from hermes_codex.a2a.webhooks import Webhook
from hermes_codex.base.errors import InvalidParams, NotFound, PushNotSupported
from hermes_codex.base.files import Json
from hermes_codex.base.text import one_line
from hermes_codex.bridge.webhooks.webhook_post import check_target
from hermes_codex.web.protocol.call import A2aCall


def create(call: A2aCall) -> Json:
    task_id, _ = _ids(call)
    hook = _accepted(call, webhooks.config_to_create(call.params))
    call.bridge.pusher.add(task_id, hook)
    return webhooks.write(hook, task_id, call.standard, secrets=True)


def get(call: A2aCall) -> Json:
    """Return the named webhook. A2A 0.3 may omit the id, and gets the first."""
    task_id, hook_id = _ids(call)
    if not hook_id and call.dialect is V1:
        raise InvalidParams('Name the webhook in "id", beside "taskId". List the task\'s webhooks to see their ids.')
    for hook in call.bridge.pusher.webhooks(task_id, call.owner):
        if hook_id in ("", hook.id):
            return webhooks.write(hook, task_id, call.standard, secrets=True)
    which = f' "{one_line(hook_id)}"' if hook_id else ""
    raise NotFound(f"Task {task_id} has no webhook{which}. List its webhooks to see their ids.")


def list_all(call: A2aCall) -> Json | list[Json]:
    task_id, _ = _ids(call)
    hooks = call.bridge.pusher.webhooks(task_id, call.owner)
    configs = [webhooks.write(hook, task_id, call.standard, secrets=False) for hook in hooks]
    return {"configs": configs, "nextPageToken": ""} if call.dialect is V1 else configs


def delete(call: A2aCall) -> Json | None:
    task_id, hook_id = _ids(call)
    if not hook_id:
        raise InvalidParams('Name the webhook: in "id" beside "taskId", or in 0.3 in "pushNotificationConfigId".')
    call.bridge.pusher.remove(task_id, call.owner, hook_id)
    return {} if call.dialect is V1 else None


def inline_webhook(call: A2aCall) -> Webhook | None:
    """Return the webhook that came with a message, if any. The original's dialect ignores one."""
    config = None if call.dialect is LEGACY else webhooks.inline_config(call.params)
    if config is None:
        return None
    _require_push(call)
    return _accepted(call, config)


def _ids(call: A2aCall) -> tuple[str, str]:
    _require_push(call)
    task_id, hook_id = webhooks.ids(call.params)
    return call.task(task_id).id, hook_id


def _accepted(call: A2aCall, config: Json) -> Webhook:
    hook = webhooks.read(config, call.standard, call.audience)
    check_target(hook)
    return hook


def _require_push(call: A2aCall) -> None:
    if call.audience.push_allow is None:
        raise PushNotSupported("Push notifications are off. Stream or poll the task, or have the operator add --push.")
