"""What a message may choose for its conversation, and the limits that the operator set."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.text import one_line
from hermes_codex.base.words import spaced
from hermes_codex.core.asking import ASK, AUTO
from hermes_codex.core.option_table import AGENTS as AGENTS
from hermes_codex.core.option_table import DEFAULT, OFF, OPTIONS
from hermes_codex.core.option_table import SANDBOXES as SANDBOXES
from hermes_codex.core.sentences import say
from hermes_codex.core.typing_slips import as_meant
from hermes_codex.core.verbs import VERBS

READ_ONLY, WORKSPACE_WRITE, FULL_ACCESS = SANDBOXES
PACKAGES = "packages"  # the network that reaches only package registries


@dataclass(frozen=True)
class Options:
    """The options of one task. A blank one leaves it to the agent's own settings."""

    workspace: str = ""
    sandbox: str = ""
    model: str = ""
    agent: str = ""
    network: str = ""
    effort: str = ""
    isolate: str = ""  # blank leaves it to the operator's --isolate
    approvals: str = ""
    check: str = ""  # a command, or OFF, like `setup`
    repairs: str = ""
    setup: str = ""

    def command(self, name: str) -> str:
        """Return the command that the option `check` or `setup` gives, or "" if there is none."""
        value: str = getattr(self, name)
        return "" if value == OFF else value

    @property
    def has_no_sandbox(self) -> bool:
        """Return True if nothing holds a run in. Full access still has a sandbox when its network is limited."""
        return self.sandbox == FULL_ACCESS and self.network not in ("off", PACKAGES)


OPTION_NAMES = tuple(name for name, option in OPTIONS.items() if not option.is_list)
COMMAND_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.is_command)
MAX_COMMAND = 2_000

_OPTION_LINE = re.compile(rf"/((?a:{'|'.join(OPTIONS)}))(?:@\w+)?(?:[\s:=：]+(.*))?", re.IGNORECASE)
_LINE = re.compile(r"[\s\ufeff]*([^\r\n]*)(?:\r?\n|\Z)")
_MODEL = re.compile(r"\w[\w.:/@+\[\]-]{0,127}", re.ASCII)


def opening_lines(text: str) -> tuple[list[tuple[str, str]], str]:
    """Return the name and value of each option line that opens a message, and the prompt that follows them."""
    lines, position = [], 0
    while (line := _LINE.match(text, position)) and (option := _OPTION_LINE.fullmatch(as_meant(line[1]))):
        name, value = option[1].lower(), (option[2] or "").strip()
        if not value and name in VERBS:  # alone, it is that verb
            break
        if not value:
            raise InvalidParams(say("option_needs_value", option=name))
        value = value.rstrip(".,;!。，") if OPTIONS[name].choices else value
        is_quoted = len(value) > 2 and value[0] + value[-1] in ('""', "''", "``", "“”", "‘’")
        is_quoted = is_quoted and not (OPTIONS[name].is_command and value[0] in value[1:-1])
        is_quoted = is_quoted and (name != "after" or value[0] in "'`‘")  # its double quotes mark single names
        lines.append((name, value[1:-1] if is_quoted else value))
        position = line.end()
    return lines, text[position:].lstrip("\r\n") if lines else text


@dataclass(frozen=True)
class Policy:
    """The operator's limits: the defaults, whose sandbox is also the ceiling, the folders and the network."""

    defaults: Options
    other_workspaces: tuple[Path, ...] = ()
    allow_network: bool = False
    isolate: bool = False  # a task in a repository gets a private copy, unless it says otherwise
    allow_packages: bool = False  # `allow_network` implies it

    @property
    def roots(self) -> tuple[Path, ...]:
        return (Path(self.defaults.workspace), *self.other_workspaces)

    @property
    def sandboxes(self) -> tuple[str, ...]:
        return SANDBOXES[: SANDBOXES.index(self.defaults.sandbox) + 1]

    def choices(self, name: str) -> tuple[str, ...]:
        """Return the values of an option that a message may choose here."""
        networks = () if self.allow_network else ("on",) if self.allow_packages else ("on", PACKAGES)
        refused = {"sandbox": SANDBOXES[len(self.sandboxes) :], "network": networks}
        return tuple(value for value in OPTIONS[name].choices if value not in refused.get(name, ()))

    def inherit(self, remembered: Options | None, asked: Mapping[str, str], limits: Mapping[str, str]) -> Options:
        """Return the remembered options, lowered to what is allowed today, with `asked` and `limits` applied."""
        current = remembered or self.defaults
        if current.sandbox not in self.sandboxes:
            current = replace(current, sandbox=self.defaults.sandbox)
        if current.network not in self.choices("network"):
            current = replace(current, network="")
        agent = asked.get("agent", current.agent)
        if agent != current.agent:  # one agent's model means nothing to another
            current = replace(current, model=self._default_model(agent))
        if asked.get("workspace", current.workspace) != current.workspace:  # nor one project's commands to another
            current = replace(current, **dict.fromkeys(COMMAND_OPTIONS, ""))
        usual = dict.fromkeys(("network", "effort", "isolate", "approvals", "repairs", *COMMAND_OPTIONS), "")
        usual["model"] = self._default_model(agent)
        chosen = replace(current, **{name: usual.get(name, v) if v == DEFAULT else v for name, v in asked.items()})
        return replace(chosen, **{name: OPTIONS[name].narrower(v, getattr(chosen, name)) for name, v in limits.items()})

    def choose(self, remembered: Options | None, asked: Mapping[str, str]) -> Options:
        """Return the options for one task, checked and with the workspace resolved. Raises InvalidParams."""
        chosen = self.inherit(remembered, asked, {})
        if chosen.sandbox not in self.sandboxes:
            raise InvalidParams(
                say("sandbox_refused", name=one_line(chosen.sandbox), choices=", ".join(self.sandboxes))
            )
        if chosen.network in ("on", PACKAGES) and chosen.network not in self.choices("network"):
            raise InvalidParams(say("network_refused" if chosen.network == "on" else "packages_refused"))
        if chosen.approvals in (AUTO, ASK):
            raise InvalidParams(say("approvals_refused"))
        for name, value in asdict(chosen).items():
            option = OPTIONS[name]
            if option.choices and value and value not in option.choices and not option.is_open:
                raise InvalidParams(
                    say("no_such_choice", option=name, name=one_line(value), choices=", ".join(self.choices(name)))
                )
            if option.is_command and (len(value) > MAX_COMMAND or "\0" in value):
                raise InvalidParams(say("bad_command", option=name, most=f"{MAX_COMMAND:,}"))
        if asked.get("model") and not _MODEL.fullmatch(asked["model"]):
            raise InvalidParams(say("bad_model", name=one_line(chosen.model)))
        return replace(chosen, workspace=str(self._workspace(chosen.workspace)))

    def _default_model(self, agent: str) -> str:
        return self.defaults.model if agent == self.defaults.agent else ""

    def _workspace(self, name: str) -> Path:
        allowed = say("workspaces_allowed", folders=", ".join(map(str, self.roots)))
        path = self.inside(self.roots[0], name, self.roots)
        if path is None:
            raise InvalidParams(spaced(say("workspace_outside", name=one_line(name, 300)), allowed))
        if not os.path.isdir(path):
            raise InvalidParams(spaced(say("workspace_missing", name=one_line(name, 300)), allowed))
        return path

    @staticmethod
    def inside(start: Path, name: str, roots: Sequence[Path]) -> Path | None:
        """Return the path that `name` means from `start`, through any links, or None if that is in no root."""
        try:
            path = start / Path(name).expanduser()
            # Merely looking at a network share would send the user's credentials to its host.
            if path.drive.startswith("\\\\") and all(path.drive != root.drive for root in roots):
                return None
            path = path.resolve()
        except (OSError, ValueError, RuntimeError):  # a name that no file can have
            return None
        return path if any(path.is_relative_to(root) for root in roots) else None
