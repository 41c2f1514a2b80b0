"""Learns the hosts of the person's package registries, by watching their own tools fetch one small package.

So a mirror, its log-in, its certificate and its redirects all count, and no host is written here. These tools run
outside any sandbox, so one is left out if a run could have changed its program or its settings.
"""

from __future__ import annotations

import contextlib
import ipaddress
import os
import re
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from hermes_codex.access.credentials import home_in, paths_named
from hermes_codex.base.errors import SetupError
from hermes_codex.base.path_patterns import is_within
from hermes_codex.base.system import programs
from hermes_codex.core.sentences import say

_PATIENCE = 30.0
_FRESH_FOR, _AGAIN_AFTER = 6 * 3_600.0, 60.0  # the second is for a fetch that failed
_HOST = re.compile(r"[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9])?")
_URL = r"(https?://[^\s\"'`]+)"
_CRATE = '[package]\nname="probe"\nversion="0.0.0"\n[lib]\npath="lib.rs"\n[dependencies]\nitoa="1"\n[workspace]\n'

_Ask = Callable[..., str]  # runs the tool with these arguments and variables, and gives all that it printed


@dataclass(frozen=True)
class PackageHosts:
    """The hosts that a run may download from, and notes on those that were left out."""

    hosts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def _pip(ask: _Ask, scratch: Path, _: Sequence[Path]) -> list[str]:
    def download(what: str) -> tuple[list[str], list[str]]:
        words = ["download", "-vv", "--no-deps", "--only-binary=:all:", "--no-cache-dir", "--no-input", "--retries=1"]
        said = ask(*words, "-d", scratch, what, PIP_REQUIRE_VIRTUALENV="0", PIP_DISABLE_PIP_VERSION_CHECK="1")
        # Through a proxy, a request's line opens with the proxy's address and then has the whole of its own.
        requests = [own or server for server, own in re.findall(rf'(?m)^\s*{_URL} "GET {_URL}?', said)]
        pages = re.findall(rf"(?m)^Getting page {_URL}", said)
        return [*pages, *requests], re.findall(rf"(?m)^\s*Found link {_URL}", said)

    asked, offered = download("packaging")
    # It may have taken the file from a folder, and only a download shows where a host redirects.
    others = {_host_in(link): link for link in offered if _host_in(link) not in map(_host_in, asked)}
    return [*asked, *offered, *(one for link in others.values() for one in download(link)[0])]


def _uv(ask: _Ask, scratch: Path, _: Sequence[Path]) -> list[str]:
    words = "pip install -v --no-deps --only-binary=:all: --no-cache --no-python-downloads packaging"
    return re.findall(
        rf"(?:cache entry for:|request for:|Redirecting to) {_URL}", ask(*words.split(), "--target", scratch)
    )


def _npm(ask: _Ask, scratch: Path, _: Sequence[Path]) -> list[str]:
    own = ("--cache", scratch, "--no-update-notifier")
    listed = re.findall(rf'(?m)^(?:@\S+:)?registry = "{_URL}', ask("config", "list", "-l", *own))
    said = ask("pack", "ms", "--dry-run", "--ignore-scripts", "--loglevel=http", "--fetch-retries=0", *own)
    return [*listed, *re.findall(rf"fetch GET (?:\d+ )?{_URL}", said)]


def _cargo(ask: _Ask, scratch: Path, settings: Sequence[Path]) -> list[str]:
    (scratch / "Cargo.toml").write_text(_CRATE)
    theirs = [
        word for path in settings if path.name.startswith("config") and path.is_file() for word in ("--config", path)
    ]
    own = {"CARGO_HTTP_DEBUG": "true", "CARGO_LOG": "network=debug", "CARGO_NET_RETRY": "0"}
    own["RUSTUP_AUTO_INSTALL"] = "0"
    said = ask("fetch", "--manifest-path", scratch / "Cargo.toml", *theirs, CARGO_HOME=str(scratch), **own)
    return [f"//{host}" for host in re.findall(r"(?i)http-debug: > host: (\S+)", said)]


def _go(ask: _Ask, *_: object) -> list[str]:
    proxies, _newline, rest = ask("env", "GOPROXY", "GOSUMDB", GOTOOLCHAIN="local").partition("\n")
    checksums = rest.partition("\n")[0].split()[-1:]  # NAME+KEY, and perhaps an address after it
    places = [*re.split("[,|]", proxies), *(one if "://" in one else one.partition("+")[0] for one in checksums)]
    return [one if "://" in one else f"//{one}" for one in places if one not in ("direct", "off")]


@dataclass(frozen=True)
class _Tool:
    names: tuple[str, ...]
    settings: str  # the files that it reads, as `credentials` spells paths
    addresses: Callable[[_Ask, Path, Sequence[Path]], list[str]]


_TOOLS = (
    _Tool(
        ("pip", "pip3"), "~/.pip/pip.conf $XDG_CONFIG_HOME/pip/pip.conf $PIP_CONFIG_FILE ~/.local/lib ~/.pyenv", _pip
    ),
    _Tool(("uv",), "$XDG_CONFIG_HOME/uv/uv.toml $UV_CONFIG_FILE ~/.local/share/uv/python ~/.pyenv", _uv),
    _Tool(("npm",), "~/.npmrc $NPM_CONFIG_USERCONFIG", _npm),
    _Tool(("cargo",), "$CARGO_HOME/config $CARGO_HOME/config.toml ~/.rustup", _cargo),
    _Tool(("go",), "$XDG_CONFIG_HOME/go/env $GOENV", _go),
)


class Registries:
    """Finds each tool's hosts, and keeps them until its settings change. No run may be able to write in `scratch`."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._lock = scratch, threading.Lock()
        self._known: dict[_Tool, tuple[object, float, list[str]]] = {}

    def hosts(self, environ: Mapping[str, str], writable: Sequence[Path]) -> PackageHosts:
        """Return the hosts of the person's tools. `writable` has every folder in which a run can write."""
        from concurrent.futures import ThreadPoolExecutor  # rarely needed, and the idle bridge's memory counts

        def is_exposed(path: Path | str) -> bool:
            spellings = (Path(path), Path(os.path.realpath(os.path.dirname(path))), Path(os.path.realpath(path)))
            return any(is_within(one, folder) for one in spellings for folder in writable)

        safe = _unexposed(environ, is_exposed)
        read: dict[_Tool, list[Path]] = {}  # each tool's program, and then its settings
        for tool in _TOOLS:
            if program := next(filter(None, (programs.find_on_path(name, safe) for name in tool.names)), None):
                read[tool] = [program, *paths_named(tool.settings, home_in(environ), safe)]
        left_out = [tool for tool, paths in read.items() if any(map(is_exposed, paths))]
        asked = [tool for tool in read if tool not in left_out]
        with self._lock, ThreadPoolExecutor(len(_TOOLS)) as pool:
            answers = list(pool.map(lambda tool: self._hosts_of(tool, read[tool], safe), asked))
        hosts = sorted({host for answer in answers for host in answer})
        is_proxied = any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in safe)
        local = [host for host in hosts if is_this_machine(host, looking_up=not is_proxied)]
        notes = [say("tool_not_asked", tool=tool.names[0]) for tool in left_out]
        notes += [say("mirror_is_local", host=host) for host in local]
        return PackageHosts(tuple(host for host in hosts if host not in local), tuple(notes))

    def _hosts_of(self, tool: _Tool, paths: Sequence[Path], environ: Mapping[str, str]) -> list[str]:
        stamp = (dict(environ), [(path, path.exists() and path.stat().st_mtime_ns) for path in paths])
        known_stamp, expires, hosts = self._known.get(tool, (None, 0.0, []))
        if known_stamp != stamp or time.monotonic() >= expires:
            fresh, has_worked = self._ask(tool, paths, environ)
            hosts = fresh if has_worked or known_stamp != stamp else [*{*hosts, *fresh}]
            self._known[tool] = (stamp, time.monotonic() + (_FRESH_FOR if has_worked else _AGAIN_AFTER), hosts)
        return hosts

    def _ask(self, tool: _Tool, paths: Sequence[Path], environ: Mapping[str, str]) -> tuple[list[str], bool]:
        failures: list[int] = []

        def ask(*words: object, **variables: str) -> str:
            own = {**environ, "TMPDIR": scratch, "NO_COLOR": "1", **variables}
            try:  # in the top folder, since each looks for a project's settings in all folders above it
                done = programs.run_briefly(paths[0], [*map(str, words)], own, _PATIENCE, cwd=self._scratch.anchor)
            except SetupError:
                failures.append(1)
                return ""
            failures.append(done.returncode)
            return done.stdout + done.stderr

        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as scratch:
            addresses = tool.addresses(ask, Path(scratch), paths[1:])
        return [*{host for host in map(_host_in, addresses) if _HOST.fullmatch(host)}], not any(failures)


def is_host_pattern(text: str) -> bool:
    """Return True for a host's name, or `*.` before a domain."""
    return bool(_HOST.fullmatch(text.removeprefix("*."))) and (not text.startswith("*.") or text.count(".") > 1)


def is_this_machine(host: str, *, looking_up: bool = False) -> bool:
    """Return True if a host is this machine. A host is allowed with all of its ports, so with every service on it."""
    if host == "localhost" or host.endswith(".localhost"):
        return True
    with contextlib.suppress(OSError, UnicodeError):
        flags = 0 if looking_up else socket.AI_NUMERICHOST
        for family, kind, _, _, address in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM, flags=flags):
            with contextlib.suppress(OSError), socket.socket(family, kind) as trial:
                if not ipaddress.ip_address(address[0]).is_loopback:
                    trial.bind(address)  # only one of our own addresses can be bound
                return True
    return False


def _host_in(address: str) -> str:
    with contextlib.suppress(ValueError):
        return urlsplit(address).hostname or ""
    return ""


def _unexposed(environ: Mapping[str, str], is_exposed: Callable[[str], bool]) -> dict[str, str]:
    """Return the variables less those that lead to where a run can write, as a project's activated environment does."""

    def leads_there(value: str) -> bool:
        paths = (*value.split(os.pathsep), *re.findall(r"(?<![\w:/])/[^\s:]+", value))
        return any(os.path.isabs(path) and is_exposed(path) for path in paths)

    kept = {name: value for name, value in environ.items() if name == "HOME" or not leads_there(value)}
    folders = environ.get("PATH", "").split(os.pathsep)
    return kept | {"PATH": os.pathsep.join(one for one in folders if os.path.isabs(one) and not is_exposed(one))}
