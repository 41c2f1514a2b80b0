"""Furnishes a conversation's own home: a folder in which tools may write, and which looks like the person's home.

It holds only links to what the person has. Through a link, a file is as read-only or as hidden as it really is.
On Windows a link needs a privilege, so there the home stays the person's, and only caches move.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.access.credentials import home_in
from hermes_codex.base.files import matching
from hermes_codex.base.text import one_line
from hermes_codex.core.sentences import say
from hermes_codex.executors.link_folders import Layout, mirror, opened

_CACHE = r"(\.cache|Library/Caches)"
_REBUILT = "pip|uv|go-build|golangci-lint|staticcheck|gopls|[Yy]arn|pnpm|s?ccache|zig|black|pylint|fontconfig|composer"
_HOME = Layout(
    rf"{_CACHE}(/[^/]+)?|\.config|\.conda|\.local(/bin|/share(/pnpm|/uv(/[^/]+)?)?)?|Library(/Application Support)?",
    rf"\.npm|\.local/(state|share/pnpm/store)|{_CACHE}/({_REBUILT}|pypoetry/(cache|artifacts))|.*/\.lock",
)
_MOST_IN_A_CACHE = 100  # another tool's cache with more entries is linked whole, or every conversation would pay
_NAMED = 5
_XDG = {"CACHE": ".cache", "CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state"}
_CACHES = {"npm_config_cache": "npm", "PIP_CACHE_DIR": "pip", "GOCACHE": "go-build", "UV_CACHE_DIR": "uv"}
# What uv needs to build a project again, as it does in a copy. It takes a link for each file, so no more is shown.
_BUILDERS = (
    "uv-build|hatchling|hatch-[^/.]+|editables|pathspec|pluggy|trove-classifiers|packaging|tomli|tomlkit|wheel"
    "|setuptools(-scm)?|vcs-versioning|flit-core|poetry-core|pdm-backend|maturin|typing-extensions"
)


@dataclass(frozen=True)
class OwnHome:
    """Where a conversation's tools may write, and the variables that lead them there."""

    folder: Path  # all of it is writable
    caches: Mapping[str, str] = field(default_factory=dict)  # no tool reads settings from these places
    variables: Mapping[str, str] = field(default_factory=dict)  # never for a command that may leave the sandbox


@dataclass(frozen=True)
class _Store:
    """A folder in which a tool keeps what it has downloaded."""

    layout: Layout
    downloads: str  # they may be many thousands, so they are linked only for a project that has the next file
    project_file: str


_CARGO_FOLDERS = r"bin|git(/[^/]+)?|registry(/[^/]+){0,2}|registry/index/[^/]+/\.cache.*"
_STORES = {
    "CARGO_HOME": _Store(Layout(_CARGO_FOLDERS, r"\.(\w+-cache|crates).*"), "registry|git", "Cargo.toml"),
    "GOPATH": _Store(Layout("bin|pkg", "pkg/(mod|sumdb)"), "pkg", "go.mod"),
    "GOMODCACHE": _Store(Layout("[^@]*(/@v)?", r".*\.lock|cache/(lock|vcs)|.*/@v/list"), ".*", "go.mod"),
}


def furnish(
    folder: Path, environ: Mapping[str, str], workspace: Path, may_read: Callable[[Path], bool], *, has_network: bool
) -> OwnHome:
    """Bring a home up to date with the person's. `environ` has what their shell exports."""
    if folder.is_symlink():
        folder.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o777 if os.name == "nt" else 0o700)  # a run may have taken our rights away
    caches = {name: str(folder / tool) for name, tool in _CACHES.items()}
    if "YARN_CACHE_FOLDER" in environ or (os.name == "nt" and has_network):  # otherwise it is in the home
        caches["YARN_CACHE_FOLDER"] = str(folder / "yarn")
    caches |= {name: caches[own] for name in environ for own in caches if name.upper() == own.upper()}
    caches["UV_LINK_MODE"] = "copy"  # the project's environment must not depend on a cache that goes away
    moved = [name for name, store in _STORES.items() if has_network or _has_any(folder / name, store.downloads)]
    if os.name == "nt":
        return OwnHome(folder, caches, {name: str(folder / name) for name in moved})
    furnisher = _Furnisher(folder, environ, workspace, may_read)
    furnisher.show_builders()
    return OwnHome(folder, caches, furnisher.home() | furnisher.stores(moved))


def notes_on(folder: Path, since: float) -> list[str]:
    """Return a note if a run made something at the top of its home. Hidden names do not count: they are its tools'."""
    found = []
    with contextlib.suppress(OSError), opened(str(folder / "home")) as home, os.scandir(home) as entries:
        made = (one for one in entries if not (one.is_symlink() or one.name.startswith(".") or one.name == "Library"))
        found = sorted(one.name for one in made if one.stat().st_mtime >= since)
    names = ", ".join(one_line(name, 60) for name in found[:_NAMED])
    return [say("left_in_own_home", names=names, folder=folder / "home")] if found else []


class _Furnisher:
    """Makes the links, and gives the variables that lead to them."""

    def __init__(
        self, folder: Path, environ: Mapping[str, str], workspace: Path, may_read: Callable[[Path], bool]
    ) -> None:
        self._folder, self._workspace, self._may_read = folder, workspace, may_read
        self._environ, self._real = {name: value for name, value in environ.items() if value}, home_in(environ)

    def home(self) -> dict[str, str]:
        # A link to the hidden folder that holds this one would make a loop.
        loops = [re.escape(one.name) for one in self._folder.parents if one.parent == self._real and one.name[0] == "."]
        layout = Layout(_HOME.entered, "|".join([_HOME.left_out, *loops]), self._may_enter)
        self._show(self._real, "home", layout)
        with contextlib.suppress(FileExistsError):  # an empty one, if the person's may not be read
            (home := self._folder / "home").mkdir()
        variables = {"HOME": str(home)}
        for kind, usual in _XDG.items():
            if theirs := self._environ.get(name := f"XDG_{kind}_HOME"):
                is_usual = Path(theirs) == self._real / usual
                variables[name] = str(home / usual if is_usual else self._folder / name)
                if not is_usual and kind != "STATE":
                    self._show(Path(theirs), name, layout, usual)
        if "RUSTUP_HOME" not in self._environ and (self._real / ".rustup").is_dir():
            variables["RUSTUP_HOME"] = str(self._real / ".rustup")  # its path is compiled into what it builds
        return variables

    def stores(self, moved: list[str]) -> dict[str, str]:
        """Return where each store is. Until it must move the person's will do, and their compiled code stays valid."""
        variables = self._their_stores()
        for name in moved:
            store, (first, *others) = _STORES[name], variables[name].split(os.pathsep)
            unused = "" if self._has_project(store.project_file) else f"|{store.downloads}"
            self._show(Path(first), name, replace(store.layout, left_out=store.layout.left_out + unused))
            variables[name] = os.pathsep.join([str(self._folder / name), *others])
        return variables

    def show_builders(self) -> None:
        """Give uv's cache the packages with which the person's has built projects."""
        usual = Path(self._environ.get("XDG_CACHE_HOME", self._real / ".cache"), "uv")
        theirs = Path(self._environ.get("UV_CACHE_DIR", usual))
        if not (theirs.is_dir() and self._has_project("uv.lock")):
            return
        packages = [*matching(theirs, "wheels-*/pypi/*"), *matching(theirs, "wheels-*/index/*/*")]
        wheels = (path for one in packages if re.fullmatch(_BUILDERS, one.name) for path in matching(one, "*"))
        unpacked = "|".join(re.escape(Path(os.readlink(one)).name) for one in wheels if one.is_symlink())
        index = "(wheels|simple)-[^/]+/(pypi|index/[^/]+)"
        folders = rf"(wheels|simple|archive)-[^/]+(/index)?|{index}(/({_BUILDERS}))?|archive-[^/]+/({unpacked})(/.*)?"
        kept = rf"{folders}|{index}/({_BUILDERS})[./].*(?<!\.lock)"
        self._show(theirs, "uv", Layout(folders, rf"(?!({kept})$).*"))

    def _show(self, theirs: Path, name: str, layout: Layout, path: str = "") -> None:
        if theirs.is_absolute() and os.path.isdir(theirs) and self._may_read(theirs):
            mirror(theirs, self._folder / name, layout, path)

    def _may_enter(self, path: str, theirs: Path) -> bool:
        is_large = re.fullmatch(rf"{_CACHE}/[^/]+", path) and len(os.listdir(theirs)) > _MOST_IN_A_CACHE
        return not is_large and self._may_read(theirs)  # links would give away the names in a hidden folder

    def _has_project(self, name: str) -> bool:
        """Return True if a project in the workspace, or one that the workspace is part of, has that file."""
        is_above = any(os.path.exists(place / name) for place in (self._workspace, *self._workspace.parents))
        return is_above or any(matching(self._workspace, pattern) for pattern in (f"*/{name}", f"*/*/{name}"))

    def _their_stores(self) -> dict[str, str]:
        usual = self._real / ("Library/Application Support" if sys.platform == "darwin" else ".config")
        saved, chosen = Path(self._environ.get("XDG_CONFIG_HOME", usual), "go", "env"), self._environ
        with contextlib.suppress(OSError):  # as `go env -w` saved them
            text = Path(self._environ.get("GOENV", saved)).read_text(encoding="utf-8-sig", errors="replace")
            chosen = dict(re.findall(r"(?m)^(GO\w+)=(.+)", text)) | chosen
        go_path = chosen.get("GOPATH", str(self._real / "go"))
        return {
            "CARGO_HOME": chosen.get("CARGO_HOME", str(self._real / ".cargo")),
            "GOPATH": go_path,
            "GOMODCACHE": chosen.get("GOMODCACHE", os.path.join(go_path.partition(os.pathsep)[0], "pkg", "mod")),
        }


def _has_any(folder: Path, names: str) -> bool:
    with contextlib.suppress(OSError):
        return any(re.fullmatch(names, name) for name in os.listdir(folder))
    return False
