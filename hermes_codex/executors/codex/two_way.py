"""Plans a turn on a private `codex app-server`, for `runs/channels/codex` to carry out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from hermes_codex.base.files import Json
from hermes_codex.base.loose import object_at, text_at
from hermes_codex.base.system import programs
from hermes_codex.base.version import PROGRAM
from hermes_codex.core.asking import ASK, AUTO
from hermes_codex.core.options import FULL_ACCESS, READ_ONLY, WORKSPACE_WRITE
from hermes_codex.core.sentences import say
from hermes_codex.executors.base import Invocation, Turn
from hermes_codex.executors.codex.config import ELEVATED, UserConfig
from hermes_codex.executors.codex.profile import approved_profile
from hermes_codex.executors.codex.sandbox import Sandbox, unused_profile_name
from hermes_codex.executors.codex.toml import as_arguments, toml

_KEY_VARIABLE = "CODEX_API_KEY"
_POLICIES = {READ_ONLY: "readOnly", WORKSPACE_WRITE: "workspaceWrite", FULL_ACCESS: "dangerFullAccess"}
_QUESTIONS = ("features.default_mode_request_user_input=true", "suppress_unstable_features_warning=true")
_EXCLUSIONS = {"exclude_slash_tmp": "excludeSlashTmp", "exclude_tmpdir_env_var": "excludeTmpdirEnvVar"}


def is_wanted(turn: Turn) -> bool:
    """Return True if the turn's requests go to anyone. No model may lift a limit, or widen a guest's run.

    Nor may it let a command out of a copy: one whose shell does not hand it over could write in the checkout.
    """
    is_held_in_a_copy = turn.in_copy and not turn.options.has_no_sandbox
    return turn.approvals == ASK or (turn.approvals == AUTO and not (_is_limited(turn) or is_held_in_a_copy))


def obstacle(turn: Turn, sandbox: Sandbox, config: UserConfig) -> str:
    """Return why an app-server could not keep this turn's sandbox, or ""."""
    if "allowedPermissionProfiles" in config.requirements:
        return say("would_trust")
    if sandbox.ignores_rules and _is_limited(turn):
        return say("rule_would_lift")
    return ""


def warnings(turn: Turn, sandbox: Sandbox, config: UserConfig) -> list[str]:
    """Return what the operator should know of how --approvals works out for turns like this one."""
    if not is_wanted(turn):
        return []
    if why := obstacle(turn, sandbox, config):
        return [f"Codex's tasks run without --approvals {turn.approvals}, because {why}."]
    by_rule = f"Under --approvals {turn.approvals}, what your saved Codex rules allow leaves the sandbox unasked."
    return [by_rule] if sandbox.ignores_rules else []


def invocation(turn: Turn, sandbox: Sandbox, config: UserConfig, label: str, images: list[str]) -> Invocation:
    options, asks = turn.options, turn.approvals == ASK
    # An unfinished goal would start turns by itself.
    settings = ["features.goals=false", *(_QUESTIONS if asks else ()), *sandbox.overrides]
    thread: Json = {"approvalPolicy": "on-request", "approvalsReviewer": "user" if asks else "auto_review"}
    thread |= {"model": options.model} if options.model else {}
    plan: Json = {"name": "codex", "folder": options.workspace, "images": images}
    plan["turn"] = {"effort": options.effort} if options.effort else {}
    # A new thread names no `cwd`, and takes that of the process. Codex would save a named one as trusted.
    if sandbox.profile:
        settings.append(f"default_permissions='{sandbox.profile}'")
        thread["config"] = {"default_permissions": sandbox.profile}  # or a resumed thread keeps its last sandbox
    else:
        thread["sandbox"] = READ_ONLY
        plan["turn"]["sandboxPolicy"] = _policy(options.sandbox, sandbox, config)
    if turn.environ.get(_KEY_VARIABLE):
        settings.append("cli_auth_credentials_store='ephemeral'")  # or the login would replace the user's own
        plan["key_variable"] = _KEY_VARIABLE
    if earlier := turn.session_id or turn.fork_of:
        thread |= {"threadId": earlier, "cwd": options.workspace, "excludeTurns": True}
        # As exec does. Unless this is named, the thread keeps its last provider, model and effort.
        thread["modelProvider"] = text_at(config.values, "model_provider") or "openai"
    method = "thread/resume" if turn.session_id else "thread/fork" if turn.fork_of else "thread/start"
    plan |= {"method": method, "thread": thread | ({} if turn.session_id else {"threadSource": label})}
    notes = (say("rules_left_sandbox"),)
    arguments = ["app-server", *sandbox.fence.arguments(), *as_arguments(settings)]
    return Invocation(arguments, notes=notes if sandbox.ignores_rules else (), channel=plan)


def hatch_of(turn: Turn) -> Path:
    """Return the folder through which a shell hands an approved command to the keeper."""
    assert turn.shown
    return turn.shown / "approved"


def approved_plan(turn: Turn, config: UserConfig, environment: Sequence[str]) -> Json:
    """Return how the keeper runs an approved command. `environment` has the settings for its variables."""
    assert turn.program
    name = unused_profile_name(config, f"{PROGRAM}-approved")
    settings = [f"permissions.{name}={toml(approved_profile(turn, config.values, hatch_of(turn)))}", *environment]
    settings += ["features.network_proxy=false", *([ELEVATED] if config.is_elevated else [])]
    arguments = ["sandbox", "--include-managed-config", "-P", name, *as_arguments(settings)]
    command, variables = programs.command_for(turn.program, arguments)
    return {"command": command, "env": variables, "hatch": str(hatch_of(turn)), "in_copy": bool(turn.in_copy)}


def _policy(mode: str, sandbox: Sandbox, config: UserConfig) -> Json:
    """Return a turn's sandbox policy. With one, Codex keeps the user's writable roots, and no other setting."""
    if mode != WORKSPACE_WRITE:
        return {"type": _POLICIES[mode]}
    older = object_at(config.values, "sandbox_workspace_write")
    own = {theirs: bool(older.get(name)) for name, theirs in _EXCLUSIONS.items()}
    return {"type": _POLICIES[mode], **own, "networkAccess": sandbox.reach == "on"}


def _is_limited(turn: Turn) -> bool:
    return turn.options.sandbox == READ_ONLY or turn.options.network == "off" or turn.for_guest
