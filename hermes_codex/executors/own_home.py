"""Furnishes a conversation's own home: a folder in which tools may write, and which looks like the person's home.

It holds only links to what the person has. Through a link, a file is as read-only or as hidden as it really is.
A run may have left anything there, so no folder in it is entered by following a link.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.credentials import home_in
from hermes_codex.files import matching

_CACHE = r"(\.cache|Library/Caches)"
# Each is matched with a path in the home. What is entered is a real folder of links, so that a tool can add to it.
_ENTERED = (
    rf"{_CACHE}(/[^/]+)?|\.config|\.conda|\.local(/bin|/share(/pnpm|/uv(/[^/]+)?)?)?|Library(/Application Support)?"
)
_REBUILT = "pip|uv|go-build|golangci-lint|staticcheck|gopls|[Yy]arn|pnpm|s?ccache|zig|black|pylint|fontconfig|composer"
_LEFT_OUT = rf"\.npm|\.local/(state|share/pnpm/store)|{_CACHE}/({_REBUILT}|pypoetry/(cache|artifacts))|.*\.lock"
_MOST_IN_A_CACHE = 100  # another tool's cache with more entries is linked whole, or every conversation would pay
_XDG = {"CACHE": ".cache", "CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state"}
_CACHES = {"npm_config_cache": "npm", "PIP_CACHE_DIR": "pip", "GOCACHE": "go-build", "UV_CACHE_DIR": "uv"}


@dataclass(frozen=True)
class OwnHome:
    """Where a conversation's tools may write, and the variables that lead them there."""

    folder: Path  # all of it is writable
    caches: Mapping[str, str] = field(default_factory=dict)  # no tool reads settings from these places
    variables: Mapping[str, str] = field(default_factory=dict)  # never for a command that may leave the sandbox


@dataclass(frozen=True)
class _Layout:
    """Which paths in a folder of links are real folders, and which start empty. Each is a regular expression."""

    entered: str
    left_out: str
    downloads: str = ""  # they may be many thousands, so they are linked only for a project that has the next file
    project_file: str = ""


_HOME = _Layout(_ENTERED, _LEFT_OUT)
_UV = _Layout(
    r"[^/]+|(wheels|simple|sdists)-[^/]*(/[^/]+){1,4}",
    r".*\.lock|\.[^/]*|CACHEDIR.TAG|(builds|environments|interpreter|git)-.*|.*/(editable|path)",
    ".*",
    "uv.lock",
)
_CARGO = _Layout(
    r"bin|git(/[^/]+)?|registry(/[^/]+){0,2}|registry/index/[^/]+/\.cache.*",
    r"\.(package-cache|global-cache|crates).*",
    "registry|git",
    "Cargo.toml",
)
_GO_PATH = _Layout("bin|pkg", "pkg/(mod|sumdb)", "pkg", "go.mod")
_GO_MODULES = _Layout("[^@]*(/@v)?", r".*\.lock|cache/(lock|vcs)|.*/@v/list", ".*", "go.mod")


def furnish(
    folder: Path, environ: Mapping[str, str], workspace: Path, may_read: Callable[[Path], bool], *, has_network: bool
) -> OwnHome:
    """Bring a home up to date with the person's. `environ` has what their shell exports."""
    if folder.is_symlink():
        folder.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    caches = {name: str(folder / tool) for name, tool in _CACHES.items()}
    if "YARN_CACHE_FOLDER" in environ or (sys.platform == "win32" and has_network):  # else it is in the home
        caches["YARN_CACHE_FOLDER"] = str(folder / "yarn")
    caches |= {name: caches[own] for name in environ for own in caches if name.upper() == own.upper()}
    links, real = _Links(folder, workspace, may_read), home_in(environ)
    variables = {} if sys.platform == "win32" else _home(links, real, environ)
    usual_cache = Path(environ.get("XDG_CACHE_HOME") or real / ".cache", "uv")
    links.mirror(Path(environ.get("UV_CACHE_DIR") or usual_cache), "uv", _UV)  # it rebuilds a project from these
    for name, (theirs, layout) in _stores(real, environ).items():
        first, *others = theirs.split(os.pathsep)
        # Until something may be downloaded the person's own will do, and their compiled code stays valid.
        if has_network or links.has_downloads(name, layout):
            variables[name] = os.pathsep.join([str(folder / name), *others])
            links.mirror(Path(first), name, layout)
        elif sys.platform != "win32":
            variables[name] = theirs
    return OwnHome(folder, caches, variables)


def left_in(folder: Path, since: float) -> list[str]:
    """Return the names of what a run made at the top of its home, less the hidden ones, which are its tools'."""
    found = []
    with contextlib.suppress(OSError), _opened(str(folder / "home")) as home, os.scandir(home) as entries:
        made = (one for one in entries if not (one.is_symlink() or one.name.startswith(".") or one.name == "Library"))
        found = sorted(one.name for one in made if one.stat().st_mtime >= since)
    return found


def _home(links: _Links, real: Path, environ: Mapping[str, str]) -> dict[str, str]:
    links.mirror(real, "home", _HOME)
    variables = {"HOME": str(links.folder / "home")}
    for kind, usual in _XDG.items():
        if theirs := environ.get(name := f"XDG_{kind}_HOME"):
            is_usual = Path(theirs) == real / usual
            variables[name] = str(links.folder / "home" / usual if is_usual else links.folder / name)
            if not is_usual and kind != "STATE":
                links.mirror(Path(theirs), name, _HOME, usual)
    if (real / ".rustup").is_dir():  # by its real path, which is compiled into what it builds
        variables["RUSTUP_HOME"] = environ.get("RUSTUP_HOME") or str(real / ".rustup")
    return variables


def _stores(real: Path, environ: Mapping[str, str]) -> dict[str, tuple[str, _Layout]]:
    """Return the person's stores of downloads, by the variable that moves each."""
    usual = real / "Library/Application Support" if sys.platform == "darwin" else real / ".config"
    go: dict[str, str] = {}
    with contextlib.suppress(OSError):  # as `go env -w` saved them
        saved = Path(environ.get("GOENV") or Path(environ.get("XDG_CONFIG_HOME") or usual, "go", "env"))
        go = dict(re.findall(r"(?m)^(\w+)=(.*)", saved.read_text(encoding="utf-8-sig", errors="replace")))
    go |= {name: value for name, value in environ.items() if value}
    go_path = go.get("GOPATH") or str(real / "go")
    modules = go.get("GOMODCACHE") or os.path.join(go_path.partition(os.pathsep)[0], "pkg", "mod")
    cargo = environ.get("CARGO_HOME") or str(real / ".cargo")
    return {"CARGO_HOME": (cargo, _CARGO), "GOPATH": (go_path, _GO_PATH), "GOMODCACHE": (modules, _GO_MODULES)}


@dataclass(frozen=True)
class _Links:
    """Makes folders of links inside `folder`."""

    folder: Path
    workspace: Path
    may_read: Callable[[Path], bool]

    def has_downloads(self, name: str, layout: _Layout) -> bool:
        with contextlib.suppress(OSError):
            return any(re.fullmatch(layout.downloads, entry) for entry in os.listdir(self.folder / name))
        return False

    def mirror(self, theirs: Path, name: str, layout: _Layout, path: str = "") -> None:
        """Make `name` show what is in `theirs`, whose own path in the layout is `path`."""
        if sys.platform == "win32" or not (theirs.is_absolute() and os.path.isdir(theirs)):
            return  # on Windows a link needs a privilege
        if layout.project_file and not self._has_project(layout.project_file):
            layout = replace(layout, left_out=f"{layout.left_out}|{layout.downloads}")
        if os.path.islink(own := self.folder / name) or own.is_file():
            own.unlink()
        own.mkdir(exist_ok=True)
        with contextlib.suppress(OSError), _opened(str(own)) as folder:
            if self.may_read(theirs):
                self._fill(str(theirs), folder, layout, path)

    def _has_project(self, name: str) -> bool:
        """Return True if a project in the workspace, or one that the workspace is part of, has that file."""
        is_above = any(os.path.exists(place / name) for place in (self.workspace, *self.workspace.parents))
        return is_above or any(matching(self.workspace, pattern) for pattern in (f"*/{name}", f"*/*/{name}"))

    def _fill(self, theirs: str, folder: int, layout: _Layout, path: str) -> None:
        with os.scandir(theirs) as listing:
            entries = {entry.name: entry for entry in listing}
        present = set(os.listdir(folder))
        for name in present - entries.keys():
            with contextlib.suppress(OSError):  # the person has removed it
                if os.readlink(name, dir_fd=folder) == f"{theirs}/{name}":
                    os.unlink(name, dir_fd=folder)
        for name, entry in entries.items():
            if re.fullmatch(layout.left_out, inner := f"{path}/{name}".lstrip("/")):
                continue
            with contextlib.suppress(OSError):  # the run has put something else there
                if self._enters(entry, layout, inner):
                    if name not in present:
                        os.mkdir(name, dir_fd=folder)
                    with _opened(name, folder) as below:
                        self._fill(entry.path, below, layout, inner)
                elif name not in present and not (name[0] == "." and self.folder.is_relative_to(entry.path)):  # a loop
                    os.symlink(entry.path, name, dir_fd=folder)

    def _enters(self, entry: os.DirEntry[str], layout: _Layout, path: str) -> bool:
        if not (re.fullmatch(layout.entered, path) and entry.is_dir(follow_symlinks=layout is _HOME)):
            return False
        if layout is not _HOME:
            return "/" in path or self.may_read(Path(entry.path))
        is_large = re.fullmatch(rf"{_CACHE}/[^/]+", path) and len(os.listdir(entry.path)) > _MOST_IN_A_CACHE
        return not is_large and self.may_read(Path(entry.path))  # or its links would give its names away


@contextlib.contextmanager
def _opened(name: str, within: int | None = None) -> Iterator[int]:
    """Open a folder that is no link."""
    if sys.platform == "win32":
        raise NotADirectoryError(name)
    else:
        folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=within)
        try:
            yield folder
        finally:
            os.close(folder)
