"""Loads the plugin from the hermes-codex-bridge package. `install` puts this in Hermes's folder as `__init__.py`.

The plugin itself stays in the package, so an upgrade of the bridge upgrades it too.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import json
import sys
from pathlib import Path

SETTINGS_FILE = "bridge.json"


def register(context: object) -> None:
    here = Path(__file__).parent
    try:
        settings = json.loads((here / SETTINGS_FILE).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ImportError(f"Cannot read {here / SETTINGS_FILE} ({error}). Run `hermes-codex-bridge install`.") from None
    if "hermes_codex" not in sys.modules:
        # Not through sys.path: the folder may be another environment's site-packages, which Hermes must not see.
        spec = importlib.machinery.PathFinder.find_spec("hermes_codex", [settings["code"]])
        if spec is None or spec.loader is None:
            raise ImportError(f"hermes-codex-bridge is no longer in {settings['code']}. Run its `install` again.")
        spec.loader.exec_module(sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec)))
    importlib.import_module("hermes_codex.plugin.hooks").register(context, here.parents[1], settings)
