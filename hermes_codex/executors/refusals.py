"""Recognises, in what a command printed, that a sandbox stopped it. No sandbox has a code for that."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.path_patterns import is_denied
from hermes_codex.core.confinement import InForce, Need
from hermes_codex.core.options import FULL_ACCESS, READ_ONLY

_BROKEN = re.compile(r"^bwrap: |panicked at linux-sandbox|^sandbox-exec: |windows sandbox( failed)?: ", re.MULTILINE)
# A file that is to be hidden can go between the sandbox's look at it and its mount. A database's log often does.
_MISSED_MOUNT = re.compile(r"bwrap: Can't .*: (Read-only file system|No such file or directory)")
LOG_WENT = r"bwrap: Can't .{0,500}-(wal|journal): .{0,60}(Read-only file system|No such file or directory)"
_NO_NETWORK = re.compile(
    r"Could(n't| not) (resolve (host|proxy)|connect to server)|Temporary failure (in name resolution|resolving)"
    r"|Name or service not known|nodename nor servname|failed to lookup address|Network is unreachable"
    r"|Failed to establish a new connection|getaddrinfo E(AI_AGAIN|NOTFOUND)|(connect|listen) E(PERM|NETUNREACH)"
    r"|Network connectivity is disabled|the network was disabled"
    r"|(sock|connect|dial |bind|listen).*Operation not permitted|\[Errno 1\] Operation not permitted>?$",
    re.IGNORECASE,
)
_PROXY_REFUSED = re.compile(
    r"blocked-by-(allowlist|denylist|method-policy)|(CONNECT tunnel failed, response|Tunnel connection failed:) 403"
    r"|HTTP code 403 from proxy"
)
_LISTENING = re.compile(r"(?m)^ *\d+: \w+:(\w+) \w+:\w+ 0A ")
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
_START_UP_FILE = re.compile(r"\S*sh: .*/(\.(?:z?profile|bash_profile|bash_login|bashrc|zsh\w+)): Permission denied$")
_SHELLS = ("sh", "bash", "zsh")
_ERROR_LINE = re.compile(r"\W*(npm (error|ERR!)|(\w*error|fatal|warning|e|w|err)\b ?[:(\[])", re.IGNORECASE)
LONGEST_LINE = 2_000
OUTPUT_SEARCHED = 20_000  # characters at each end of what a command printed


@dataclass(frozen=True)
class Surroundings:
    """What a turn's commands ran in."""

    in_force: InForce
    workspace: str = ""
    denied: tuple[str, ...] = ()  # the unreadable paths and patterns
    on_windows: bool = os.name == "nt"
    own_home: str = ""
    real_home: str = ""  # to which the links in the run's own home lead
    hidden_looks_missing: bool = False  # its sandbox shows a hidden folder as an empty one


def both_ends(output: str) -> str:
    """Return the part of an output that is searched."""
    is_long = len(output) > 2 * OUTPUT_SEARCHED
    return f"{output[:OUTPUT_SEARCHED]}\n{output[-OUTPUT_SEARCHED:]}" if is_long else output


def has_missed_a_mount(errors: str) -> bool:
    """Return True if a sandbox failed to start in a way that another start may not."""
    return bool(_MISSED_MOUNT.search(errors))


def need_in(command: str, output: str, exit_code: int | None, around: Surroundings) -> Need | None:
    """Return what a command lacked, or None if nothing in its output shows a refusal."""
    output = both_ends(output)
    if around.in_force.sandbox == FULL_ACCESS and around.in_force.network:
        return None
    if exit_code and _BROKEN.search(output):
        return None if re.search(LOG_WENT, output) else Need.SANDBOX
    for line in _error_lines(command, output, exit_code):
        if (start_up := _START_UP_FILE.match(line)) and start_up[1] not in command:
            continue  # a login shell goes on without it
        is_missing = around.hidden_looks_missing and "No such file or directory" in line
        if (is_missing or _NO_READING.search(line)) and _names_a_denied_path(line, around):
            return Need.READ
        if _PROXY_REFUSED.search(line) and not around.in_force.network:
            return Need.HOST if around.in_force.hosts else Need.NETWORK
        is_offline = bool(_NO_NETWORK.search(line) or (around.on_windows and _PUT_OFFLINE.search(line)))
        if around.in_force.loopback and _NOBODY_THERE.search(line):  # its own server may simply not be up
            ports = set(map(int, _LOCAL_PORT.findall(f"{command}\n{output}")))
            is_offline = not ports.isdisjoint(listening_ports()) if ports else is_offline
        if is_offline and not around.in_force.network:
            return Need.NETWORK
        if _NO_WRITING.search(line):
            if around.own_home and _IN_A_STORE.search(line) and around.in_force.sandbox != READ_ONLY:
                return Need.NETWORK  # a run that may download has a store of its own
            return Need.GIT if re.search(r"\.git[/\\]", line) else Need.WRITE
    return None


def _error_lines(command: str, output: str, exit_code: int | None) -> list[str]:
    """Return the lines that may be the command's own complaints, and not text that it read or a test that passed."""
    lines, is_reading = [line[:LONGEST_LINE] for line in output.splitlines()], only_shows(command)
    if exit_code and not is_reading:
        return lines
    programs = {os.path.basename(word) for word in re.findall(r"[\w./-]+", command)}.union(_SHELLS)
    may_be_error = bool(exit_code) or not is_reading
    return [
        line
        for line in lines
        if os.path.basename(line.partition(": ")[0]) in programs or (may_be_error and _ERROR_LINE.match(line))
    ]


def only_shows(command: str) -> bool:
    """Return True if a command only prints text, which may quote any refusal."""
    steps = re.split(r"&&|\|\|?|;|\n", re.sub(r"'[^']*'|\"[^\"]*\"|2>(&1|/dev/null)", "", command))
    return all(_SHOWS_TEXT.match(step) for step in steps if step.strip())


def _names_a_denied_path(line: str, around: Surroundings) -> bool:
    line = f"{line} {line.replace(around.own_home, around.real_home)}" if around.own_home else line
    paths = [os.path.normpath(os.path.join(around.workspace, word)) for word in re.findall(r"[^\s'\"‘’:]+", line)]
    paths += [os.path.realpath(path) for path in paths if "\0" not in path]  # a denial names a link's target
    places = [Path(denied) for denied in around.denied]
    return any(denied in line for denied in around.denied) or any(is_denied(Path(path), places) for path in {*paths})


def listening_ports() -> set[int]:
    """Return the ports of this machine's own services."""
    ports = set()
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError):
            ports |= {int(port, 16) for port in _LISTENING.findall(Path("/proc/net", table).read_text())}
    return ports
