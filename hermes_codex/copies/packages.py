"""Makes a checkout's installed packages usable in a copy: `node_modules`, and Python's virtual environments.

One link to the whole folder would send imports of the project's own code back to the checkout. So the folder is real,
each package in it is a link, and whatever names the checkout is made to name the copy.
"""

from __future__ import annotations

import os
import re
import stat
from pathlib import Path

from hermes_codex.base.system import host
from hermes_codex.copies.redirecting import link_target, redirected, retargeted
from hermes_codex.worktree.disk import Folder, is_folder, link_folder, remove
from hermes_codex.worktree.paths import is_under, name_of

_NODE = "node_modules"
_SMALL_BYTES = 256 * 1024  # a larger file is no script or list of paths
# Each is matched with a path inside the packages' folder.
_ENTERED = re.compile(r"@[^/]+|\.bin|bin|Scripts|[Ll]ib|lib/[^/]+|.*/site-packages|.*\.dist-info(/.*)?")
_CACHE = re.compile(r"\.(?!bin$|pnpm$|store$|prisma$|gitignore$)[^/]*|.*__pycache__")
_LAUNCHER = re.compile(r"Scripts/(?!python)[^/]*\.exe")  # the checkout's Python is compiled into it


def is_packages(checkout: Folder, path: str) -> bool:
    return checkout.is_real(path) and (name_of(path) == _NODE or is_environment(checkout, path))


def is_environment(checkout: Folder, path: str) -> bool:
    return bool(checkout.file_status(f"{path}/pyvenv.cfg"))


def mirror(checkout: Folder, copy: Folder, top: str) -> None:
    """Add what the copy's folder of packages lacks. uv sees a package only if its `.dist-info` is a real folder."""
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        copy.make(folder)
        if folder.endswith("/site-packages"):
            _forget_uninstalled(copy, folder)
        for path in (f"{folder}/{name}" for name in os.listdir(checkout.at(folder))):
            found, inner = checkout.status(path), path.removeprefix(f"{top}/")
            if not found or _CACHE.fullmatch(inner) or _LAUNCHER.fullmatch(inner):
                continue
            if is_folder(found) and _ENTERED.fullmatch(inner):
                waiting += [path] if copy.is_real(path) or not copy.status(path) else []
            elif not copy.status(path):
                _mirror_one(checkout, copy, path, found)


def redirect_all(old: Path, new: Path) -> None:
    """Make the installed packages below `old` name `new`, to which that folder is about to move."""
    folder = Folder(old)
    paths = [path for path, _ in folder.walk()]
    environments = {path.removesuffix("/pyvenv.cfg") for path in paths if path.endswith("/pyvenv.cfg")}
    for path in paths:
        if _NODE in path.split("/") or is_under(path, environments):
            _redirect_one(folder, path, new)


def _redirect_one(folder: Folder, path: str, new: Path) -> None:
    found, spare = os.lstat(folder.at(path)), f"{path.partition('/')[0]}.redirected"
    remove(folder.at(spare))
    if stat.S_ISREG(found.st_mode):
        content = b"".join(folder.chunks(path)) if found.st_size <= _SMALL_BYTES else b""
        if (changed := redirected(content, folder.root, new)) != content:
            folder.create(spare, [changed], found.st_mode & 0o777)
            host.replace(folder.at(spare), folder.at(path))
    elif stat.S_ISLNK(found.st_mode) or stat.S_ISDIR(found.st_mode):  # the second is a junction
        target = Path(link_target(folder.at(path)))
        if target.is_relative_to(folder.root):
            moved = new / target.relative_to(folder.root)
            if stat.S_ISDIR(found.st_mode):  # its target must exist, so `mirror` makes it again after the move
                remove(folder.at(path))
            else:
                os.symlink(moved, folder.at(spare))
                host.replace(folder.at(spare), folder.at(path))


def _forget_uninstalled(copy: Folder, folder: str) -> None:
    """Remove the description of each package that the checkout no longer has, such as a version that was replaced."""
    for path in (f"{folder}/{name}" for name in os.listdir(copy.at(folder)) if name.endswith(".dist-info")):
        if copy.status(f"{path}/METADATA") and not os.path.exists(copy.at(f"{path}/METADATA")):
            remove(copy.at(path))


def _mirror_one(checkout: Folder, copy: Folder, path: str, found: os.stat_result) -> None:
    if is_folder(found):
        link_folder(str(checkout.root / path), copy.at(path))
    elif stat.S_ISLNK(found.st_mode) or stat.S_ISDIR(found.st_mode):  # the second is a junction
        target = retargeted(link_target(checkout.at(path)), path, checkout.root, copy.root)
        (link_folder if stat.S_ISDIR(found.st_mode) else os.symlink)(target, copy.at(path))
    elif os.name != "nt" and ".dist-info/" in path and not path.endswith(".json"):
        os.symlink(checkout.at(path), copy.at(path))
    elif stat.S_ISREG(found.st_mode) and found.st_size <= _SMALL_BYTES:
        content = b"".join(checkout.chunks(path))
        copy.create(path, [redirected(content, checkout.root, copy.root)], found.st_mode & 0o777)
    elif stat.S_ISREG(found.st_mode) and os.name == "nt":
        copy.create(path, checkout.chunks(path))
    elif stat.S_ISREG(found.st_mode):
        os.symlink(checkout.at(path), copy.at(path))
