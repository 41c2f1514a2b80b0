"""Reads and writes push notification configs."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from hermes_codex.a2a import reading
from hermes_codex.a2a.audience import Audience
from hermes_codex.a2a.standard import V1, Standard
from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.files import Json, key_for
from hermes_codex.core.task import OPERATOR

MAX_FIELD = 4_096
_NESTED = ("pushNotificationConfig", "push_notification_config")
_INLINE = ("taskPushNotificationConfig", "task_push_notification_config", *_NESTED)


@dataclass(frozen=True)
class Webhook:
    id: str
    url: str = field(repr=False)
    token: str = field(default="", repr=False)
    scheme: str = ""
    credentials: str = field(default="", repr=False)
    dialect: str = V1.name
    owner: str = OPERATOR  # who set it: nobody else sees it, the operator included
    allow: tuple[str, ...] = ()  # the allow-list that it was accepted under

    @property
    def host(self) -> str:
        """Return the host and port, which are all of the URL that may be logged: a path often holds a secret."""
        return urlsplit(self.url).netloc

    def headers(self) -> dict[str, str]:
        headers = {"Content-Type": "application/a2a+json" if self.dialect == V1.name else "application/json"}
        headers |= {"X-A2A-Notification-Token": self.token} if self.token else {}
        return headers | ({"Authorization": f"{self.scheme} {self.credentials}"} if self.credentials else {})


def inline_config(params: Json) -> Json | None:
    """Return the push notification config that came with a message, or None."""
    return reading.field(reading.configuration(params), dict, *_INLINE) or None


def config_to_create(params: Json) -> Json:
    """Return the config in a request to create one. A2A 0.3 nests it, and in 1.0 the params are the config."""
    nested = reading.field(params, dict, *_NESTED)
    return params if nested is None else nested


def ids(params: Json) -> tuple[str, str]:
    """Return the task's id and the config's id. The field "id" names the config in 1.0, and the task in 0.3."""
    config_id = reading.name_field(params, "pushNotificationConfigId", "push_notification_config_id")
    if task_id := reading.name_field(params, "taskId", "task_id"):
        return task_id, config_id or reading.name_field(params, "id")
    if "url" in params or not (task_id := reading.name_field(params, "id")):
        raise InvalidParams('Name the task in "taskId".')
    return task_id, config_id


def read(config: Json, dialect: Standard, audience: Audience) -> Webhook:
    url, authentication = _url(config), reading.field(config, dict, "authentication") or {}
    schemes = reading.field(authentication, list, "schemes") or [authentication.get("scheme")]
    scheme, credentials = _header_text({"scheme": schemes[0]}, "scheme"), _header_text(authentication, "credentials")
    if (scheme or credentials) and not re.fullmatch(r"[\w.+-]+", scheme):
        raise InvalidParams('"authentication" needs a scheme of one word, such as Bearer.')
    return Webhook(
        reading.name_field(config, "id") or key_for(url),  # so that a resend does not add a second one
        url,
        _header_text(config, "token"),
        scheme,
        credentials,
        dialect.name,
        audience.owner,
        audience.push_allow or (),
    )


def write(hook: Webhook, task_id: str, dialect: Standard, *, secrets: bool) -> Json:
    config: Json = {"id": hook.id, "url": hook.url} | ({"token": hook.token} if hook.token and secrets else {})
    if hook.scheme:
        scheme: Json = {"scheme": hook.scheme} if dialect is V1 else {"schemes": [hook.scheme]}
        config["authentication"] = scheme | ({"credentials": hook.credentials} if hook.credentials and secrets else {})
    return {"taskId": task_id} | (config if dialect is V1 else {"pushNotificationConfig": config})


def _url(config: Json) -> str:
    url = _header_text(config, "url")
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url:
            if parts.username is not None:
                raise InvalidParams('A webhook\'s "url" may not hold a user or password. Use "authentication".')
            return url
    except ValueError:
        pass
    raise InvalidParams('A webhook needs a "url" such as http://HOST:PORT/PATH, with spaces percent-encoded.')


def _header_text(holder: Json, name: str) -> str:
    text = reading.field(holder, str, name) or ""
    if len(text) > MAX_FIELD or not (text.isascii() and text.isprintable()):
        raise InvalidParams(f'A webhook\'s "{name}" must be one line of at most {MAX_FIELD:,} ASCII characters.')
    return text
