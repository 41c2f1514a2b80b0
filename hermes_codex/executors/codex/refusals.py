"""Recognises Codex's own words for a command or a patch that it refused. Codex has no code for that."""

from __future__ import annotations

import os
import re
from pathlib import Path

from hermes_codex.base.text import one_line
from hermes_codex.core.confinement import Blocked, Need
from hermes_codex.core.options import PACKAGES
from hermes_codex.executors.codex.network import NO_FENCE
from hermes_codex.executors.refusals import Surroundings, both_ends, need_in, only_shows

_ESCALATION, _PATCH = "approval policy is Never", r"(apply_patch )?patch rejected"
_RULE = re.compile(r"""\A.{0,60}Rejected\(\\?"(?:.* rejected: )?(.*?)\\?"\)|(Network access to .* was blocked.*)""")
_REFUSED_HOST = re.compile(r'Network access to \\?"([\w.:-]{1,253})\\?" was blocked')
_DECLINED = re.compile(r'.{0,60}(Rejected\(\\?"|patch )rejected by user')
_WRITES_IN_GIT = re.compile(r"\s*git( -[cC] \S+)* (add|commit|checkout|switch|branch|stash|merge|rebase|reset|tag)\b")
_UNWRITTEN = re.compile(r"(?m)^Failed to (?:write file|create parent directories for|delete file) (.+)")


def blocked_in(command: str, output: str, exit_code: int | None, around: Surroundings) -> Blocked | None:
    """Return what was refused, or None if nothing in the output shows a refusal."""
    what, output = one_line(command, 500), both_ends(output)
    if _DECLINED.match(output):  # the request's own line tells that
        return None
    if exit_code and output.startswith(NO_FENCE):
        return Blocked(what, Need.FENCE)
    is_fenced = around.in_force.reach in ("loopback", PACKAGES)
    if is_fenced and (host := _REFUSED_HOST.search(output)) and not only_shows(command):
        return Blocked(what, Need.HOST, host=host[1]) if around.in_force.hosts else Blocked(what, Need.NETWORK)
    if (rule := _RULE.search(output)) and (rule[1] or not only_shows(command)):
        return Blocked(what, Need.RULE, f"Codex says: {one_line(rule[1] or rule[2], 200).removesuffix('.')}.")
    if output.startswith(_ESCALATION):
        return Blocked(what, Need.GIT if _WRITES_IN_GIT.match(command) else Need.ESCALATION)
    # A patch says no more than that it failed, where a link leads it out of the workspace.
    if exit_code and (file := _UNWRITTEN.match(output)) and not _stays_in(file[1], around.workspace):
        return Blocked(what, Need.WRITE)
    need = Need.WRITE if re.match(_PATCH, output) else need_in(command, output, exit_code, around)
    return Blocked(what, need) if need else None


def _stays_in(file: str, workspace: str) -> bool:
    return Path(os.path.realpath(Path(workspace, file.replace("\0", "")))).is_relative_to(os.path.realpath(workspace))
