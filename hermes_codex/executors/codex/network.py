"""Fences a run's network in with Codex's proxy: a loopback of its own, and the package hosts if it has any.

To Codex such a run has the network, and the proxy is all that holds it in. Several settings turn the proxy off or let
hosts through without a word, so it is used only when none of them is there.
"""

from __future__ import annotations

import contextlib
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.files import Json
from hermes_codex.base.loose import object_at
from hermes_codex.base.words import spaced
from hermes_codex.core.options import PACKAGES
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import codex_home
from hermes_codex.executors.base import Turn
from hermes_codex.executors.codex.config import PROXY, UserConfig, config_layers, has_rule

NO_FENCE = "hermes-codex-bridge: this command was not run, since Codex's network proxy is off."
_STOP_UNLESS_FENCED = f'[ -n "$CODEX_NETWORK_PROXY_ACTIVE" ] || {{ echo "{NO_FENCE}" >&2; exit 126; }}\n'
# Codex ends a whole command over one request that its proxy refuses. A direct connection only fails.
_FORGET_THE_PROXY = """\
_http=$HTTP_PROXY _all=$ALL_PROXY
for _name in $(compgen -e 2>/dev/null || typeset +x); do
    case $_name in *PROXY | *proxy) eval "_value=\\$$_name" ;; *) continue ;; esac
    case $_value in "$_http" | "$_all") unset "$_name" ;; esac
done
unset _http _all _name _value NODE_USE_ENV_PROXY ELECTRON_GET_USE_PROXY
"""
# Codex would have tools go around the proxy to a mirror with a private address, and there is no way around it.
_USE_THE_PROXY = """\
export {NO_PROXY,no_proxy,NPM_CONFIG_NOPROXY,npm_config_noproxy}=${NO_PROXY:+localhost,127.0.0.1,::1}
export CARGO_HTTP_PROXY="$HTTPS_PROXY"
"""
_NO_SIDE_REQUESTS = {
    "npm_config_update_notifier": "false",
    "npm_config_audit": "false",  # it is an upload
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "YARN_ENABLE_TELEMETRY": "0",
    "DO_NOT_TRACK": "1",
}
_PROXY_VARIABLE = re.compile(r"(?i)(\w+_)?(https?|all|ftp|no|wss?|pip|npm_config)_?proxy")
_TRUST_VARIABLE = re.compile(
    r"(?i)\w+_(CA_BUNDLE|CA_CERTS?|CA_CERTIFICATE|CAINFO|CAFILE)|SSL_CERT_FILE|(PIP|DENO)_CERT"
)
_DATAGRAM = re.compile(rb"(?m)^(?:\S+ +){4}0002 +\S+ +\S+ (/.*)$")


@dataclass(frozen=True)
class Fence:
    """What Codex's proxy lets a run reach. The default is no proxy."""

    has_loopback: bool = False
    hosts: tuple[str, ...] = ()

    @property
    def is_up(self) -> bool:
        return self.has_loopback or bool(self.hosts)

    def arguments(self) -> list[str]:
        """Return the flag for every start and resume. Unlike a setting, it is refused by a Codex that lacks it."""
        return ["--enable", PROXY] if self.is_up else []

    def variables(self) -> dict[str, str]:
        return dict(_NO_SIDE_REQUESTS) if self.is_up else {}

    def script(self) -> str:
        """Return the lines for a shell's prelude."""
        return _STOP_UNLESS_FENCED + (_USE_THE_PROXY if self.hosts else _FORGET_THE_PROXY) if self.is_up else ""

    def sets(self, name: str) -> bool:
        """Return True for a variable by which Codex leads tools to its proxy, so that the person's must not be set."""
        return bool(
            (self.is_up and _PROXY_VARIABLE.fullmatch(name)) or (self.hosts and _TRUST_VARIABLE.fullmatch(name))
        )

    def table(self, theirs: Json, environ: dict[str, str]) -> Json:
        """Return a profile's `network`. Of the user's own, only the hosts that it denies are kept."""
        denied = {host: how for host, how in object_at(theirs, "domains").items() if how != "allow"}
        table = {"enabled": True, "allow_local_binding": self.has_loopback, "enable_socks5": False}
        if not self.hosts:
            return table | {"domains": {}}
        limited = {"mode": "limited", "allow_upstream_proxy": not _all_go_direct(self.hosts, environ)}
        return table | limited | {"domains": dict.fromkeys(self.hosts, "allow") | denied}


def fence_for(turn: Turn, config: UserConfig, system: str) -> tuple[Fence, tuple[str, ...]]:
    """Return the fence of a run that is not given the whole network, and a note if it lacks one that it should have."""
    wants_packages = turn.options.network == PACKAGES
    if turn.options.network == "off" or not (wants_packages or system == "linux"):
        return Fence(), ()
    if why := "fence_on_windows" if system == "win32" else _doubt(turn, config):
        return Fence(), (spaced(say("no_packages" if wants_packages else "no_loopback"), say(why)),)
    hosts = turn.package_hosts if wants_packages else ()
    notes = (spaced(say("no_packages"), say("no_package_hosts")),) if wants_packages and not hosts else ()
    return Fence(system == "linux", hosts), notes  # elsewhere loopback is the machine's own


def datagram_sockets() -> list[Path]:
    """Return this machine's socket files that take datagrams. Under the proxy, a command could send to them."""
    found = set()
    with contextlib.suppress(OSError):
        for name in _DATAGRAM.findall(Path("/proc/net/unix").read_bytes()):
            with contextlib.suppress(OSError):
                path = Path(os.path.realpath(os.fsdecode(name)))
                if stat.S_ISSOCK(path.stat().st_mode) and os.access(path, os.W_OK) and path.parts[1] != "dev":
                    found.add(path)
    return sorted(found)


def _doubt(turn: Turn, config: UserConfig) -> str:
    """Return the code of the sentence that says why the proxy might not hold, or ""."""
    if "network" in config.requirements or "allowedPermissionProfiles" in config.requirements:
        return "fence_managed"
    if not config.has_proxy:
        return "fence_missing"
    table = {name: value for name, value in config.proxy_table.items() if name not in ("enabled", "domains")}
    if table or "allow" in object_at(config.proxy_table, "domains").values() or _copy_has_other_settings(turn):
        return "fence_settings"
    if has_rule(codex_home(turn.environ), Path(turn.options.workspace), "network_rule", "deny|forbidden"):
        return "fence_rules"
    return ""


def _copy_has_other_settings(turn: Turn) -> bool:
    """Return True if the copy's settings differ from the checkout's, about which Codex was asked."""
    if not turn.in_copy:
        return False
    root, checkout = turn.in_copy.root, turn.in_copy.checkout
    layers = (one for one in config_layers(Path(), Path(turn.options.workspace)) if one.is_relative_to(root))
    for path in (layer / "config.toml" for layer in layers if os.path.lexists(layer / "config.toml")):
        with contextlib.suppress(OSError):
            if path.is_file() and path.read_bytes() == (checkout / path.relative_to(root)).read_bytes():
                continue
        return True
    return False


def _all_go_direct(hosts: tuple[str, ...], environ: dict[str, str]) -> bool:
    """Return True if the person's NO_PROXY covers every host. Codex itself takes no notice of that variable."""
    listed = environ.get("no_proxy") or environ.get("NO_PROXY", "")
    exceptions = [one.strip().lstrip("*.") for one in listed.split(",")]
    return all(any(f".{host}".endswith(f".{one}") for one in exceptions if one) for host in hosts)
