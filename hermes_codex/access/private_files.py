"""Finds the files that a run should not read: stored tasks, the bridge's tokens and the person's credentials."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from hermes_codex.access.credentials import Credentials, find_credentials
from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.files import Json, matching, read_json, write_json
from hermes_codex.base.loose import text_at
from hermes_codex.base.state_dir import StateDir
from hermes_codex.core.settings import Settings, codex_home

# What is hidden of a state directory that cannot be hidden whole.
_PRIVATE_ENTRIES = (
    *("*.token", "inbound.env", "bridge.json", "launch.json", "install.json", "start_bridge.*", "backups"),
    *("live", "tasks", "tasks.json", "index", "runs", "outbox", "held", "holds.json", "attachments", "push", "damaged"),
    *("copies", "seen.json", "chats", "conversations", "workstreams", "inbox", "bridge.log*"),
    *("restraints", "passphrase.json", "permits"),
)
_IN_A_PROFILE = (".env*", "state-snapshots", "backups")  # Hermes copies .env to those folders when it updates


def private_files(settings: Settings, workspace: Path) -> tuple[Path, ...]:
    """Return all that a run in this workspace may not read, for whoever must not hand it on in another way."""
    return (*bridge_files(settings, workspace), *credentials_for(settings, workspace).files)


def credentials_for(settings: Settings, workspace: Path, exports: Mapping[str, str] | None = None) -> Credentials:
    """Return the person's credentials. A workspace among them was chosen on purpose, so it is given back."""
    revealed = (*settings.revealed, str(workspace))
    return find_credentials(settings.environ, hermes_profiles(settings), revealed, exports or {})


def bridge_files(settings: Settings, workspace: Path) -> tuple[Path, ...]:
    """Return the bridge's own files and each copy of its tokens, which nothing gives back.

    The paths exist, and their links are resolved: Codex creates a missing one, and refuses to deny a link.
    """
    state, home = settings.state, codex_home(settings.environ)
    imported = [text_at(_loose_json(marker), "source") for marker in matching(state.root, "imported-*.json")]
    found = [path for path in (settings.token_file, settings.sign_key) if path]
    found += map(Path, _loose_json(state.sidecar_file))
    for folder in (state.root, *(Path(source) for source in imported if source)):
        is_shared = any(needed.is_relative_to(folder) for needed in (workspace, home, CODE_ROOT, Path.home()))
        found += [path for name in _PRIVATE_ENTRIES for path in matching(folder, name)] if is_shared else [folder]
    profiles = list(hermes_profiles(settings))
    found += [path for profile in profiles for name in _IN_A_PROFILE for path in matching(profile, name)]
    # A set-up by hand may have a token in an agent's own settings.
    configs = [home / "config.toml", *(profile / "config.yaml" for profile in profiles)]
    secrets = [token.encode() for token in (settings.token, *settings.inbound_tokens, *_tokens_in(state)) if token]
    found += [config for config in configs if (data := _contents(config)) and any(one in data for one in secrets)]
    return tuple(sorted({path.resolve() for path in found if path.exists()}))


def hide_from_runs(state: StateDir, files: Sequence[Path]) -> None:
    """Note a sidecar's secret files in the state directory, from where the bridge learns to hide them."""
    if files:
        write_json(state.sidecar_file, _loose_json(state.sidecar_file) | {str(path.resolve()): True for path in files})


def hermes_profiles(settings: Settings) -> Iterator[Path]:
    """Yield the folder of each profile, in every Hermes home that we know of."""
    record = _loose_json(settings.state.root / "install.json")
    profiles = record.get("profiles")
    configs = [text_at(one, "config") for one in profiles.values()] if isinstance(profiles, dict) else []
    named = [settings.environ.get("HERMES_HOME", ""), text_at(record, "hermes_home")]
    usual = Path(settings.environ.get("HOME") or Path.home(), ".hermes")
    homes = {usual, *(Path(name).expanduser() for name in named if name), *(Path(c).parent for c in configs if c)}
    for home in {home.parent.parent if home.parent.name == "profiles" else home for home in homes}:
        yield home
        yield from matching(home, "profiles/*")


def _tokens_in(state: StateDir) -> list[str]:
    return [_contents(path).decode("utf-8-sig", "replace").strip() for path in matching(state.root, "*.token")]


def _contents(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return b""


def _loose_json(path: Path) -> Json:
    with contextlib.suppress(OSError, ValueError):
        return read_json(path)
    return {}
