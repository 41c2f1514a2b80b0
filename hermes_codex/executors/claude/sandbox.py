"""Builds the settings that confine one run of Claude Code: its sandbox for commands, and rules for its other tools."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.access.credentials import except_for, home_in
from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.loose import object_at, objects_at, text_at
from hermes_codex.base.path_patterns import is_within
from hermes_codex.copies.editable import variables_for, with_startup
from hermes_codex.core.asking import ASK
from hermes_codex.core.confinement import InForce
from hermes_codex.core.options import FULL_ACCESS, READ_ONLY, WORKSPACE_WRITE, Options
from hermes_codex.core.sentences import say
from hermes_codex.executors.base import Grants, Turn
from hermes_codex.executors.claude.leftovers import git_folders
from hermes_codex.executors.claude.rules import (
    claude_home,
    fixed_part,
    patterns_for,
    place_of,
    places_of,
    project_denials,
    rule_for,
)
from hermes_codex.executors.claude.survey import Survey, own_variables
from hermes_codex.executors.login_shell import exported

EDITORS = ("Edit", "Write", "NotebookEdit")
WEB_TOOLS = ("WebFetch", "WebSearch")
CODEX_FOLDERS = (".codex", ".agents")  # what is planted there would widen a later run of Codex
# Each overrides what the user may have set.
_SWITCHES = {
    "enabled": True,
    "failIfUnavailable": True,
    "allowUnsandboxedCommands": False,
    "limits": "all",
    "enableWeakerNestedSandbox": False,
    "enableWeakerNetworkIsolation": False,
    "allowAppleEvents": False,
    "filesystem": {"disabled": False},
}
_VARIABLES = {
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",  # so a request shows the right folder, and no other is littered
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # it is written outside the workspace, and the person's sessions read it
}
_OWN_SECRETS = ("ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_MESSAGING_TOKEN")
# The sandbox has commands skip its proxy for private addresses, such as a mirror's, but they have no other way out.
_USE_THE_PROXY = dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1,::1,169.254.0.0/16")
# Claude Code must write in /tmp after each command, and the sandbox makes the others itself.
_NEVER_GUARDED = tuple(map(Path, ("/tmp", "/private/tmp", "/dev", "/proc", "/sys")))
_UNCONFINED = say("claude_ran_unconfined")
_CANNOT_APPROVE = say("claude_cannot_approve")


@dataclass(frozen=True)
class Confinement:
    """What holds one run in. Without a sandbox it is only rules, which bind the file tools."""

    permissions: Json = field(default_factory=dict)
    sandbox: Json = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[Path, bytes] = field(default_factory=dict)
    expected: InForce | None = None  # with the network and the folders that Claude Code reported beforehand
    unreadable: tuple[Path, ...] = ()  # what we hide, and the patterns that the user does
    secrets: tuple[str, ...] = ()  # the names of the variables that not even an approved command gets
    writable: tuple[Path, ...] = ()  # besides the workspace
    can_approve: bool = False  # a person can let a command out
    notes: tuple[str, ...] = ()  # for the caller


def wants_sandbox(options: Options) -> bool:
    return options.sandbox != FULL_ACCESS or options.network == "off"


def _is_offline(options: Options) -> bool:
    """Return True if not even the user's own settings may open the network."""
    return options.network == "off" or (options.sandbox == READ_ONLY and options.network != "on")


def switches_for(options: Options) -> tuple[Json, Json]:
    """Return the settings that name no path, and the locks, which keep lists of the user's from merging with ours."""
    network: Json = {"strictAllowlist": True, "allowAllUnixSockets": False}
    locks: Json = {"allowManagedExcludedCommandsOnly": True}
    if options.network == "on":
        network |= {"allowedDomains": ["*"], "allowLocalBinding": True}
    elif _is_offline(options):
        network |= {"deniedDomains": ["*"], "allowLocalBinding": False}
        locks["network"] = {"allowManagedDomainsOnly": True}
    return {"sandbox": _SWITCHES | {"network": network}}, {"sandbox": locks}


def refusal_of(options: Options, survey: Survey, *, may_be_unconfined: bool) -> str:
    """Return why a task with these options must not run, or "" if it may."""
    if survey.obstacle and not may_be_unconfined:
        return say("claude_unconfined", why=survey.obstacle) + "\n" + say("allow_unconfined_claude")
    # A read-only run without a sandbox has no tool that could use the network.
    if survey.obstacle and options.network == "off" and options.sandbox != READ_ONLY:
        return say("claude_no_sandbox")
    if not survey.obstacle and "*" in survey.hosts and _is_offline(options):
        return say("claude_own_proxy")
    return ""


def rules_alone(turn: Turn, session_id: str) -> Confinement:
    """Return what can be kept from a run that has no sandbox."""
    denials = _denials(turn, [*turn.hidden, *turn.credentials.files], _guarded(turn, []), session_id)
    network = [say("claude_network_idle")] if turn.options.network == "on" else []
    variables = variables_for(turn.in_copy.root, turn.environ) if turn.in_copy else {}
    return Confinement({"deny": denials}, variables=variables, notes=(_UNCONFINED, *network))


def confinement_for(turn: Turn, survey: Survey, session_id: str, scratch: Sequence[Path]) -> Confinement:
    """Return a run's sandbox and rules. Its commands may write in `scratch` too.

    Raises SetupError if the user's settings open what nothing may give back.
    """
    assert turn.shown
    options, workspace, theirs = turn.options, Path(turn.options.workspace), _UserPaths(turn, survey)
    hidden = _hidden(turn, theirs)
    writable = [Path("/")] if options.sandbox == FULL_ACCESS else theirs.writable
    guarded = _guarded(turn, writable)
    if options.sandbox == READ_ONLY:
        guarded += [workspace, *(piece for root in writable for piece in except_for(root, _NEVER_GUARDED))]
        writable = []
    online = turn.credentials.with_network()
    if survey.hosts:
        turn = replace(turn, credentials=online)
    variables, files = _variables(turn, survey)
    own = [*([turn.home.folder] if turn.home else []), *scratch]
    # A denial or a rule would beat a grant inside it. Around those, only what is otherwise writable needs one.
    exposed = [
        path
        for path in guarded
        if not any(is_within(one, path) for one in own) or _meets(path, [workspace, *writable, *_NEVER_GUARDED])
    ]
    unwritable = [piece for path in exposed for piece in except_for(path, own)]
    logins = [turn.logins.parent] if turn.logins and not survey.hosts else []
    secrets = _secrets(turn, survey)
    # Only an identifier can be withheld. Any other name is given an empty value.
    named = [name for name in secrets if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]
    can_approve = turn.approvals == ASK and sys.platform == "linux" and not survey.approves_by_hook
    # Unless the user chose it, Claude Code's own list of credentials is left out: it would defeat --reveal.
    preset = text_at(survey.settings, "sandbox", "credentials", "preset") or "none"
    sandbox = switches_for(options)[0]["sandbox"] | {"allowUnsandboxedCommands": can_approve}
    sandbox["credentials"] = {"preset": preset, "envVars": [{"name": name, "mode": "deny"} for name in named]}
    sandbox["filesystem"] = sandbox["filesystem"] | {
        "denyRead": _texts([*hidden, *logins, *theirs.twins]),
        "allowRead": _texts([_own_outputs(turn, session_id)]),
        "denyWrite": _texts(unwritable),
        "allowWrite": _texts([*own, *(writable if options.sandbox == FULL_ACCESS else [])]),
    }
    may_fetch = patterns_for("WebFetch", survey.listed("permissions", "allow")) and not _is_offline(options)
    roots = [root for root in writable if not any(is_within(root, place) for place in (workspace, *guarded))]
    # A read-only run has no edit tools, and such a rule would refuse a command before a person could approve it.
    denials = _denials(turn, [*hidden, *logins], [] if options.sandbox == READ_ONLY else unwritable, session_id)
    if copy := turn.in_copy:
        denials += (rule_for("Read", copy.root, f"/{twin.relative_to(copy.root)}") for twin in theirs.twins)
    return Confinement(
        _permissions(turn, survey, denials, can_approve=can_approve),
        sandbox,
        variables | dict.fromkeys(set(secrets) - set(named), ""),
        files,
        InForce(
            options.sandbox,
            bool(survey.hosts or may_fetch),
            () if options.sandbox == FULL_ACCESS else tuple(_texts(roots)),
            loopback=sys.platform == "linux",
        ),
        (*hidden, *theirs.unreadable, *theirs.twins),
        tuple(_secrets(replace(turn, credentials=online), survey)),
        tuple(writable),
        can_approve,
        (_CANNOT_APPROVE,) if turn.approvals == ASK and not can_approve else (),
    )


def grants_for(turn: Turn, survey: Survey) -> Grants:
    """Return what a run's sandbox lets it do, leaving its own home aside. Without a sandbox there is no such home."""
    theirs = _UserPaths(turn, survey)
    folders = () if survey.obstacle else (Path(turn.options.workspace), *theirs.writable)
    return Grants(folders, (Path(os.path.realpath("/tmp")),), bool(survey.hosts), reads_all=not theirs.unreadable)


def _meets(path: Path, places: Iterable[Path]) -> bool:
    return any(is_within(path, place) or is_within(place, path) for place in places)


class _UserPaths:
    """The places that the user's settings, or the administrator's, open and close."""

    def __init__(self, turn: Turn, survey: Survey) -> None:
        workspace, folder, home = Path(turn.options.workspace), claude_home(turn.environ), home_in(turn.environ)

        def listed(name: str) -> list[Path]:
            return [place_of(one, folder, home) for one in survey.listed("sandbox", "filesystem", name)]

        def ruled(tool: str, kind: str) -> list[Path]:
            patterns = filter(None, patterns_for(tool, survey.listed("permissions", kind)))
            places = (place for one in patterns for place in places_of(one, workspace, folder, home))
            return [place_of(str(place), folder, home) for place in places]

        added = [place_of(one, workspace, home) for one in survey.listed("permissions", "additionalDirectories")]
        self.granted = [*listed("allowWrite"), *ruled("Edit", "allow"), *added]
        files = objects_at(survey.settings, "sandbox", "credentials", "files")
        self.writable = sorted({root for root in map(fixed_part, self.granted) if root.exists()})
        self.readable = listed("allowRead")
        self.unreadable = [*listed("denyRead"), *ruled("Read", "deny")]
        self.unreadable += [place_of(text_at(one, "path"), folder, home) for one in files if text_at(one, "path")]
        self.twins: list[Path] = []  # what they deny in the checkout is denied in its copy too
        if copy := turn.in_copy:
            inside = (one for one in self.unreadable if copy.checkout in one.parents and copy.root not in one.parents)
            self.twins = [copy.root / one.relative_to(copy.checkout) for one in inside]


def _hidden(turn: Turn, theirs: _UserPaths) -> list[Path]:
    """Return all that is hidden, less the credentials that a grant of the user's names."""
    ours = [*turn.hidden, *turn.credentials.files]
    grants = [*theirs.granted, *theirs.readable]
    # Claude Code lets such a grant beat a denial, and a pattern may come to any path below its fixed part.
    opening = [grant for grant in grants if any(is_within(grant, path) for path in turn.hidden)]
    patterns = (one for one in theirs.readable if one != fixed_part(one))
    opening += (one for one in patterns if any(is_within(path, fixed_part(one)) for path in ours))
    if opening:
        raise SetupError(say("claude_grant_opens", grant=opening[0]))
    named = [grant for grant in grants if grant.exists()]
    return [*turn.hidden, *(piece for path in turn.credentials.files for piece in except_for(path, named))]


def _guarded(turn: Turn, writable: Sequence[Path]) -> list[Path]:
    """Return what must stay as it is. No denial may hold the workspace, since it would beat the grant of that."""
    workspace, copy = Path(turn.options.workspace), turn.in_copy
    if turn.options.sandbox == FULL_ACCESS:
        places, spared = [copy.checkout] if copy else [], copy.root if copy else workspace
    else:
        places, spared = [*turn.read_only, workspace / ".git", *git_folders(workspace)], workspace
        places += [copy.checkout, copy.root] if copy else []
    guarded = [workspace / name for name in CODEX_FOLDERS if turn.options.sandbox == WORKSPACE_WRITE]
    for place in filter(os.path.exists, places):
        if not is_within(spared, place):
            guarded.append(place)
        elif _meets(place, writable):
            guarded += except_for(place, [spared])
    return guarded


def _denials(turn: Turn, hidden: Sequence[Path], guarded: Sequence[Path], session_id: str) -> list[str]:
    """Return the rules for the file tools, which run outside the sandbox and could read Claude Code's own /proc."""
    sessions = _sessions(turn)
    rules = [rule_for("Read", path) for path in (*hidden, Path("/proc")) if path != sessions]
    if sessions in hidden:
        # A long output is stored there for the agent to read. No rule has exceptions, so these fit every other name.
        others = (session_id[:at] + _any_but(letter) for at, letter in enumerate(session_id[:8]))
        rules += [rule_for("Read", sessions, f"/*/{name}") for name in ("*.*", *(f"{one}*" for one in others))]
    rules += project_denials(Path(turn.options.workspace), *([turn.in_copy.workspace] if turn.in_copy else []))
    return [*rules, *(rule_for("Edit", path) for path in (*hidden, *guarded))]


def _any_but(letter: str) -> str:
    return f"[{'0123456789abcdefghijklmnopqrstuvwxyz'.replace(letter, '')}]"


def _permissions(turn: Turn, survey: Survey, denials: list[str], *, can_approve: bool) -> Json:
    options, is_full = turn.options, turn.options.sandbox == FULL_ACCESS
    # Without the rule for Bash it refuses a command that it cannot parse, even in the sandbox.
    allowed = ["Bash", "Read", *(EDITORS if is_full else ()), *(WEB_TOOLS if options.network == "on" else ())]
    # The block would deny an edit that a person could approve, but without it a rule of the user's could allow one.
    may_ask = turn.approvals == ASK and not patterns_for("|".join(EDITORS), survey.listed("permissions", "allow"))
    return {
        "allow": allowed,
        "ask": ["Bash(dangerouslyDisableSandbox:true)"] if can_approve else [],
        "deny": [*denials, *(WEB_TOOLS if _is_offline(options) else ())],
    } | ({} if is_full or may_ask else {"blockWritesOutsideWorkingDirectories": True})


def _secrets(turn: Turn, survey: Survey) -> list[str]:
    credentials, variables = turn.credentials, [*turn.environ.items(), *own_variables(survey, turn.environ).items()]
    names = {name for name, value in variables if credentials.keeps_back(name, value)}
    names |= set(_OWN_SECRETS) - set(credentials.revealed)
    theirs = objects_at(object_at(survey.settings, "sandbox", "credentials"), "envVars")
    return sorted(names | {text_at(one, "name") for one in theirs})


def _variables(turn: Turn, survey: Survey) -> tuple[dict[str, str], dict[Path, bytes]]:
    """Return what the run's environment gains, and the files that it points to."""
    folder = turn.logins if turn.logins and survey.hosts else turn.shown
    assert turn.shown and folder
    variables, files = turn.credentials.copies_in(folder)
    # Claude Code puts the text of its own file on each command line, so that only names the prelude.
    prelude, hook = folder / ".prelude.sh", turn.shown / ".env.sh"
    theirs = own_variables(survey, turn.environ).get("CLAUDE_ENV_FILE") or turn.environ.get("CLAUDE_ENV_FILE")
    files[prelude] = os.fsencode(_prelude(turn, survey, set(variables)))
    files[hook] = os.fsencode("".join(f". {shlex.quote(str(path))}\n" for path in (theirs, prelude) if path))
    variables["CLAUDE_ENV_FILE"] = str(hook)
    variables["CLAUDE_CODE_TMPDIR"] = str(turn.shown / ".outputs")  # or every session of this account's shares it
    # A top-level bash whose input is a socket would try .bashrc, and complain where that is hidden.
    return _VARIABLES | {"SHLVL": "1"} | variables, files


def _prelude(turn: Turn, survey: Survey, given: set[str]) -> str:
    """Return the script that gives a command the person's exports and, only in the sandbox, its own home."""
    withheld = {*given, *_secrets(turn, survey), *own_variables(survey, turn.environ)}
    exports = {
        name: value
        for name, value in turn.shell.exports.items()
        if not (name in withheld or name.lower().endswith("_proxy") or turn.credentials.keeps_back(name, value))
    }
    inside = dict(_USE_THE_PROXY) if survey.hosts else {}
    if turn.home:  # uv would ask its index whether what it has is still fresh
        inside |= {**turn.home.caches, **turn.home.variables, **({} if survey.hosts else {"UV_OFFLINE": "1"})}
    in_copy = with_startup(turn.in_copy.root, "") if turn.in_copy else ""
    return f'{exported(exports)}{in_copy}if [ -n "$SANDBOX_RUNTIME" ]; then\n{exported(inside)}:\nfi\n'


def _sessions(turn: Turn) -> Path:
    return Path(os.path.realpath(claude_home(turn.environ) / "projects"))


def _own_outputs(turn: Turn, session_id: str) -> Path:
    return _sessions(turn) / re.sub(r"[^A-Za-z0-9]", "-", turn.options.workspace) / session_id / "tool-results"


def _texts(paths: Iterable[Path]) -> list[str]:
    return sorted(set(map(str, paths)))
