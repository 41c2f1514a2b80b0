"""Asks for more than the token, where a run could have that, before a request is approved or the bridge is stopped."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from hermes_codex.access import permits
from hermes_codex.access.passphrase import SET_IT, Passphrase
from hermes_codex.base.errors import BridgeError, Conflict
from hermes_codex.base.files import matching
from hermes_codex.base.version import PROGRAM
from hermes_codex.core.asking import ASK
from hermes_codex.core.settings import Settings
from hermes_codex.executors.base import Executor
from hermes_codex.executors.exposure import EXPOSED_FILE, exposure

_STILL_RUNNING = "a run that could read the token and reach the bridge has not ended yet"


class PassphraseWanted(BridgeError):
    """The passphrase was missing or wrong."""


class PassphraseUnset(BridgeError):
    """A passphrase is needed, and the operator has set none."""


@dataclass(frozen=True)
class Proof:
    """What came with an approval, besides the token."""

    passphrase: str = field(default="", repr=False)
    permit: str = field(default="", repr=False)


class Authority:
    def __init__(self, settings: Settings, executors: Mapping[str, Executor]) -> None:
        self._settings, self._executors = settings, executors
        self._passphrase = Passphrase(settings.state)

    def check_approval(self, proof: Proof, task_id: str, request_id: str) -> None:
        """Raise unless a person approves. A passphrase that is set is always asked for."""
        if permits.redeem(self._settings.state, proof.permit, task_id, request_id):
            return
        if not self._passphrase.is_set():
            if why := self._exposure():
                raise PassphraseUnset(f"Nothing was approved. {_needed(why)} {SET_IT} Then approve again.")
        elif not proof.passphrase:
            raise PassphraseWanted(
                "Nothing was approved. Approving needs the passphrase, which only a person may give."
            )
        elif not self._passphrase.matches(proof.passphrase):
            raise PassphraseWanted(
                f"That is not the passphrase, so nothing was approved. Have you forgotten it? {SET_IT}"
            )

    def check_stop(self, permit: str) -> None:
        """Raise if a run may be asking. It could have other flags take effect, or pose as the bridge on its port."""
        if not permits.redeem(self._settings.state, permit, permits.TO_STOP) and (why := self._exposure()):
            raise Conflict(f"The token alone does not stop this bridge: {why}. Run `{PROGRAM} stop`.")

    def lack(self) -> str:
        """Return why the dashboard and `approve` can approve nothing until a passphrase is set, or ""."""
        why = self._exposure() if self._settings.approvals == ASK and not self._passphrase.is_set() else ""
        return why and _needed(why)

    def _exposure(self) -> str:
        is_running = matching(self._settings.state.runs, f"*/*/{EXPOSED_FILE}")
        return exposure(self._settings, self._executors) or (_STILL_RUNNING if is_running else "")


def _needed(why: str) -> str:
    return f"Approving needs a passphrase here, and none is set: {why}."
