"""Puts our plugin in a Hermes profile, asks Hermes whether it loads, and takes it out again."""

from __future__ import annotations

import contextlib
import json
import shutil
from pathlib import Path

from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json, parse_line
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.version import VERSION
from hermes_codex.core.chat_commands import COMMAND
from hermes_codex.plugin import loader
from hermes_codex.plugin.names import GRANT, NAME
from hermes_codex.setup.agents.hermes import Hermes
from hermes_codex.setup.agents.hermes_edits import HermesEdits
from hermes_codex.setup.agents.hermes_platforms import attended, tool_name
from hermes_codex.setup.changes import SetupChanges

DO_WITHOUT = "To do without it, run `install --no-plugin`."
_ENABLED, _DISABLED = "plugins.enabled", "plugins.disabled"
_MENU = "platforms.telegram.extra.command_menu.priority"
_FILES = ("plugin.yaml", "__init__.py", loader.SETTINGS_FILE)
_MANIFEST = f"""\
name: {NAME}
version: {VERSION}
description: Tells the chat that asked when a task of hermes-codex-bridge ends, and guards Hermes's tools
"""


def add(edits: HermesEdits) -> None:
    """Enable the plugin, let it start a turn in a chat, and write its folder."""
    hermes, changes = edits.hermes, edits.changes
    if NAME not in (enabled := _listed(hermes, _ENABLED)):
        edits.set(_ENABLED, [*enabled, NAME])
    if NAME in (disabled := _listed(hermes, _DISABLED)):
        edits.set(_DISABLED, [name for name in disabled if name != NAME])
    edits.set(GRANT, True)
    if "telegram" in attended(hermes) and COMMAND not in (first := _in_menu(hermes)):
        edits.set(_MENU, [*first, COMMAND])  # or Hermes's own commands fill the menu
    if edits.is_refused:
        return
    settings = json.dumps(_settings(hermes, changes.state), indent=1)
    texts = (_MANIFEST, Path(loader.__file__).read_text(encoding="utf-8"), f"{settings}\n")
    for name, text in zip(_FILES, texts, strict=True):
        path = _folder(hermes.config) / name
        try:
            changes.write(path, text.encode(), f"write the plugin's {path}")
        except OSError as error:
            raise SetupError(f"The plugin cannot be written: {error}. {DO_WITHOUT}") from None


def leave_out(edits: HermesEdits) -> None:
    loss = "a chat is not told when a task ends, and a read-only Codex cannot call Hermes"
    edits.changes.note(f"The plugin is off, so {loss}. `install --plugin` turns it on.")
    edits.take_back(_ENABLED, _DISABLED, GRANT, _MENU)
    remove_files(edits.changes, edits.hermes.config)


def remove_files(changes: SetupChanges, config: Path) -> None:
    """Delete the plugin's folder beside this `config.yaml`, unless the user has put something there."""
    folder = _folder(config)
    paths = [folder / name for name in _FILES if str(folder / name) in changes.record.files]
    if paths and changes.will(f"remove the plugin in {folder}"):
        for path in paths:
            path.unlink(missing_ok=True)
            del changes.record.files[str(path)]
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        with contextlib.suppress(OSError):
            folder.rmdir()
            folder.parent.rmdir()


def report(hermes: Hermes) -> Json | None:
    """Return what the plugin says of itself, or None. Hermes has the plugin's command only once it has loaded it."""
    try:
        return parse_line(hermes.run(NAME).strip().rpartition("\n")[2].encode()) or {}
    except SetupError:
        return None


def problem(hermes: Hermes, state: StateDir, loaded: Json | None) -> str:
    """Return why the plugin is not in force, or "". `loaded` is its report."""
    if loaded is None:
        return f"Hermes does not load the plugin {NAME}. {hermes.command('plugins list')} and its log may say why."
    for name, wanted in _settings(hermes, state).items():
        if loaded.get(name) != wanted:
            return f"The plugin's {name} is {loaded.get(name)}, and should be {wanted}."
    return "" if hermes.get(GRANT) is True else f"{GRANT} is not true, so the plugin cannot tell a chat."


def _settings(hermes: Hermes, state: StateDir) -> Json:
    return {"code": str(CODE_ROOT), "state": str(state.root), "tool": tool_name(hermes)}


def _folder(config: Path) -> Path:
    return config.parent / "plugins" / NAME


def _in_menu(hermes: Hermes) -> list[object]:
    """Return the commands that the person has put first in Telegram's menu. A single one may be a plain word."""
    return [given] if isinstance(given := hermes.get(_MENU), str) and given else _listed(hermes, _MENU)


def _listed(hermes: Hermes, key: str) -> list[object]:
    return listed if isinstance(listed := hermes.get(key), list) else []
