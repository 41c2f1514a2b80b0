"""Finds an installation of the original program."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.state_dir import STATE_VARIABLE, StateDir
from hermes_codex.setup.agents.codex import McpEntry
from hermes_codex.store.original import is_original

_STATE = ".codex-a2a"
_WORKSPACE = re.compile(r"""workspace["']?[\s=,]*(?:"([^"\r\n]+)"|'([^'\r\n]+)')""", re.IGNORECASE)
_PORT = re.compile(r"""(?:--port|\$port|^port)["']?[\s=,]+["']?(\d{2,5})\b""", re.IGNORECASE | re.MULTILINE)
_OUTBOX = {"INBOUND_OUTBOX_FILE": "inbound_outbox.jsonl", "INBOUND_ACK_FILE": "inbound_outbox.ack"}


@dataclass(frozen=True)
class Original:
    state: Path | None = None
    workspace: str = ""
    port: int = 0
    variables: dict[str, str] = field(default_factory=dict)  # that lead our MCP server to its undelivered events


def find_original(state: StateDir, entry: McpEntry | None, workspace: Path) -> Original:
    """Find the original's installation. It is where Codex's entry points, or here if we were unpacked over it."""
    old = entry if entry and entry.is_ours and STATE_VARIABLE not in entry.env else None
    scripts = [Path(word) for word in (old.command if old else ()) if word.endswith("hermes_mcp_server.py")]
    folder = next((script.parent for script in scripts if script.is_absolute()), CODE_ROOT)
    launchers = "\n".join(map(_text_of, _local_launchers(folder)))
    named = [Path(first or second).expanduser() for first, second in _WORKSPACE.findall(launchers)]
    workspaces = [path for path in named if path.is_absolute() and path.is_dir()]
    around = folder.parents if old else ()
    places = [state.root, *(path / "tools" / _STATE for path in (*workspaces, workspace, *around)), folder / _STATE]
    source = next((place for place in places if is_original(place)), None)
    if source and source.parts[-2:] == ("tools", _STATE):
        workspaces.append(source.parents[1])
    ports = re.findall(r":(\d+)", old.env.get("INBOUND_REPORT_URL", "") if old else "") + _PORT.findall(launchers)
    has_outbox = folder != CODE_ROOT and (folder / _OUTBOX["INBOUND_OUTBOX_FILE"]).is_file()
    variables = {name: str(folder / file) for name, file in _OUTBOX.items() if has_outbox}
    return Original(source, str(workspaces[0]) if workspaces else "", int(ports[-1]) if ports else 0, variables)


def starts_a_bridge(path: Path) -> bool:
    """Return True if a Startup entry runs the original. A shortcut or a script may hold its paths as UTF-16."""
    text = (path.name + _text_of(path)).replace("\0", "").lower()
    return "codex_a2a_bridge" in text or ("start_bridge" in text and ("codex" in text or "hermes" in text))


def _local_launchers(folder: Path) -> list[Path]:
    found = (*folder.glob("start_bridge*"), *folder.glob("scripts/start_bridge*"))
    return sorted(path for path in found if "example" not in path.name and path.is_file())


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")
