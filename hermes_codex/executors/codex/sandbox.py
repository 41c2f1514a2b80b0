"""Turns a task's options and the user's Codex settings into the arguments that set a run's sandbox."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.loose import object_at, text_at
from hermes_codex.base.version import PROGRAM
from hermes_codex.core.confinement import InForce, additions
from hermes_codex.core.options import FULL_ACCESS, PACKAGES, READ_ONLY, WORKSPACE_WRITE, Options
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import codex_home
from hermes_codex.executors.base import InCopy, Turn
from hermes_codex.executors.codex.config import ELEVATED, UserConfig, has_rule
from hermes_codex.executors.codex.network import Fence, datagram_sockets, fence_for
from hermes_codex.executors.codex.profile import profile_for, writable_besides
from hermes_codex.executors.codex.toml import as_arguments, toml
from hermes_codex.executors.own_home import OwnHome

_BUILT_IN = {READ_ONLY: ":read-only", WORKSPACE_WRITE: ":workspace", FULL_ACCESS: ":danger-full-access"}
_NOT_HIDDEN = "your credentials, the bridge's tokens and stored tasks are not hidden from a run"


@dataclass(frozen=True)
class Sandbox:
    """How a run is confined."""

    overrides: tuple[str, ...] = ()  # each follows a -c
    profile: str = ""  # the permission profile that they select; without one, `-s` sets the mode
    ignores_rules: bool = False
    added: tuple[str, ...] = ()  # what the user's settings grant beyond the options
    gaps: tuple[str, ...] = ()  # what is not promised here
    reach: str = "off"  # how far its network goes, as `InForce` words it
    hides: bool = False  # the profile is ours, with its denials
    fence: Fence = field(default_factory=Fence)
    home: OwnHome | None = None
    notes: tuple[str, ...] = ()  # for the caller, on a network that is narrower than it should be

    def arguments(self, options: Options) -> list[str]:
        """Return those for `codex exec`."""
        mode = ["-c", f"default_permissions='{self.profile}'"] if self.profile else ["-s", options.sandbox]
        rules = ["--ignore-rules"] if self.ignores_rules else []
        # An administrator's profile takes one more folder in no other way.
        home = ["--add-dir", str(self.home.folder)] if self.home and self.profile and not self.hides else []
        return [*mode, *self.fence.arguments(), *as_arguments(self.overrides), *rules, *home]

    def trial_arguments(self, options: Options) -> list[str]:
        """Return those for `codex sandbox`, which takes only a profile."""
        profile = self.profile or _BUILT_IN[options.sandbox]
        return ["--include-managed-config", "-P", profile, *self.fence.arguments(), *as_arguments(self.overrides)]


def sandbox_for(turn: Turn, config: UserConfig, *, on_windows: bool) -> Sandbox:
    """Return a run's sandbox. Raises SetupError if it would be wider than the task or the operator allows."""
    allowed = config.requirements.get("allowedSandboxModes")
    if allowed and turn.options.sandbox not in allowed:  # Codex would fall back to this too, but drop our profile
        turn = replace(turn, options=replace(turn.options, sandbox=READ_ONLY), home=None)
    options, system = turn.options, "win32" if on_windows else sys.platform
    if options.has_no_sandbox:
        return Sandbox(gaps=(f"There is no sandbox, so {_NOT_HIDDEN}.",), reach="on")
    if "allowedPermissionProfiles" in config.requirements or (on_windows and not config.is_elevated):
        plain = _without_our_profile(turn, config, on_windows=on_windows)
        notes = () if plain.reach == "on" else fence_for(turn, config, system)[1]
        return replace(plain, home=turn.home, notes=notes)
    profile, name = profile_for(turn, config.values), unused_profile_name(config, PROGRAM)
    is_open = profile["network"]["enabled"]
    fence, notes = (Fence(), ()) if is_open else fence_for(turn, config, system)
    if fence.is_up:
        if sockets := datagram_sockets():
            profile = profile_for(replace(turn, hidden=(*turn.hidden, *sockets)), config.values)
        profile["network"] = fence.table(profile["network"], dict(turn.environ))
    added = additions(options, is_open, () if options.sandbox == FULL_ACCESS else writable_besides(profile, turn))
    overrides = (f"permissions.{name}={toml(profile)}", *([ELEVATED] if on_windows else []))
    reach = InForce(options.sandbox, is_open, loopback=fence.has_loopback, hosts=fence.hosts).reach
    return Sandbox(
        overrides, name, added=tuple(added), reach=reach, hides=True, fence=fence, home=turn.home, notes=notes
    )


def unused_profile_name(config: UserConfig, name: str) -> str:
    """Return a name that none of the user's profiles has, since Codex would merge the two."""
    while name in object_at(config.values, "permissions"):
        name += "-run"
    return name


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
    """Return the sandbox where an administrator lists the profiles: Codex ignores `-s`, and any unlisted profile."""
    name = _BUILT_IN[options.sandbox]
    is_limited = options.sandbox == READ_ONLY or options.network in ("off", PACKAGES)
    if is_limited and not object_at(config.requirements, "allowedPermissionProfiles").get(name):
        raise SetupError(say("profile_refused", name=name))
    return Sandbox(profile=name)


def _by_mode(turn: Turn, config: UserConfig) -> Sandbox:
    options = turn.options
    if options.sandbox == READ_ONLY:
        if options.network == "on":
            raise SetupError(say("read_only_offline"))
        return Sandbox()
    older = object_at(config.values, "sandbox_workspace_write")
    has_network = options.network == "on" if options.network else bool(older.get("network_access"))
    roots = tuple(older.get("writable_roots", ()))
    overrides = [f"sandbox_workspace_write.network_access={toml(has_network)}"] if options.network else []
    if turn.home:
        overrides.append(f"sandbox_workspace_write.writable_roots={toml([*roots, str(turn.home.folder)])}")
    added = additions(options, has_network, roots)
    return Sandbox(tuple(overrides), added=tuple(added), reach="on" if has_network else "off")


def _without_our_profile(turn: Turn, config: UserConfig, *, on_windows: bool) -> Sandbox:
    options, is_managed = turn.options, "allowedPermissionProfiles" in config.requirements
    if options.sandbox == FULL_ACCESS:
        raise SetupError(say("full_access_online"))
    why = "Codex's administrator lists the permission profiles, so" if is_managed else "Without the elevated sandbox,"
    if is_managed and not turn.may_be_unconfined:
        raise SetupError(say("allow_unconfined_codex", why=why, risk=_NOT_HIDDEN))
    plain = _managed(options, config) if is_managed else _by_mode(turn, config)
    gaps, overrides = [f"{why} {_NOT_HIDDEN}, and your own permission profile does not apply."], list(plain.overrides)
    ignores_rules = has_rule(codex_home(turn.environ), Path(options.workspace), "prefix_rule", "forbidden|prompt")
    if ignores_rules:
        gaps.append("An allow rule would lift the sandbox, so runs ignore all your rules, forbidding ones too.")
    if on_windows and config.is_elevated:
        overrides.append(ELEVATED)
    elif on_windows:
        gaps.append("Without the elevated sandbox, nothing keeps a run off the network.")
        if not text_at(config.values, "windows", "sandbox"):  # workspace-write would silently become read-only
            overrides.append("windows.sandbox='unelevated'")
    return replace(plain, overrides=tuple(overrides), ignores_rules=ignores_rules, gaps=tuple(gaps))
