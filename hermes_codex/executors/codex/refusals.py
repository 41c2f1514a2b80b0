"""Recognises, in what a command printed, that Codex's sandbox or rules stopped it. Codex has no code for that."""

from __future__ import annotations

import fnmatch
import os
import re
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from hermes_codex.base.text import one_line
from hermes_codex.core.confinement import Blocked, InForce, Need
from hermes_codex.core.options import FULL_ACCESS, PACKAGES, READ_ONLY
from hermes_codex.core.sentences import say
from hermes_codex.executors.codex.network import NO_FENCE

_BROKEN = re.compile(r"^bwrap: |panicked at linux-sandbox|^sandbox-exec: |windows sandbox( failed)?: ", re.MULTILINE)
# Codex's own words for what it never started, or what its proxy refused.
_ESCALATION, _PATCH = "approval policy is Never", r"(apply_patch )?patch rejected"
_RULE = re.compile(r"""\A.{0,60}Rejected\(\\?"(?:.* rejected: )?(.*?)\\?"\)|(Network access to .* was blocked.*)""")
_NO_NETWORK = re.compile(
    r"Could(n't| not) (resolve (host|proxy)|connect to server)|Temporary failure (in name resolution|resolving)"
    r"|Name or service not known|nodename nor servname|failed to lookup address|Network is unreachable"
    r"|Failed to establish a new connection|getaddrinfo E(AI_AGAIN|NOTFOUND)|(connect|listen) E(PERM|NETUNREACH)"
    r"|Network connectivity is disabled|the network was disabled"
    r"|(sock|connect|dial |bind|listen).*Operation not permitted|\[Errno 1\] Operation not permitted>?$",
    re.IGNORECASE,
)
_REFUSED_HOST = re.compile(r'Network access to \\?"([\w.:-]{1,253})\\?" was blocked')
_NOBODY_THERE = re.compile(r"Connection refused|ECONNREFUSED|Could(n't| not) connect to server", re.IGNORECASE)
_LOCAL_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1\]?)\W{1,4}(?:port[ =])?(\d{2,5})\b(?!\.\d)")
# The sandbox for Windows puts npm and pip offline. Elsewhere these words mean that there is no such package.
_PUT_OFFLINE = re.compile(r"\bENOTCACHED\b|\(from versions: none\)")
_OTHER_SYSTEMS = {"darwin": "|Operation not permitted", "win32": "|Access (is|to the path .* is) denied"}
_NO_WRITING = re.compile(
    "Read-only file system|No usable temporary directory|attempt to write a readonly database"
    + _OTHER_SYSTEMS.get(sys.platform, ""),
    re.IGNORECASE,
)
_IN_A_STORE = re.compile(r"/pkg/mod/|/\.cargo/(registry|git)/")
_NO_READING = re.compile("Permission denied|Operation not permitted")
_SHOWS_TEXT = re.compile(
    r"\s*(cat|head|tail|nl|sed|awk|e?grep|rg|find|xargs|sort|uniq|cut|jq|ls|wc|cd|pwd|echo|printf|diff"
    r"|git( --no-pager)? (diff|grep|log|show|blame|status))\b[^>]*$"
)
_SHELLS = ("sh", "bash", "zsh")
_ERROR_LINE = re.compile(r"\W*(npm (error|ERR!)|(\w*error|fatal|warning|e|w|err)\b ?[:(\[])", re.IGNORECASE)
_DECLINED = re.compile(r'.{0,60}(Rejected\(\\?"|patch )rejected by user')
_WRITES_IN_GIT = re.compile(r"\s*git( -[cC] \S+)* (add|commit|checkout|switch|branch|stash|merge|rebase|reset|tag)\b")
FENCE_WAS_DOWN = say("fence_was_down")
LONGEST_LINE = 2_000
OUTPUT_SEARCHED = 20_000  # characters at each end of what a command printed


@dataclass(frozen=True)
class Surroundings:
    """What a turn's commands ran in."""

    in_force: InForce
    workspace: str = ""
    denied: Sequence[str] = ()  # the unreadable paths and patterns
    on_windows: bool = os.name == "nt"
    homes: tuple[str, str] | None = None  # the run's own, and the real one to which its links lead
    ports_outside: Callable[[], Collection[int]] = tuple  # those of this machine's services


def blocked_in(command: str, output: str, exit_code: int | None, around: Surroundings) -> Blocked | None:
    """What was refused, or None if nothing in the output shows a refusal."""
    what = one_line(command, 500)
    if len(output) > 2 * OUTPUT_SEARCHED:
        output = f"{output[:OUTPUT_SEARCHED]}\n{output[-OUTPUT_SEARCHED:]}"
    if _DECLINED.match(output):  # the request's own line tells that
        return None
    if exit_code and output.startswith(NO_FENCE):
        return Blocked(what, Need.RULE, FENCE_WAS_DOWN)
    if (
        around.in_force.reach in ("loopback", PACKAGES)
        and (host := _REFUSED_HOST.search(output))
        and not _only_shows(command)
    ):
        return Blocked(what, Need.HOST, host=host[1]) if around.in_force.hosts else Blocked(what, Need.NETWORK)
    if (rule := _RULE.search(output)) and (rule[1] or not _only_shows(command)):
        return Blocked(what, Need.RULE, f"Codex says: {one_line(rule[1] or rule[2], 200).removesuffix('.')}.")
    need = _need(command, output, exit_code, around)
    return Blocked(what, need) if need else None


def _need(command: str, output: str, exit_code: int | None, around: Surroundings) -> Need | None:
    if output.startswith(_ESCALATION):
        return Need.GIT if _WRITES_IN_GIT.match(command) else Need.ESCALATION
    if re.match(_PATCH, output):
        return Need.WRITE
    if around.in_force.sandbox == FULL_ACCESS and around.in_force.network:
        return None
    if exit_code and _BROKEN.search(output):
        return Need.SANDBOX
    for line in _error_lines(command, output, exit_code):
        if _NO_READING.search(line) and _names_a_denied_path(line, around):
            return Need.READ
        is_offline = bool(_NO_NETWORK.search(line) or (around.on_windows and _PUT_OFFLINE.search(line)))
        if around.in_force.loopback and _NOBODY_THERE.search(line):  # its own server may simply not be up
            ports = set(map(int, _LOCAL_PORT.findall(f"{command}\n{output}")))
            is_offline = not ports.isdisjoint(around.ports_outside()) if ports else is_offline
        if is_offline and not around.in_force.network:
            return Need.NETWORK
        if (
            _NO_WRITING.search(line)
            and around.homes
            and _IN_A_STORE.search(line)
            and around.in_force.sandbox != READ_ONLY
        ):
            return Need.NETWORK  # a run that may download has a store of its own
        if _NO_WRITING.search(line):
            return Need.GIT if re.search(r"\.git[/\\]", line) else Need.WRITE
    return None


def _error_lines(command: str, output: str, exit_code: int | None) -> list[str]:
    """The lines that may be the command's own complaints, as opposed to text that it read or a test that passed."""
    lines, only_shows = [line[:LONGEST_LINE] for line in output.splitlines()], _only_shows(command)
    if exit_code and not only_shows:
        return lines
    programs = {os.path.basename(word) for word in re.findall(r"[\w./-]+", command)}.union(_SHELLS)
    may_be_error = bool(exit_code) or not only_shows
    return [
        line
        for line in lines
        if os.path.basename(line.partition(": ")[0]) in programs or (may_be_error and _ERROR_LINE.match(line))
    ]


def _only_shows(command: str) -> bool:
    steps = re.split(r"&&|\|\|?|;|\n", re.sub(r"'[^']*'|\"[^\"]*\"|2>(&1|/dev/null)", "", command))
    return all(_SHOWS_TEXT.match(step) for step in steps if step.strip())


def _names_a_denied_path(line: str, around: Surroundings) -> bool:
    line = f"{line} {line.replace(*around.homes)}" if around.homes else line
    paths = [os.path.normpath(os.path.join(around.workspace, word)) for word in re.findall(r"[^\s'\"‘’:]+", line)]
    paths += [os.path.realpath(path) for path in paths if "\0" not in path]  # a denial names a link's target
    patterns = [pattern.replace("**/", "*") for denied in around.denied for pattern in (denied, f"{denied}/*")]
    is_named = any(denied in line for denied in around.denied)
    return is_named or any(fnmatch.fnmatchcase(path, pattern) for path in paths for pattern in patterns)
