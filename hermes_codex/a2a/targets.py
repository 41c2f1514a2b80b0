"""The allow-list for webhooks. It holds addresses, never names: whoever owns a name can point it anywhere."""

from __future__ import annotations

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

LOOPBACK, PUBLIC = "loopback", "public"


def check_entry(entry: str) -> str:
    """Return an entry of the allow-list unchanged, or raise ValueError if it is not a valid one."""
    if entry not in (LOOPBACK, PUBLIC):
        try:
            ip_network(entry)
        except ValueError:
            raise ValueError(
                f'"{entry}" is not an address, a network such as 10.1.0.0/16, "{LOOPBACK}" or "{PUBLIC}"'
            ) from None
    return entry


def is_allowed(address: str, entries: Iterable[str]) -> bool:
    target = ip_address(address)
    if isinstance(target, IPv6Address):
        target = target.ipv4_mapped or target
    if target.is_unspecified or target.is_multicast:  # the first is another way to say "this machine"
        return False
    return any(_covers(entry, target) for entry in entries)


def _covers(entry: str, target: IPv4Address | IPv6Address) -> bool:
    if entry == LOOPBACK:
        return target.is_loopback
    if entry != PUBLIC:
        return target in ip_network(entry)
    # Translated and tunnelled addresses can carry a private IPv4 address inside.
    wraps = isinstance(target, IPv6Address) and (target not in ip_network("2000::/3") or target.sixtofour is not None)
    return target.is_global and not wraps
