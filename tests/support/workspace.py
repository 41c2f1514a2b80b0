"""A workspace whose changes are measured, and a brute-force account of them to compare with."""

import contextlib
import os
import shutil
from pathlib import Path

from hermes_codex.base.state_dir import StateDir
from hermes_codex.changes.activity import RunActivity
from hermes_codex.changes.measure import Measurement
from hermes_codex.changes.vault import Vault
from hermes_codex.changes.walking import WalkScope

WORDS = ("alpha", "beta gamma", "数据", "a.b", "[x]", "-dash")


class Workspace:
    def __init__(self, root, scratch):
        self.root, self.scratch = Path(root), Path(scratch)
        self.root.mkdir(parents=True, exist_ok=True)

    def write(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def measurement(self, *left_out):
        """As a new bridge would make it. The state directory is beside the scratch folder."""
        vault = Vault.of(StateDir(self.scratch.with_name("state")), self.root)
        return Measurement(self.scratch, vault, WalkScope(self.root, left_out))

    def begin(self):
        self.measurement().begin()

    def end(self, *hints):
        """What changed, taking it all for the run's. `hints` are the files that the agent patched."""
        return self.finish(RunActivity(patched=[str(self.root / hint) for hint in hints], is_alone=True)).changes

    def finish(self, activity, measurement=None):
        return (measurement or self.measurement()).finish(activity, self.scratch.with_name("put back"))

    def contents(self):
        """Every file outside `.git`, with its type, its executable bit and its bytes."""
        found = {}
        for name, entry in _outside_git(self.root):
            if entry.is_symlink():
                found[name] = ("link", os.fsencode(os.readlink(entry)))
            elif entry.is_file():
                executable = os.name != "nt" and entry.stat().st_mode & 0o100
                with open(entry, "rb", buffering=0) as file:
                    found[name] = ("program" if executable else "file", file.read())
        return found

    def copy_files_to(self, other):
        for name in self.contents():
            (other.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.root / name, other.root / name, follow_symlinks=False)

    def scramble(self, random, steps):
        for _ in range(steps):
            files = [self.root / name for name in sorted(self.contents())]
            free = self.root.joinpath(*random.choices(WORDS, k=random.randint(1, 3)))
            if not files or random.random() < 0.3:
                _clear(self.root, free)
                free.write_bytes(_lines(random, random.randint(0, 12)))
            else:
                _disturb(random, random.choice(files), self.root, free)


def _outside_git(folder, above=""):
    with contextlib.suppress(FileNotFoundError, PermissionError), os.scandir(folder) as entries:
        for entry in (one for one in entries if one.name != ".git"):
            if entry.is_dir(follow_symlinks=False):
                yield from _outside_git(entry, f"{above}{entry.name}/")
            else:
                yield above + entry.name, entry


def summary(changes):
    return {file.path: (file.kind, file.added, file.removed) for file in changes.files}


def assert_matches(changes, before, after):
    expected = {
        path: "added" if path not in before else "deleted" if path not in after else "changed"
        for path in before.keys() | after.keys()
        if before.get(path) != after.get(path)
    }
    reported = {file.path: file.kind for file in changes.files}
    for file in changes.files:
        if file.kind == "renamed":
            reported |= {file.path: "added", file.old_path: "deleted"}
        old, new = before.get(file.old_path or file.path, ("", b""))[1], after.get(file.path, ("", b""))[1]
        assert file.added - file.removed == len(new.splitlines()) - len(old.splitlines()), file
    assert reported == expected
    assert (changes.total, changes.unchecked) == (len(changes.files), "")


def _lines(random, count):
    return b"".join(b"line %d\n" % random.randint(10, 99) for _ in range(count))


def _clear(root, path):
    """Make room for a file at `path`, turning files into folders and folders into files as needed."""
    for place in [*reversed(path.parents[: len(path.relative_to(root).parts) - 1]), path]:
        if place.is_symlink() or place.is_file():
            place.unlink()
    shutil.rmtree(path, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)


def _disturb(random, path, root, free):
    action = random.choice(["delete", "move", "edit", "edit", "rewrite", *["chmod", "link"] * (os.name != "nt")])
    if action == "delete" or path.is_symlink():
        path.unlink()
    elif action == "move":
        content = path.read_bytes()
        path.unlink()
        _clear(root, free)
        free.write_bytes(content + _lines(random, random.randint(0, 1)))
    elif action == "edit":
        lines = path.read_bytes().splitlines(keepends=True)
        start = random.randint(0, len(lines))
        lines[start : start + random.randint(0, 2)] = [_lines(random, random.randint(0, 2))]
        path.write_bytes(b"".join(lines))
    elif action == "rewrite":
        path.write_bytes(path.read_bytes())
    elif action == "chmod":
        path.chmod(path.stat().st_mode ^ 0o111)
    else:
        path.unlink()
        path.symlink_to("nowhere")
