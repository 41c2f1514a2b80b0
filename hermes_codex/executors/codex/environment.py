"""Decides which variables the commands of a Codex run get, and writes the prelude that their shell reads first.

Codex would give them a snapshot of the person's login shell, which holds every secret and which any run can read. So
that is turned off, and the prelude exports the same variables without the secrets.
"""

from __future__ import annotations

import contextlib
import fnmatch
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.base.files import Json
from hermes_codex.base.loose import object_at, text_at
from hermes_codex.copies.editable import variables_for
from hermes_codex.core.asking import ASK, AUTO
from hermes_codex.core.options import PACKAGES
from hermes_codex.core.settings import codex_home
from hermes_codex.executors.base import Turn
from hermes_codex.executors.codex.config import UserConfig
from hermes_codex.executors.codex.log import LOG_VARIABLE
from hermes_codex.executors.codex.sandbox import Sandbox
from hermes_codex.executors.codex.toml import toml
from hermes_codex.executors.login_shell import exported

_PRELUDE = ".zshenv"  # zsh looks for this name, and bash takes any
_HOOKS = ("BASH_ENV", "ZDOTDIR")


@dataclass(frozen=True)
class Environment:
    """The settings and the files that shape the environment of a run's commands."""

    overrides: tuple[str, ...]  # each follows a -c
    files: Mapping[Path, bytes] = field(default_factory=dict)


def unconfined_environment(turn: Turn, config: UserConfig) -> Environment:
    """Return the person's own environment, for a run that has no sandbox."""
    given = variables_for(turn.in_copy.root, turn.environ) if turn.in_copy else {}
    return Environment((_policy(config, turn.environ, [], given),))


def confined_environment(turn: Turn, config: UserConfig, sandbox: Sandbox, hand_over: str = "") -> Environment:
    """Return the environment of commands in the sandbox. `hand_over` is the script that passes an approved one on."""
    fence, home, theirs = sandbox.fence, sandbox.home, object_at(config.values, "shell_environment_policy", "set")
    given, own = fence.variables(), dict(home.variables if home else {})
    if home:
        given |= home.caches
        # Otherwise uv asks its index whether what it has is still fresh.
        given |= {"UV_OFFLINE": "1"} if sandbox.reach in ("off", "loopback") else {}
    given, own = ({name: one[name] for name in one if name not in theirs} for one in (given, own))
    # A command that Codex lets out must not find the run's own home, so the prelude sets that after the hand-over.
    may_get_out = turn.approvals == AUTO or (turn.approvals == ASK and not hand_over)
    given |= own if turn.shell.name in ("", "sh") and not may_get_out else {}
    exports = {name: value for name, value in turn.shell.exports.items() if not fence.sets(name)}
    turn = replace(turn, shell=replace(turn.shell, exports=exports))
    folder = turn.shown
    if sandbox.reach in ("on", PACKAGES):
        turn, folder = replace(turn, credentials=turn.credentials.with_network()), turn.logins or folder
    assert folder
    return _without_secrets(turn, config, folder, given, hand_over + fence.script() + exported(own))


def approved_environment(turn: Turn, config: UserConfig) -> Environment:
    """Return the environment of an approved command, which has the person's real home, caches and proxy."""
    assert turn.logins
    online = replace(turn, credentials=turn.credentials.with_network())
    return _without_secrets(online, config, turn.logins / ".approved", {}, "")


def _without_secrets(turn: Turn, config: UserConfig, folder: Path, more: Mapping[str, str], script: str) -> Environment:
    """Return the person's environment less their secrets, with `more`. The prelude, in `folder`, ends with `script`."""
    shell = turn.shell
    theirs, credentials = object_at(config.values, "shell_environment_policy"), turn.credentials
    everything = _dotenv(turn.environ) | dict(turn.environ) | object_at(theirs, "set") | dict(shell.exports)
    keys = {text_at(one, "env_key") for one in object_at(config.values, "model_providers").values()}
    secret = [name for name, value in everything.items() if credentials.keeps_back(name, value) or name in keys]
    secret = [name for name in secret if name not in credentials.revealed]
    given, files = credentials.copies_in(folder)
    given |= more
    given |= variables_for(turn.in_copy.root, everything) if turn.in_copy else {}
    # What the user's settings set cannot be excluded, only set again.
    given |= {name: "" for name in secret if name in object_at(theirs, "set")}
    if not shell.name:
        return Environment((_policy(config, turn.environ, secret, given),), files)
    withheld = {*secret, *given, *object_at(theirs, "set"), *_HOOKS}
    exports = {name: value for name, value in shell.exports.items() if name not in withheld and _passes(theirs, name)}
    exports = exports if config.values.get("allow_login_shell", True) else {}
    restored = {name: everything[name] for name in _HOOKS if name in everything}
    prelude = f"unset {' '.join(_HOOKS)}\n{exported(exports | restored)}{script}"
    files[folder / _PRELUDE] = prelude.encode(errors="surrogateescape")
    given |= {"BASH_ENV": str(folder / _PRELUDE), "ZDOTDIR": str(folder)}
    given["SHLVL"] = "1"  # a top-level bash whose input is a socket would read .bashrc, and skip the prelude
    if shell.name == "sh" and "PATH" in exports:  # which reads no prelude
        given["PATH"] = exports["PATH"]
    no_snapshot = ("allow_login_shell=false", "features.shell_snapshot=false")
    return Environment((_policy(config, turn.environ, secret, given), *no_snapshot), files)


def _policy(config: UserConfig, environ: Mapping[str, str], dropped: Iterable[str], given: Mapping[str, str]) -> str:
    """Return the setting that drops and sets these variables, and gives commands the user's log filter, not ours."""
    theirs, names = object_at(config.values, "shell_environment_policy"), [*dropped, LOG_VARIABLE]
    if LOG_VARIABLE in environ and LOG_VARIABLE not in object_at(theirs, "set"):
        given = {**given, LOG_VARIABLE: environ[LOG_VARIABLE]}
    policy: Json = {"set": dict(given)}
    included = list(given) if _patterns(theirs, "include") else []
    if "filters" in theirs:  # the newer form, which merges, and cannot stand beside the older
        policy["filters"] = dict.fromkeys(names, "exclude") | dict.fromkeys(included, "include")
    else:  # a list replaces the user's
        policy["exclude"] = [*_patterns(theirs, "exclude"), *names]
        policy |= {"include_only": [*_patterns(theirs, "include"), *included]} if included else {}
    return f"shell_environment_policy={toml(policy)}"


def _patterns(policy: Json, action: str) -> list[str]:
    older = policy.get("include_only" if action == "include" else action, ())
    return [*older, *(pattern for pattern, own in object_at(policy, "filters").items() if own == action)]


def _passes(policy: Json, name: str) -> bool:
    """Return True if the user's own filters let a variable through."""

    def is_among(patterns: list[str]) -> bool:
        return any(fnmatch.fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)

    return is_among(_patterns(policy, "include") or ["*"]) and not is_among(_patterns(policy, "exclude"))


def _dotenv(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that Codex adds to its own environment as it starts."""
    with contextlib.suppress(OSError):
        text = (codex_home(environ) / ".env").read_text(encoding="utf-8-sig", errors="replace")
        return dict(re.findall(r"(?m)^\s*(?:export\s+)?(\w+)\s*=(.*)", text))
    return {}
