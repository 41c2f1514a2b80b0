"""Where each Hermes profile is, and how long to wait for it. The MCP handshake loads this, so it imports little."""

from __future__ import annotations

import json
import os

from hermes_codex.base.errors import SetupError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

CLI_SCHEME = "cli:"
OVERTIME_VARIABLE = "HERMES_OVERTIME"
UNGUARDED_VARIABLE = "HERMES_UNGUARDED_PROFILES"
_LARGEST = 1_000_000  # as seconds this is 11 days, which every system's timers can hold


class HermesSettings:
    def __init__(self, environ: Mapping[str, str]) -> None:
        """Read the settings, taking a blank variable as unset. Raises SetupError, naming the one that is wrong."""
        environ = {name: value.strip() for name, value in environ.items()}
        self.profiles = _profiles(environ)  # name to URL, `cli:` or `cli:PROFILE`
        self.task_timeout = number_in(environ, "HERMES_TASK_TIMEOUT", 300)
        self.overtime = number_in(environ, OVERTIME_VARIABLE, 3600, may_be_zero=True)
        self.longest_call = self.task_timeout + self.overtime
        self.poll_interval = number_in(environ, "HERMES_POLL_INTERVAL", 1)
        self.http_timeout = number_in(environ, "HERMES_HTTP_TIMEOUT", 10)
        self.unguarded = [name.strip() for name in environ.get(UNGUARDED_VARIABLE, "").split(",") if name.strip()]
        self.state_file = os.path.expanduser(environ.get("HERMES_STATE_FILE") or "~/.hermes/mcp_inflight.json")


def number_in(environ: Mapping[str, str], name: str, default: float, *, may_be_zero: bool = False) -> float:
    """Return the positive number in a variable, or `default` if it is unset. Raises SetupError."""
    text = environ.get(name, "").strip()
    try:
        number = float(text or default)
    except ValueError:
        number = -1
    if not (0 < number <= _LARGEST or (may_be_zero and number == 0)):
        least = "from 0" if may_be_zero else "above 0"
        raise SetupError(f"{name} is {text!r}. Set it to a number {least} and up to {_LARGEST}, such as {default}.")
    return number


def _profiles(environ: Mapping[str, str]) -> dict[str, str]:
    if text := environ.get("HERMES_PROFILE_URLS"):
        return {name: _address(url, f"Profile {name!r} in HERMES_PROFILE_URLS") for name, url in _map(text).items()}
    default = "HERMES_DEFAULT_URL" if environ.get("HERMES_DEFAULT_URL") else "HERMES_A2A_URL"
    return {
        "default": _address(environ.get(default) or "http://127.0.0.1:9900", default),
        "web-dev": _address(environ.get("HERMES_WEB_DEV_URL") or "http://127.0.0.1:9901", "HERMES_WEB_DEV_URL"),
    }


def _map(text: str) -> dict[str, object]:
    example = 'Set it to a JSON object of profiles, such as {"default": "http://127.0.0.1:9900"}.'
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SetupError(f"HERMES_PROFILE_URLS is not valid JSON ({error}). {example}") from None
    if not isinstance(found, dict) or not found:
        raise SetupError(f"HERMES_PROFILE_URLS names no profile. {example}")
    return found


def _address(value: object, origin: str) -> str:
    url = value.strip() if isinstance(value, str) else ""
    if not url.startswith(("http://", "https://", CLI_SCHEME)):
        raise SetupError(f"{origin} is not an address. Use a URL such as http://127.0.0.1:9900, cli: or cli:PROFILE.")
    return url
