"""Deletes what our programs keep in the state directory. That may be a folder that holds the user's files too."""

from __future__ import annotations

import contextlib
import math
import shutil
import time
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import KEY_PATTERN, TEMPORARY_SUFFIX, matching
from hermes_codex.base.locks import is_held
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.text import count
from hermes_codex.bridge.copying.custody import copies_in
from hermes_codex.bridge.copying.resends import UNTOLD
from hermes_codex.changes.vault import put_back_in, tidy_vaults, vaults_in
from hermes_codex.clients.bridge.background import STARTING_LOCK
from hermes_codex.clients.hermes.a2a import TOKEN_FILES
from hermes_codex.clients.hermes.held import HeldCalls, cancel
from hermes_codex.copies.holdings import COPIES
from hermes_codex.plugin.names import ASKS_FOLDER
from hermes_codex.setup.changes import SetupChanges
from hermes_codex.setup.record import BACKUPS
from hermes_codex.setup.uninstaller import live_runs, stop
from hermes_codex.store.work_area import WorkArea
from hermes_codex.worktree.disk import remove

GUESTS_FILE = "guests.json"  # it stays for as long as a copy does, which may be a guest's
_EXIT_PATIENCE = 2.0  # for a holder to exit: Windows cannot delete its lock until then
_HEX, _DIGIT = "[0-9a-f]", "[0-9]"
_KEYED = f"{KEY_PATTERN}*"
FILES = (
    *(
        "format.json",
        "install.json",
        "launch.json",
        "holds.json",
        "seen.json",
        "imported-*.json",
        "stopped",
        STARTING_LOCK,
    ),
    *("bridge.json", "bridge.lock", "bridge.log*", "sidecar.log*", "start_bridge.sh", "start_bridge.ps1"),
    *("bridge.token", "inbound.token", "sidecar.token", "sidecar.json", "passphrase.json", TOKEN_FILES),
)
# Names such as `tasks` and `backups` are common, so in these folders too only what we would have named so goes.
FOLDERS = {
    **dict.fromkeys(("live", "push", "runs", "inbox", "held", "damaged", "attachments"), (_KEYED,)),
    **dict.fromkeys(("restraints", "permits", "commands", ASKS_FOLDER, UNTOLD), (_KEYED,)),
    **dict.fromkeys(("tasks", "conversations", "workstreams"), (f"{_HEX * 2}/{_KEYED}",)),
    "index": (f"{_DIGIT * 6}.jsonl*", "stale"),
    "turns": (_KEYED, "guard"),
    "outbox": (f"*.{_DIGIT * 20}.jsonl", f"*{_HEX * 8}.lock"),
    BACKUPS: (f"{_DIGIT * 8}-{_DIGIT * 6}-{_HEX * 8}-*",),
}


def purge(changes: SetupChanges) -> None:
    state = changes.state
    if not any(path.exists() for path in (state.format_file, state.token_file, state.inbound_token_file)):
        return
    stop(changes)
    if alive := live_runs(state):
        advice = "Run `start`, then wait for them or `cancel` them, and purge again."
        raise SetupError(f"The history was kept, with {count(alive, 'task')} still running. {advice}")
    _end_held_calls(changes)
    if not changes.will(f"delete the history, the tokens and the backups in {state.root}"):
        return
    has_copies = _delete_copies(changes)
    _delete_work_area(changes, has_copies=has_copies)
    _delete_ours(state)
    spared = (state.copies.name, GUESTS_FILE) if has_copies else ()
    if left := sorted(path.name for path in state.root.iterdir() if path.name not in spared):
        changes.note(f"These were kept, since they may be yours: {', '.join(left)}")
    elif not has_copies:
        state.root.rmdir()


def _end_held_calls(changes: SetupChanges) -> None:
    """Cancel the calls to Hermes that go on, which would write their answers here later."""
    held, outbox = HeldCalls(changes.state), changes.state.outbox
    calls = held.running()
    if not (calls and changes.will(f"cancel {count(len(calls), 'timed-out call')} to Hermes")):
        return
    if not cancel(calls):
        raise SetupError("The history was kept, since a call to Hermes has not stopped yet. Purge again in a moment.")
    deadline = time.monotonic() + _EXIT_PATIENCE
    while any(map(is_held, outbox.glob("*.lock"))) and time.monotonic() < deadline:
        time.sleep(0.05)


def _delete_copies(changes: SetupChanges) -> bool:
    """Delete the private copies, but keep and name those with unkept work. Return True if there are any."""
    copies = copies_in(changes.state)
    copies.upkeep.tidy(lambda _: False, purge=True)
    spared, state = copies.upkeep.listing(), changes.state
    for folder in matching(state.runs, KEY_PATTERN):  # which would pin what the vaults hold
        remove(folder)
    tidy_vaults(state, math.inf)
    for folder in (put_back_in(state), *([] if spared else [vaults_in(state)])):
        remove(folder)
    with contextlib.suppress(OSError):  # it is absent, or not empty
        state.copies.rmdir()
    for copy in spared:
        why = copy.held or f"it has {count(len(copy.unkept), 'changed file')} that your checkout lacks"
        changes.note(f"The private copy {copy.folder} was kept: {why}")
    return bool(spared)


def _delete_work_area(changes: SetupChanges, *, has_copies: bool) -> None:
    """Delete all in the work area but the copies that are still there."""
    root = WorkArea(changes.state).root
    for top in ("own", "guests"):
        _delete_around_copies(root / top)
    if not has_copies:
        (changes.state.root / GUESTS_FILE).unlink(missing_ok=True)
    if [path.name for path in matching(root, ".*") + matching(root, "*")] == [".gitignore"]:
        (root / ".gitignore").unlink()
    with contextlib.suppress(OSError):  # it is absent, or not empty
        root.rmdir()
    if root.exists() and not has_copies:
        changes.note(f"{root} was kept, since what is left in it may be yours.")


def _delete_around_copies(folder: Path) -> None:
    """Empty a caller's folder, or a branch of the tree of guests. Only a leaf has names that are not numbers."""
    if folder.is_symlink() or not folder.is_dir():
        return
    for path in folder.iterdir():
        if path.name.isdecimal() and not path.is_symlink() and path.is_dir():
            _delete_around_copies(path)
        elif path.name != COPIES or not any(path.iterdir()):
            remove(path)
    with contextlib.suppress(OSError):  # it holds a copy
        folder.rmdir()


def _delete_ours(state: StateDir) -> None:
    """Delete the folders first, since the files mark the directory as ours, for another try after a failure."""
    inside = [f"{folder}/{pattern}" for folder, patterns in FOLDERS.items() for pattern in patterns]
    half_written = [f"{name}.{_HEX * 8}{TEMPORARY_SUFFIX}" for name in FILES if not name.endswith("*")]
    for pattern in (*inside, *half_written, *FILES):
        for path in list(state.root.glob(pattern)):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    for folder in (state.root / name for name in FOLDERS):
        for path in (*folder.glob(_HEX * 2), folder):
            with contextlib.suppress(OSError):  # it is absent, or not empty
                path.rmdir()
