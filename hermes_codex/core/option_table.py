"""The definition of each option. It is a plain class, because `dataclasses` would slow the MCP handshake down."""

from __future__ import annotations

import re

SANDBOXES = ("read-only", "workspace-write", "danger-full-access")  # least power first
# Each has a folder of its name in `executors`, with the `Executor` that runs it.
AGENTS = {"codex": "Codex", "claude": "Claude Code"}
DEFAULT = "default"  # the value that takes a choice back
OFF = "off"
_UNCURLED = str.maketrans({"“": '"', "”": '"', "‘": "'", "’": "'", "—": "--"})
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra", "persistent")  # of all known models


class Option:
    """One option. Its line, metadata, flag, tool argument and form field are all made from this."""

    def __init__(
        self,
        name: str,
        placeholder: str,
        meaning: str,
        choices: tuple[str, ...] = (),
        limits: tuple[str, ...] = (),
        *,
        is_list: bool = False,
        is_open: bool = False,
        is_command: bool = False,
    ) -> None:
        self.name, self.placeholder, self.meaning = name, placeholder, meaning
        self.choices = choices  # none for free text
        self.limits = limits  # the choices that can narrow a run, narrowest first
        self.is_list = is_list  # it may be repeated, is for one task only, and is no field of `Options`
        self.is_open = is_open  # its choices are only the usual ones: the agent knows which it takes
        self.is_command = is_command  # a shell command, which a repository remembers for its new conversations

    def spelled(self, value: str) -> str:
        """Return `value` as we spell it, since a phone capitalises words and curls quotes."""
        if self.is_command and value.lower().rstrip(".") in (OFF, DEFAULT):
            return value.lower().rstrip(".")
        if self.is_command:
            return re.sub(r"(?<=[a-zA-Z])[.。]$", "", value.translate(_UNCURLED).strip())
        return value.lower() if value.lower() in (*self.choices, DEFAULT) else value

    def narrows(self, value: str) -> bool:
        return value in self.limits

    def narrower(self, one: str, other: str) -> str:
        return next((limit for limit in self.limits if limit in (one, other)), one)


OPTIONS = {
    option.name: option
    for option in (
        Option("workspace", "PATH", "The folder to work in. It must be inside one that the operator allows."),
        Option(
            "sandbox",
            "MODE",
            "Where commands may write. Use read-only for a question or a review. The operator sets the ceiling.",
            SANDBOXES,
            limits=SANDBOXES[:-1],
        ),
        Option("model", "NAME", f"The model. The value {DEFAULT} goes back to the usual one."),
        Option("agent", "NAME", "Who does the work.", tuple(AGENTS)),
        Option(
            "network",
            "packages|on|off",
            "What commands may reach. By default, nothing outside themselves. Use packages to install dependencies, "
            "and on for anything else. The operator must allow either.",
            ("packages", "on", "off", DEFAULT),
            limits=("off",),
        ),
        Option(
            "effort",
            "LEVEL",
            "How hard the model thinks. More is slower, and uses more of the plan. Each model takes only some.",
            (*EFFORTS, DEFAULT),
            is_open=True,
        ),
        Option(
            "isolate",
            "on|off",
            "Whether to work in a private copy of the repository. Such jobs run side by side, and change the checkout "
            "only at /keep.",
            ("on", "off", DEFAULT),
            limits=("on",),
        ),
        Option(
            "approvals",
            "never",
            "Never stop to ask for approval. What the sandbox refuses then stays undone. Only the operator sets more.",
            ("never", DEFAULT),
            limits=("never",),
        ),
        Option(
            "check",
            "COMMAND",
            "The project's test command, which the bridge itself runs after the agent. It is remembered for the "
            f"repository, until /check {OFF}.",
            is_command=True,
        ),
        Option(
            "repairs",
            "N",
            "How often the agent may try again after a failed check. The default is 2.",
            (*"012345", DEFAULT),
        ),
        Option(
            "setup",
            "COMMAND",
            "A command that the bridge runs once in each new private copy, before the agent. It is remembered for the "
            f"repository, until /setup {OFF}.",
            is_command=True,
        ),
        Option(
            "after",
            "CONTEXT...",
            "Wait until those contexts' tasks have ended well, and start from their combined work, in a private copy. "
            "With no task below it, it only joins them.",
            is_list=True,
        ),
        Option(
            "attach",
            "PATH",
            "A screenshot or a file for this task alone. It must be in a workspace, or be one that Hermes received.",
            is_list=True,
        ),
    )
}
