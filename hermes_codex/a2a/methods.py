"""The standard's methods, under their 1.0 names, and what each is called elsewhere."""

from __future__ import annotations

REST_PREFIX = "/a2a"  # because `GET /tasks` belongs to the monitor
_HOOKS = "/tasks/{taskId}/pushNotificationConfigs"

# The 0.3 name, and the HTTP+JSON routes. A GET for a subscription must be tried before the one for a task.
METHODS: dict[str, tuple[str, tuple[str, ...]]] = {
    "SendMessage": ("message/send", ("POST /message:send",)),
    "SendStreamingMessage": ("message/stream", ("POST /message:stream",)),
    "SubscribeToTask": ("tasks/resubscribe", ("POST /tasks/{id}:subscribe", "GET /tasks/{id}:subscribe")),
    "GetTask": ("tasks/get", ("GET /tasks/{id}",)),
    "ListTasks": ("", ("GET /tasks",)),
    "CancelTask": ("tasks/cancel", ("POST /tasks/{id}:cancel",)),
    "CreateTaskPushNotificationConfig": ("tasks/pushNotificationConfig/set", (f"POST {_HOOKS}",)),
    "GetTaskPushNotificationConfig": ("tasks/pushNotificationConfig/get", (f"GET {_HOOKS}/{{id}}",)),
    "ListTaskPushNotificationConfigs": ("tasks/pushNotificationConfig/list", (f"GET {_HOOKS}",)),
    "DeleteTaskPushNotificationConfig": ("tasks/pushNotificationConfig/delete", (f"DELETE {_HOOKS}/{{id}}",)),
    "GetExtendedAgentCard": ("agent/getAuthenticatedExtendedCard", ("GET /extendedAgentCard",)),
}
STANDARD_NAMES = {spelling: name for name, (older, _) in METHODS.items() for spelling in (name, older) if spelling}
STREAMING = ("SendStreamingMessage", "SubscribeToTask")
WAITING = ("SendMessage", *STREAMING)  # each may hold its connection for as long as a task takes
