"""Turns a task's options and the user's Codex settings into the arguments that set a run's sandbox."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.core.confinement import additions
from hermes_codex.core.options import FULL_ACCESS, READ_ONLY, WORKSPACE_WRITE, Options
from hermes_codex.errors import SetupError
from hermes_codex.executors.base import InCopy
from hermes_codex.executors.codex_config import UserConfig, has_allow_rule
from hermes_codex.executors.codex_profile import home_in, profile_for, writable_besides
from hermes_codex.executors.codex_toml import toml
from hermes_codex.loose import object_at, text_at
from hermes_codex.settings import codex_home
from hermes_codex.version import PROGRAM

_BUILT_IN = {READ_ONLY: ":read-only", WORKSPACE_WRITE: ":workspace", FULL_ACCESS: ":danger-full-access"}
_NOT_HIDDEN = "the bridge's tokens and stored tasks are not hidden from a run"


@dataclass(frozen=True)
class Sandbox:
    """How a run is confined."""

    overrides: tuple[str, ...] = ()  # each follows a -c
    profile: str = ""  # the permission profile that they select; without one, `-s` sets the mode
    ignores_rules: bool = False
    added: tuple[str, ...] = ()  # what the user's settings grant beyond the options
    gaps: tuple[str, ...] = ()  # what is not promised here
    has_network: bool = False  # where there is no profile to say so

    def arguments(self, options: Options) -> list[str]:
        """For `codex exec`."""
        mode = ["-c", f"default_permissions='{self.profile}'"] if self.profile else ["-s", options.sandbox]
        return [*mode, *self._override_arguments(), *["--ignore-rules"] * self.ignores_rules]

    def trial_arguments(self, options: Options) -> list[str]:
        """For `codex sandbox`, which takes only a profile."""
        return ["-P", self.profile or _BUILT_IN[options.sandbox], *self._override_arguments()]

    def _override_arguments(self) -> list[str]:
        return [word for override in self.overrides for word in ("-c", override)]


def sandbox_for(
    options: Options,
    config: UserConfig,
    hidden: Sequence[Path],
    environ: Mapping[str, str],
    *,
    on_windows: bool,
    readable: Sequence[Path] = (),
    in_copy: InCopy | None = None,
) -> Sandbox:
    """A run's sandbox. Raises SetupError if the options hold a limit that cannot be enforced here."""
    is_managed = "allowedPermissionProfiles" in config.requirements
    allowed = config.requirements.get("allowedSandboxModes")
    if allowed and options.sandbox not in allowed:  # Codex would fall back to this too, but drop our profile
        options = replace(options, sandbox=READ_ONLY)
    if options.sandbox == FULL_ACCESS and options.network != "off":
        return Sandbox(gaps=(f"There is no sandbox, so {_NOT_HIDDEN}.",))
    if on_windows or is_managed or config.problem:
        if options.sandbox == FULL_ACCESS:
            raise SetupError(
                "Codex cannot take the network from danger-full-access on this machine. Nothing was run. "
                "Send the task with /sandbox workspace-write, or with /network default."
            )
        plain = _managed(options, config) if is_managed else _by_mode(options, config)
        return _without_our_profile(plain, options, config, environ, on_windows=on_windows)
    home = home_in(environ)
    profile, name = profile_for(options, config.values, hidden, home, readable, in_copy), PROGRAM
    while name in object_at(config.values, "permissions"):  # Codex would merge the two
        name += "-run"
    roots = () if options.sandbox == FULL_ACCESS else writable_besides(profile, Path(options.workspace), home)
    added = additions(options, profile["network"]["enabled"], roots)
    return Sandbox((f"permissions.{name}={toml(profile)}",), name, added=tuple(added))


def with_trust(sandbox: Sandbox, config: UserConfig, in_copy: InCopy) -> Sandbox:
    """Trust a copy as far as its checkout, so that the project's own settings and rules hold there too."""
    # On Windows, Codex stores these keys in lower case.
    projects = {os.path.normcase(name): one for name, one in object_at(config.values, "projects").items()}
    levels = (text_at(projects, os.path.normcase(one), "trust_level") for one in (in_copy.workspace, in_copy.checkout))
    if not (level := next(filter(None, levels), "")):
        return sandbox
    trust = {str(in_copy.root): {"trust_level": level}}
    return replace(sandbox, overrides=(*sandbox.overrides, f"projects={toml(trust)}"))


def _managed(options: Options, config: UserConfig) -> Sandbox:
    """Where an administrator lists the profiles, Codex ignores `-s` and takes theirs for any that is not listed."""
    name = _BUILT_IN[options.sandbox]
    is_limited = options.sandbox == READ_ONLY or options.network == "off"
    if is_limited and not object_at(config.requirements, "allowedPermissionProfiles").get(name):
        raise SetupError(
            f"Codex's administrator does not allow the permission profile {name}, so this task's limits cannot be "
            "enforced. Nothing was run. Ask them to allow it, or send the task without those limits."
        )
    return Sandbox(profile=name)


def _by_mode(options: Options, config: UserConfig) -> Sandbox:
    if options.sandbox == READ_ONLY:
        if options.network == "on":
            raise SetupError(
                "Codex cannot give a read-only run the network on this machine. Nothing was run. "
                "Send the task with /sandbox workspace-write, or with /network off."
            )
        return Sandbox()
    older = object_at(config.values, "sandbox_workspace_write")
    has_network = options.network == "on" if options.network else bool(older.get("network_access"))
    switch = [f"sandbox_workspace_write.network_access={toml(has_network)}"] * bool(options.network)
    added = additions(options, has_network, tuple(older.get("writable_roots", ())))
    return Sandbox(tuple(switch), added=tuple(added), has_network=has_network)


def _without_our_profile(
    plain: Sandbox, options: Options, config: UserConfig, environ: Mapping[str, str], *, on_windows: bool
) -> Sandbox:
    why = "On Windows," if on_windows else "Codex's administrator lists the permission profiles, so"
    why = f"Codex's settings could not be read ({config.problem}), so" if config.problem else why
    gaps = [f"{why} {_NOT_HIDDEN}, and your own permission profile does not apply."]
    ignores_rules = has_allow_rule(codex_home(environ), Path(options.workspace))
    if ignores_rules:
        gaps.append("An allow rule would lift the sandbox, so runs ignore all your rules, forbidding ones too.")
    # Without one, workspace-write silently becomes read-only. This one needs no administrator.
    needs_kind = on_windows and not config.problem and not text_at(config.values, "windows", "sandbox")
    overrides = (*plain.overrides, *["windows.sandbox='unelevated'"] * needs_kind)
    return replace(plain, overrides=overrides, ignores_rules=ignores_rules, gaps=tuple(gaps))
