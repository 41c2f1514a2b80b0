"""A file that the bridge hands to a caller, and which files it hands over unasked."""

from __future__ import annotations

import base64
from dataclasses import dataclass
from pathlib import PurePosixPath

PICTURES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
REPORTS = {".md": "text/markdown", ".html": "text/html", ".csv": "text/csv", ".pdf": "application/pdf"}
REPORTS |= {".svg": "image/svg+xml"}


@dataclass(frozen=True)
class Handout:
    """A file in a reply. It is never stored."""

    name: str
    base64: str

    @classmethod
    def of(cls, name: str, data: bytes) -> Handout:
        return cls(name, base64.b64encode(data).decode())

    @property
    def data(self) -> bytes:
        return base64.b64decode(self.base64)

    @property
    def media_type(self) -> str:
        return (PICTURES | REPORTS).get(_suffix(self.name), "application/octet-stream")

    @property
    def is_picture(self) -> bool:
        return _suffix(self.name) in PICTURES


def is_report_or_picture(path: str) -> bool:
    return _suffix(path) in PICTURES | REPORTS


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()
