"""The versions of Codex and Hermes that the bridge has been run with, and the verdict on any other."""

from __future__ import annotations

import re

from hermes_codex.setup.doctor.findings import OK, WARN, Finding

TESTED = {"Codex": ("0.169", "0.173", "0.177"), "Hermes": ("0.19", "0.20", "0.22")}  # oldest first
_UPGRADE = {"Codex": "Run `npm install -g @openai/codex`.", "Hermes": "Run `hermes update`."}
_TRY_IT = "Run `hermes-codex-bridge doctor --live` to try it, and look for a newer hermes-codex-bridge."


def judged(agent: str, version: str, program: object) -> Finding:
    """Compare a version with those tested. Only its first two numbers count: the third changes every few days."""
    tested, release = TESTED[agent], _release(version)
    others = f"any that the bridge was tested with ({', '.join(tested)})"
    if not release:
        return Finding(agent, WARN, f"{program} does not give its version, so it may be newer than {others}.", _TRY_IT)
    if release < _release(tested[0]):
        return Finding(agent, WARN, f"{version} is older than {others}.", _UPGRADE[agent])
    if release > _release(tested[-1]):
        return Finding(agent, WARN, f"{version} is newer than {others}.", _TRY_IT)
    return Finding(agent, OK, f"{version} ({program})")


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
