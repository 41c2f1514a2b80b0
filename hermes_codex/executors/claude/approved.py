"""Runs one approved command on Linux, with all that the person can do but for what is hidden.

Claude Code would run it with no sandbox at all, so the keeper gives it this script to run instead:

    python -I -S approved.py PLAN SHELL COMMAND
"""

from __future__ import annotations

import json
import os
import re
import signal
import sys
from pathlib import Path


def main() -> None:
    plan_file, shell, command = sys.argv[1:]
    plan = json.loads(Path(plan_file).read_bytes())
    words = [plan["bwrap"], "--bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--proc", "/proc"]
    words += ["--cap-drop", "ALL", "--new-session", "--die-with-parent", "--chdir", plan["folder"]]
    if plan["checkout"]:  # the copy may lie inside it
        words += ["--ro-bind", plan["checkout"], plan["checkout"], "--bind", plan["copy"], plan["copy"]]
        git = os.path.join(plan["copy"], ".git")  # its objects are hard links to the person's
        words += ["--ro-bind-try", git, git]
    hidden = {found.resolve() for pattern in plan["hidden"] for found in _fitting(Path(pattern)) if found.exists()}
    for path in (one for one in hidden if hidden.isdisjoint(one.parents)):
        words += ["--tmpfs", path, "--remount-ro", path] if path.is_dir() else ["--ro-bind", os.devnull, path]
    for name in ("SIGPIPE", "SIGXFSZ"):  # Python ignores these, which the command would inherit
        signal.signal(getattr(signal, name), signal.SIG_DFL)
    environ = {name: value for name, value in os.environ.items() if name not in plan["secrets"]}
    os.execve(words[0], [*words, "--", shell, "-c", command], environ | plan["variables"])


def _fitting(pattern: Path) -> list[Path]:
    if pattern.exists():
        return [pattern]
    parts = (part if part == "**" else re.sub(r"\*+", "*", part) for part in pattern.parts[1:])
    return list(Path(pattern.anchor).glob("/".join(parts)))


if __name__ == "__main__":
    main()
