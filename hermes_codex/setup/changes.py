"""The one way in which set-up changes anything: announced, backed up, recorded, and skipped in a dry run."""

from __future__ import annotations

import contextlib
import hashlib
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from hermes_codex.base.files import write_atomic, write_json
from hermes_codex.base.state_dir import StateDir
from hermes_codex.core import records
from hermes_codex.setup.record import BACKUPS, TouchedFile, load_record, record_file


class SetupChanges:
    def __init__(self, state: StateDir, say: Callable[[str], None], *, dry_run: bool) -> None:
        self.state = state
        self.dry_run = dry_run
        self.record = load_record(state)
        self.count = 0
        self.left: dict[str, set[str]] = {}  # each step that is the user's, and the checks of `doctor` that wait for it
        self._say = say
        self._saved = records.dump(self.record)
        self._backups: dict[Path, str] = {}

    def note(self, text: str) -> None:
        self._say(f"  {text}")

    def confirm(self, text: str) -> None:
        """Report what was read back after a change."""
        self.note(f"In force: {text}")

    def leave(self, step: str, until: str = "") -> None:
        """Note a step that only the user can take. The check named `until` is expected to fail before it."""
        self.left.setdefault(step, set()).add(until)

    def will(self, action: str) -> bool:
        """Announce a change. Return False if this is a dry run, and the change must not be made."""
        self.count += 1
        self._say(f"  {'would' if self.dry_run else '-'} {action}")
        return not self.dry_run

    def save(self) -> None:
        if not self.dry_run and (current := records.dump(self.record)) != self._saved:
            self.state.create()
            write_json(record_file(self.state), current)
            self._saved = current

    @contextlib.contextmanager
    def editing(self, path: Path) -> Iterator[None]:
        """Back up `path` and record the block's change. The record is saved first, so an interruption can be undone."""
        now = digest(contents(path))
        touched = self.record.files.setdefault(str(path), TouchedFile(self.back_up(path), now))
        touched.shared |= touched.digest != now
        self.save()
        try:
            yield
        finally:
            touched.digest = digest(contents(path))
            self.save()

    def write(self, path: Path, data: bytes, action: str, mode: int | None = None) -> None:
        """Write a file, unless it holds that data already."""
        if contents(path) != data and self.will(action):
            with self.editing(path):
                replace_contents(path, data, mode)

    def restore(self, path: Path, *, even_if_changed: bool = False) -> bool:
        """Put a file back as it was before our first change. Return False if that would lose someone else's."""
        touched, now = self.record.files.get(str(path)), contents(path)
        if touched is None or not (even_if_changed or (touched.digest == digest(now) and not touched.shared)):
            return False
        original = contents(Path(touched.original)) if touched.original else None
        if touched.original and original is None:
            return False
        if original != now and self.will(f"{'remove' if original is None else 'restore'} {path}"):
            self.back_up(path)
            replace_contents(path, original)
        return True

    def withdraw(self, path: Path) -> None:
        """Undo the writing of a file that is wholly ours. It goes even if its record or its backup was lost."""
        if not self.restore(path, even_if_changed=True) and path.exists() and self.will(f"remove {path}"):
            self.back_up(path)
            replace_contents(path, None)

    def back_up(self, path: Path) -> str:
        """Back up a file once in a run, and return the copy's path. It is in the state directory: it holds secrets."""
        if path not in self._backups:
            self._backups[path] = ""
            if (data := contents(path)) is not None:
                copy = self.state.root / BACKUPS / f"{time.strftime('%Y%m%d-%H%M%S')}-{digest(data)[:8]}-{path.name}"
                self.state.create()
                replace_contents(copy, data)
                self._backups[path] = str(copy)
        return self._backups[path]


def contents(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def read_text(path: Path) -> str:
    """Return a file's text with its BOM, its line ends and any stray bytes, so that `to_bytes` gives the same file."""
    return (contents(path) or b"").decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def digest(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()


def replace_contents(path: Path, data: bytes | None, mode: int | None = None) -> None:
    """Write a file, or remove it for None. A link stays a link, a file keeps its mode, and a new one is private."""
    target = path.resolve()
    if data is None:
        target.unlink(missing_ok=True)
        return
    if mode is None and target.exists():
        mode = stat.S_IMODE(target.stat().st_mode)
    target.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(target, data)
    if mode is not None:
        target.chmod(mode)
