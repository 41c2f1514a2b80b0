"""Puts `[mcp_servers.hermes]` into Codex's configuration, and takes it out again."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.errors import SetupError
from hermes_codex.base.state_dir import STATE_VARIABLE
from hermes_codex.clients.hermes.settings import HermesSettings
from hermes_codex.setup.agents.codex import SERVER, InstalledCodex, McpEntry, names_our_server
from hermes_codex.setup.changes import SetupChanges, contents, read_text, replace_contents, to_bytes
from hermes_codex.setup.formats import toml_edit
from hermes_codex.setup.formats.toml_scan import Key
from hermes_codex.setup.record import CodexRecord, remember

APPROVAL = "default_tools_approval_mode"
OMITTED, DEFERRED = "omit_tools_from", "deferred"  # a deferred tool is shown to the model by its name alone
TIMEOUT_MARGIN = 60  # over HERMES_TASK_TIMEOUT, so that Codex hears why a call timed out
PROFILES = "HERMES_PROFILE_URLS"
URL_VARIABLES = (PROFILES, "HERMES_DEFAULT_URL", "HERMES_A2A_URL", "HERMES_WEB_DEV_URL")
WHAT_APPROVAL_PERMITS = (
    "Codex may now send Hermes any message without asking you. Hermes acts on it with its own tools and approvals, "
    "outside Codex's sandbox. For a read-only Codex, the plugin lets Hermes only read and search."
)


def entry_key(dotted: str = "") -> Key:
    return ("mcp_servers", SERVER, *filter(None, dotted.split(".")))


def register(changes: SetupChanges, codex: InstalledCodex, python: str, variables: Mapping[str, str]) -> None:
    """Write our entry. `variables` go into its `env`, except where the user has a value of their own."""
    entry, record = codex.entry(), changes.record.codex
    if entry and not entry.is_ours:
        advice = "Rename that entry, then run `install` again."
        raise SetupError(f'{codex.config} already has another MCP server named "{SERVER}". {advice}')
    if record is None or entry is None:
        record = CodexRecord(str(codex.config), created=entry is None)
    before = read_text(codex.config)
    wanted = _wanted(changes, record, entry, python, variables)
    try:
        text = _edited(changes, record, before, wanted | _showing_description(before))
    except ValueError as error:
        raise SetupError(f"{codex.config} was left alone: {error}. Add the entry by hand.") from None
    if text != before and not changes.dry_run:
        changes.record.codex = record
        with changes.editing(codex.config):
            _write_checked(codex, text, wanted)
        # A Codex that does not know this key still works, so that is no reason to take the entry back.
        changes.confirm(f"each of those settings{'' if shows_description(codex) else f' but {OMITTED}'}.")
    if toml_edit.value_at(before, entry_key(APPROVAL)) != "approve":
        changes.note(WHAT_APPROVAL_PERMITS)


def unregister(changes: SetupChanges) -> None:
    record = changes.record.codex
    if record is None or changes.restore(config := Path(record.config)):
        return
    before = read_text(config)
    try:
        text = _reverted(record, before)
    except ValueError as error:
        raise SetupError(f"{config} was left alone: {error}. Mend it, then run `uninstall` again.") from None
    if text != before and changes.will(f"take our part of [mcp_servers.{SERVER}] out of {config}"):
        changes.back_up(config)
        replace_contents(config, to_bytes(text))


def shows_description(codex: InstalledCodex) -> bool:
    """Return True if Codex shows its model the description and the parameters of call_hermes."""
    omitted = codex.setting(*entry_key(OMITTED))
    return isinstance(omitted, list) and DEFERRED in omitted


def _showing_description(text: str) -> dict[str, object]:
    """Return the setting that shows the tool's description, keeping whatever else the user has listed in it."""
    listed = toml_edit.value_at(text, entry_key(OMITTED))
    theirs = listed if isinstance(listed, list) else []
    return {OMITTED: theirs if DEFERRED in theirs else [*theirs, DEFERRED]}


def _wanted(
    changes: SetupChanges, record: CodexRecord, entry: McpEntry | None, python: str, variables: Mapping[str, str]
) -> dict[str, object]:
    ours = {key.removeprefix("env."): setting.written for key, setting in record.settings.items()}
    theirs = {name: value for name, value in (entry.env if entry else {}).items() if ours.get(name) != value}
    taken = {*theirs, *(entry.inherited if entry else ())}
    env = {name: value for name, value in variables.items() if name not in taken}
    env[STATE_VARIABLE] = str(changes.state.root)
    urls = changes.record.urls()
    settings = HermesSettings(theirs)
    if taken.isdisjoint(URL_VARIABLES):
        # An entry that named no profile has been offering the default ones, and goes on doing so.
        if urls and (profiles := urls if record.created else settings.profiles | urls) != settings.profiles:
            env[PROFILES] = json.dumps(profiles, ensure_ascii=False)
        elif PROFILES in ours:
            env[PROFILES] = json.dumps(settings.profiles)
    elif missing := {name: url for name, url in urls.items() if url not in settings.profiles.values()}:
        changes.note(f"The entry keeps its own Hermes addresses. To reach {json.dumps(missing)}, edit {PROFILES}.")
    wanted: dict[str, object] = {"command": python, "args": [str(CODE_ROOT / "hermes_mcp_server.py")]}
    wanted[APPROVAL] = "approve"
    if entry is None or entry.tool_timeout < settings.task_timeout + TIMEOUT_MARGIN:
        wanted["tool_timeout_sec"] = math.ceil(settings.task_timeout) + TIMEOUT_MARGIN
    return wanted | {f"env.{name}": value for name, value in env.items()}


def _edited(changes: SetupChanges, record: CodexRecord, text: str, wanted: Mapping[str, object]) -> str:
    for key, value in wanted.items():
        path, spelling = entry_key(key), toml_edit.literal(value)
        if toml_edit.value_at(text, path) != value:
            changes.will(f"set {'.'.join(path)} = {spelling}")
            remember(record.settings, key, toml_edit.spelling_at(text, path) or None, value)
            text = toml_edit.put(text, path, spelling)
    return text


def _write_checked(codex: InstalledCodex, text: str, wanted: Mapping[str, object]) -> None:
    """Write the file, and undo that unless Codex agrees. A trial copy would lack the files that it refers to."""
    before = contents(codex.config)
    replace_contents(codex.config, to_bytes(text))
    try:
        codex.entry()  # its error names the line
        if overridden := [key for key, value in wanted.items() if codex.setting(*entry_key(key)) != value]:
            advice = "Another layer of its settings, such as managed_config.toml, overrides it. Set it there."
            raise SetupError(f"Codex does not show our {', '.join(overridden)}. {advice}")
    except SetupError as error:
        replace_contents(codex.config, before)
        raise SetupError(f"The change to {codex.config} was taken back. {error}") from None


def _reverted(record: CodexRecord, text: str) -> str:
    if not names_our_server(str([toml_edit.value_at(text, entry_key(key)) for key in ("command", "args")])):
        return text
    if record.created:  # with the user's additions, since Codex refuses to start on an entry that has no command
        return toml_edit.remove(text, entry_key())
    for key, setting in reversed(record.settings.items()):
        if toml_edit.value_at(text, path := entry_key(key)) == setting.written:
            text = toml_edit.put(text, path, setting.before) if setting.before else toml_edit.remove(text, path)
    return text if toml_edit.holds_values(text, entry_key("env")) else toml_edit.remove(text, entry_key("env"))
