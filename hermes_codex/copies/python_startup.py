"""Makes Python import a copy's code where an editable install names the checkout's, in any environment.

This file is written beside a copy as `sitecustomize.py`, with a call of `redirect` at its end. It then runs in the
project's own Python, from 3.7 on, so it imports nothing of ours.
"""

from __future__ import annotations

import os
import sys


def redirect(originals: list[str], copy: str, folders: list[str]) -> None:
    """Put `copy` for each of `originals` in all that tells Python where modules are.

    `folders` are those with Python files that git does not ignore, each as what follows the top in its path.
    """
    _run_the_hidden_one()
    sources = {os.path.normcase(folder) for folder in folders}

    def twin(path: str) -> str:
        real, environment = os.path.realpath(path), os.path.realpath(sys.prefix)
        for original in () if _is_in(os.path.abspath(path), copy) else originals:
            if _is_in(real, original) and not (_is_in(real, environment) and _is_in(environment, original)):
                within = real[len(original) :]
                moved = copy + within
                is_module = real.endswith(".py") or os.path.isfile(f"{real}.py")  # its path may lack the suffix
                is_source = os.path.normcase(os.path.dirname(within).rstrip(os.sep) if is_module else within) in sources
                # What git ignores, such as a build, is only in the original. Source that the copy lacks must be missed.
                is_there = os.path.exists(moved) or os.path.exists(f"{moved}.py")
                return moved if is_source or is_there else path
        return path

    sys.path[:] = [twin(path) for path in sys.path]
    for name, module in list(sys.modules.items()):
        places: dict[str, str] = {}
        if name.startswith("__editable__"):  # setuptools
            places = getattr(module, "MAPPING", {})
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = [twin(path) for path in paths]
        elif name == "editables.redirector":  # Hatch and PDM
            places = getattr(module.RedirectingFinder, "_redirections", {})
        places.update({package: twin(path) for package, path in places.items()})


def _run_the_hidden_one() -> None:
    """Import the environment's own `sitecustomize`, if it has one."""
    folder, own = os.path.dirname(os.path.abspath(__file__)), sys.modules.pop(__name__)
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != folder]
    try:
        __import__(__name__)
    except ImportError:
        pass
    finally:
        sys.modules.setdefault(__name__, own)


def _is_in(path: str, folder: str) -> bool:
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(folder + os.sep))
