"""A cleared environment with a throwaway home, for every process that a test starts."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
_NEEDED = ("PATH", "PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "TEMP", "TMP", "TMPDIR", "LANG")
_NEEDED_PREFIXES = ("COVERAGE_", "WINE")


def cleared(home, **variables):
    Path(home).mkdir(parents=True, exist_ok=True)
    kept = {name: value for name, value in os.environ.items() if name in _NEEDED or name.startswith(_NEEDED_PREFIXES)}
    homes = {"HOME": home, "USERPROFILE": home, "APPDATA": Path(home, "AppData", "Roaming")}
    return kept | {name: str(value) for name, value in (homes | variables).items()}
