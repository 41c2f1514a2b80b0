"""What a message may choose for its conversation, and the limits that the operator set."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.errors import InvalidParams
from hermes_codex.text import one_line

SANDBOXES = ("read-only", "workspace-write", "danger-full-access")  # least power first
AGENTS = {"codex": "Codex", "claude": "Claude Code"}
OPTION_NAMES = ("workspace", "sandbox", "model", "agent")

_OPTION_LINE = re.compile(rf"\s*/({'|'.join(OPTION_NAMES)})(?:[ \t]+([^\r\n]*))?(?:\r?\n|\Z)")
_MODEL = re.compile(r"\w[\w.:/@+\[\]-]{0,127}", re.ASCII)


@dataclass(frozen=True)
class Options:
    workspace: str = ""
    sandbox: str = ""
    model: str = ""  # blank leaves it to the agent's own settings
    agent: str = ""


def split_options(text: str) -> tuple[dict[str, str], str]:
    """The option lines that open a message, and the prompt that follows them."""
    asked: dict[str, str] = {}
    position = 0
    while line := _OPTION_LINE.match(text, position):
        name, value = line[1], (line[2] or "").strip()
        if not value:
            raise InvalidParams(f"/{name} needs a value on the same line, and the task on the lines below it.")
        asked[name] = value[1:-1] if len(value) > 2 and value[0] == value[-1] and value[0] in "\"'`" else value
        position = line.end()
    return asked, text[position:].lstrip("\r\n") if asked else text


@dataclass(frozen=True)
class Policy:
    """The operator's side: the defaults, whose sandbox is also the ceiling, and the folders that may be used."""

    defaults: Options
    other_workspaces: tuple[Path, ...] = ()

    @property
    def roots(self) -> tuple[Path, ...]:
        return (Path(self.defaults.workspace), *self.other_workspaces)

    @property
    def sandboxes(self) -> tuple[str, ...]:
        return SANDBOXES[: SANDBOXES.index(self.defaults.sandbox) + 1]

    def choose(self, remembered: Options | None, asked: Mapping[str, str]) -> Options:
        """The options for one task. What a conversation remembers is held to today's limits too."""
        current = remembered or self.defaults
        if current.sandbox not in self.sandboxes:
            current = replace(current, sandbox=self.defaults.sandbox)
        if asked.get("agent", current.agent) != current.agent:  # one agent's model means nothing to another
            current = replace(current, model=self._default_model(asked["agent"]))
        chosen = replace(current, **asked)
        if asked.get("model") == "default":
            chosen = replace(chosen, model=self._default_model(chosen.agent))
        if chosen.sandbox not in self.sandboxes:
            raise InvalidParams(
                f'The sandbox "{one_line(chosen.sandbox)}" is not allowed. Use one of: {", ".join(self.sandboxes)}. '
                "Only the operator can raise that limit, with --sandbox."
            )
        if chosen.agent not in AGENTS:
            raise InvalidParams(f'There is no agent "{one_line(chosen.agent)}". Use one of: {", ".join(AGENTS)}.')
        if asked.get("model") and not _MODEL.fullmatch(asked["model"]):
            raise InvalidParams(
                f'"{one_line(chosen.model)}" is not a model name. Put the name alone on the /model line.'
            )
        return replace(chosen, workspace=str(self._workspace(chosen.workspace)))

    def _default_model(self, agent: str) -> str:
        return self.defaults.model if agent == self.defaults.agent else ""

    def _workspace(self, name: str) -> Path:
        allowed = (
            f"Allowed: {', '.join(map(str, self.roots))}, and the folders inside. Start the message with a line "
            "/workspace PATH that names one, or have the operator add --allow-workspace DIR."
        )
        try:
            path = self.roots[0] / Path(name).expanduser()
            # Merely looking at a network share would send the user's credentials to its host.
            foreign_share = path.drive.startswith("\\\\") and all(path.drive != root.drive for root in self.roots)
            path = path if foreign_share else path.resolve()
            if not any(path.is_relative_to(root) for root in self.roots):
                raise InvalidParams(f"The workspace {one_line(name, 300)} is outside the allowed folders. {allowed}")
            if path.is_dir():
                return path
        except (OSError, ValueError, RuntimeError):
            pass  # a name that no folder can have
        raise InvalidParams(f"The workspace {one_line(name, 300)} is not an existing folder. {allowed}")
