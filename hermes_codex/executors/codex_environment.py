"""Decides which variables the commands of a Codex run get."""

from __future__ import annotations

from collections.abc import Mapping

from hermes_codex.executors.codex_config import UserConfig
from hermes_codex.executors.codex_log import LOG_VARIABLE
from hermes_codex.executors.codex_toml import toml
from hermes_codex.files import Json
from hermes_codex.loose import object_at


def environment_arguments(config: UserConfig, environ: Mapping[str, str]) -> list[str]:
    """Return the arguments that keep our log filter from a project's own programs, which get the user's instead."""
    theirs = object_at(config.values, "shell_environment_policy")
    policy: Json = {"exclude": [*theirs.get("exclude", ()), LOG_VARIABLE]}  # a list replaces the user's
    if "filters" in theirs:  # the newer form, which merges, and cannot stand beside the older
        policy = {"filters": {LOG_VARIABLE: "exclude"}}
    if LOG_VARIABLE in environ and LOG_VARIABLE not in object_at(theirs, "set"):
        policy["set"] = {LOG_VARIABLE: environ[LOG_VARIABLE]}
    return ["-c", f"shell_environment_policy={toml(policy)}"]
