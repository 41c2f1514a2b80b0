"""Makes text and links that name one folder name another, such as a copy for its checkout."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from urllib.parse import quote_from_bytes

from hermes_codex.worktree.paths import folder_of


def redirected(content: bytes, old: Path, new: Path) -> bytes:
    """Return text with the path `new` for `old`, also as source code, JSON or a URL spells it. Binary data stays."""
    if b"\0" in content:
        return content
    spellings = dict(zip(_spellings_of(old), _spellings_of(new), strict=True))
    pattern = rb"(?<![\w.-])(?:%s)(?![\w-]|\.\w)" % b"|".join(map(re.escape, spellings))
    return re.sub(pattern, lambda found: spellings[found[0]], content)


def link_target(link: str) -> str:
    """Return where a symbolic link or a junction leads, as it is written."""
    return os.readlink(link).removeprefix("\\\\?\\")


def retargeted(target: str, path: str, old: Path, new: Path) -> str:
    """Return the target with which the link `path` means in the folder `new` what it meant in `old`."""
    place = Path(os.path.normpath(old / folder_of(path) / target))
    if not place.is_relative_to(old):
        return target if os.path.isabs(target) else str(place)
    return str(new / place.relative_to(old)) if os.path.isabs(target) else target


def _spellings_of(folder: Path) -> list[bytes]:
    """Return the ways to write a path. The plainest is last, so that it wins where two are alike."""
    plain, slashed = os.fsencode(folder), os.fsencode(folder.as_posix())
    in_json, in_url = json.dumps(str(folder))[1:-1].encode(), quote_from_bytes(slashed, "/:").encode()
    return [in_url, in_json, slashed, plain.replace(b"\\", b"\\\\"), plain]
