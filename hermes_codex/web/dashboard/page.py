"""Serves the page and its files. They hold no data, so they are open to anyone."""

from __future__ import annotations

from pathlib import Path

from hermes_codex.errors import NotFound
from hermes_codex.web.http.messages import Request, Response

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
# Not from `mimetypes`: on Windows it reads the registry, where .js is often text/plain.
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html"}
_NAMES = """
    base.css controls.css conversation.css layout.css overview.css prose.css api.js app.js call.js charts.js
    conversation-data.js conversation.js deleting.js dialog.js dom.js en.js filters.js format.js icons.js links.js
    list-data.js list.js live.js main.js markdown.js navigation.js notify.js overview.js paging.js parts.js
    progress.js receipt.js results.js sending.js shell.js storage.js timeline.js welcome.js zh.js logo.svg
"""
STATIC_FILES = frozenset(_NAMES.split())
STATIC = Path(__file__).with_name("static")
_PACKAGE = Path(__file__).parents[2]


def page(request: Request) -> Response:
    in_wheel, in_clone = _PACKAGE / "monitor_ui.html", _PACKAGE.parent / "monitor_ui.html"
    return _file(in_wheel if in_wheel.exists() else in_clone)


def static_file(request: Request, name: str) -> Response:
    if name not in STATIC_FILES:
        raise NotFound("The dashboard has no such file. Reload the page.")
    return _file(STATIC / name)


def _file(path: Path) -> Response:
    media_type = f"{MEDIA_TYPES[path.suffix]}; charset=utf-8"
    return Response(path.read_bytes(), content_type=media_type, headers={"Content-Security-Policy": POLICY})
