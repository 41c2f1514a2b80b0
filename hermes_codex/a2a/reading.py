"""Reads requests. One lenient reader serves all three dialects, since their spellings never collide."""

from __future__ import annotations

import base64
import json
from typing import Any, TypeVar

from hermes_codex.base.errors import InvalidParams, UnsupportedContent
from hermes_codex.base.files import Json
from hermes_codex.base.loose import text_at
from hermes_codex.base.text import one_line
from hermes_codex.core.message import Message
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.options import OPTION_NAMES
from hermes_codex.core.task import Image

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
MAX_NAME = 256
T = TypeVar("T")
_KINDS = {str: "a string", dict: "an object", list: "an array", bool: "true or false", int: "a whole number"}


def field(holder: Json, kind: type[T], *names: str) -> T | None:
    """Return the first of these fields that is there and not null."""
    for name in names:
        if (value := holder.get(name)) is not None:
            if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
                raise InvalidParams(f'"{name}" must be {_KINDS[kind]}.')
            return value
    return None


def name_field(holder: Json, *names: str) -> str:
    """Return a field that holds an id, or "" if there is none."""
    value = field(holder, str, *names) or ""
    if len(value) > MAX_NAME:
        raise InvalidParams(f'"{names[0]}" may have at most {MAX_NAME} characters.')
    return value if value.strip() else ""


def texts(holder: Json, name: str) -> tuple[str, ...]:
    """Return the strings in a field that is one string, an array of strings, or absent."""
    value = holder.get(name) or []
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(one, str) for one in values):
        raise InvalidParams(f'"{name}" must be a string, or an array of strings.')
    return tuple(values)


def task_id(params: Json) -> str:
    if found := name_field(params, "id", "taskId", "task_id"):
        return found
    raise InvalidParams('Name the task in "id".')


def history_length(holder: Json) -> int:
    length = field(holder, int, "historyLength", "history_length") or 0
    if length < 0:
        raise InvalidParams('"historyLength" cannot be negative.')
    return length


def configuration(params: Json) -> Json:
    return field(params, dict, "configuration", "config") or {}


def message(params: Json) -> Message:
    sent = field(params, dict, "message")
    if sent is None:
        raise InvalidParams('"message" is missing. Send {"message": {"parts": [{"text": "the task"}]}}.')
    contents = [_part(part) for part in field(sent, list, "parts") or []]
    metadata, settings = field(sent, dict, "metadata") or {}, configuration(params)
    at_once = field(settings, bool, "returnImmediately", "return_immediately")
    return Message.read(
        "\n".join(content for content in contents if isinstance(content, str)),
        images=tuple(content for content in contents if isinstance(content, Image)),
        context_id=name_field(sent, "contextId", "context_id") or name_field(params, "contextId", "context_id"),
        message_id=name_field(sent, "messageId", "message_id"),
        options={name: value for name in OPTION_NAMES if (value := _option_in(metadata, name))},
        limits=_limits_in(params.get("metadata")),
        attach=texts(metadata, "attach"),
        after=texts(metadata, "after"),
        uploads=texts(metadata, "uploads"),
        from_thread=name_field(metadata, "fromThread").lower(),
        sent_from=field(metadata, str, "sentFrom") or "",
        client=field(metadata, str, "inbox"),
        sender=one_line(field(metadata, str, "sender") or "", 60),
        blocking=not at_once and field(settings, bool, "blocking") is not False,
    )


def _option_in(metadata: Json, name: str) -> str | None:
    is_a_count = type(metadata.get(name)) is int and str(metadata[name]) in OPTIONS[name].choices
    return str(metadata[name]) if is_a_count else field(metadata, str, name)


def _limits_in(metadata: object) -> dict[str, str]:
    """Return the limits in a request's own metadata. Options belong in the message's, but no limit is dropped."""
    given = {name: option.spelled(text_at(metadata, name)) for name, option in OPTIONS.items()}
    return {name: value for name, value in given.items() if OPTIONS[name].narrows(value)}


def continued_task(params: Json) -> str:
    return name_field(field(params, dict, "message") or {}, "taskId", "task_id")


def _part(part: Any) -> str | Image:
    if not isinstance(part, dict):
        raise InvalidParams('Each part must be an object, such as {"text": "the task"}.')
    part = field(part, dict, "root") or part
    holder = field(part, dict, "file") or part
    given_type = name_field(holder, "mediaType", "media_type", "mimeType", "mime_type")
    media_type = given_type.partition(";")[0].strip().lower()
    text = field(part, str, "text")
    if text is not None and (not media_type or media_type.startswith("text/") or media_type.endswith("json")):
        return text
    if "data" in part and text is None:
        return json.dumps(part["data"], ensure_ascii=False)
    if field(holder, str, "url", "uri"):
        raise UnsupportedContent(
            "The bridge never fetches a URL. Send an image's bytes, or put the address in the text."
        )
    content = field(holder, str, "raw", "bytes")
    if content is not None and media_type in IMAGE_TYPES:
        return Image(media_type, _standard_base64(content))
    if content is None and not media_type:
        raise InvalidParams('A part has no content. Give it "text".')
    raise UnsupportedContent(
        f'A {"part" if content is None else "file"} of type "{one_line(media_type) or "unknown"}" is not supported. '
        f"Send a text part, a data part, or the bytes of an image ({', '.join(IMAGE_TYPES)})."
    )


def _standard_base64(content: str) -> str:
    """Return an image in standard base64. Protobuf's JSON also allows the URL-safe alphabet, and no padding."""
    bare = "".join(content.split()).rstrip("=")
    try:
        data = base64.b64decode(bare + "=" * (-len(bare) % 4), altchars=b"-_", validate=True)
    except ValueError:
        data = b""
    if not data:
        raise InvalidParams("An image's bytes must be base64, and not empty.")
    return base64.b64encode(data).decode()
