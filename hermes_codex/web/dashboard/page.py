"""Serves the page and its files. They hold no data, so they are open to anyone."""

from __future__ import annotations

import os
from pathlib import Path

from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.errors import NotFound
from hermes_codex.web.http.messages import Request, Response

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
# Not from `mimetypes`: on Windows it reads the registry, where .js is often text/plain.
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html"}
STATIC = Path(__file__).with_name("static")


def page(request: Request) -> Response:
    in_wheel, in_clone = CODE_ROOT / "hermes_codex" / "monitor_ui.html", CODE_ROOT / "monitor_ui.html"
    return _file(in_wheel if in_wheel.exists() else in_clone)


def static_file(request: Request, name: str) -> Response:
    if name not in os.listdir(STATIC) or Path(name).suffix not in MEDIA_TYPES:
        raise NotFound("The dashboard has no such file. Reload the page.")
    return _file(STATIC / name)


def _file(path: Path) -> Response:
    media_type = f"{MEDIA_TYPES[path.suffix]}; charset=utf-8"
    return Response(path.read_bytes(), content_type=media_type, headers={"Content-Security-Policy": POLICY})
