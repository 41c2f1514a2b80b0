"""Builds the permission profile of one run: the user's own, held to the task's options, with our files hidden."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hermes_codex.access.credentials import Credentials, except_for, home_in
from hermes_codex.base.files import Json
from hermes_codex.base.loose import object_at, text_at
from hermes_codex.base.path_patterns import fits, is_within
from hermes_codex.core.options import FULL_ACCESS, PACKAGES, READ_ONLY, WORKSPACE_WRITE, Options
from hermes_codex.executors.base import Grants, InCopy, Turn

_TEMPORARY = {"exclude_slash_tmp": ":slash_tmp", "exclude_tmpdir_env_var": ":tmpdir"}
_WORKSPACE = (":workspace_roots", ":project_roots")
_DENIALS = ("deny", "none")


def profile_for(turn: Turn, settings: Json) -> Json:
    """Return one run's profile. `settings` are the user's, as Codex reports them."""
    options, home = turn.options, home_in(turn.environ)
    profile = _users_profile(settings) or {"extends": ":workspace"}
    files = profile["filesystem"] = _scoped(object_at(profile, "filesystem"))
    older = object_at(settings, "sandbox_workspace_write")
    # The older table's grants never undo what a profile of the user's holds back.
    grants = older if profile.get("extends") == ":workspace" else {}
    granted_network = object_at(profile, "network").get("enabled", grants.get("network_access"))
    hidden = hidden_from(turn, settings)
    if _is_writable(home, turn, settings):  # Codex cannot then deny what is missing from its own, read-only, folder
        hidden = list(filter(Path.exists, hidden))
    if options.sandbox == READ_ONLY:
        for scope in _tables(files).values():
            scope |= {name: "read" for name, access in scope.items() if access == "write"}
        profile |= {"extends": ":read-only"} if "extends" in profile else {}
    elif options.sandbox == FULL_ACCESS:  # only to take the network away
        profile, files = {}, {":root": {".": "write"}}
    else:
        files = {_Literal(root): {".": "write"} for root in grants.get("writable_roots", [])} | files
        files |= {name: {".": "read"} for key, name in _TEMPORARY.items() if older.get(key)}
    is_on = options.network == "on" or (not options.network and options.sandbox != READ_ONLY and granted_network)
    logins = turn.logins if is_on or options.network == PACKAGES else None
    hidden += [turn.logins.parent] if turn.logins and not logins else []
    roots = [Path(options.workspace), *_other_roots(profile, home)]
    network = object_at(profile, "network") | {"enabled": bool(is_on)}
    if turn.in_copy:
        files = _in_copy(files, options, turn.in_copy, profile, home)
    # A profile that extends none can read only what it lists, so there an entry would be a grant.
    is_narrowing = "extends" in profile and options.sandbox == WORKSPACE_WRITE
    read_only = [*(turn.read_only if is_narrowing else ()), *filter(None, [turn.shown, logins])]
    files = {_Literal(path): {".": "read"} for path in read_only} | _hiding(files, hidden, roots, home)
    files |= {_Literal(turn.home.folder): {".": "write"}} if turn.home else {}
    return profile | {"filesystem": _plain(files), "network": network}


def profile_by_mode(turn: Turn, settings: Json) -> Json:
    """Return the profile that comes to the same as `-s`: the older table's grants, with nothing hidden."""
    older = {"sandbox_workspace_write": object_at(settings, "sandbox_workspace_write")}
    return profile_for(
        replace(turn, hidden=(), credentials=Credentials(), read_only=(), shown=None, logins=None, in_copy=None), older
    )


def grants_for(turn: Turn, settings: Json) -> Grants:
    """Return what a run's profile lets it do, leaving its own home aside."""
    profile = profile_for(replace(turn, hidden=(), credentials=Credentials()), settings)
    workspace, files = Path(turn.options.workspace), _scoped(profile["filesystem"])
    is_usual = profile.get("extends") == ":workspace"
    can_write = is_usual or any("write" in scope.values() for scope in _tables(files).values())
    folders = (workspace, *map(Path, writable_besides(profile, turn))) if can_write else ()
    places = {":slash_tmp": "/tmp", ":tmpdir": turn.environ.get("TMPDIR", "")}
    usual = {".": "write" if is_usual else "read"}
    temporary = (place for name, place in places.items() if place and files.get(name, usual).get(".") == "write")
    resolved = tuple(Path(os.path.realpath(one)) for one in temporary)
    return Grants(folders, resolved, profile["network"]["enabled"], reads_all=not _users_profile(settings))


def approved_profile(turn: Turn, settings: Json, hatch: Path) -> Json:
    """Return the profile of a command that was approved: the network and every folder, but for what is hidden."""
    own, home = profile_for(replace(turn, logins=None), settings), home_in(turn.environ)
    roots = [Path(turn.options.workspace), *_other_roots(own, home)]
    files: Json = {":root": "write", _Literal(hatch): {".": "read"}}
    if turn.in_copy:  # the copy may lie inside the checkout
        files |= {_Literal(turn.in_copy.checkout): {".": "read"}, _Literal(turn.in_copy.root): {".": "write"}}
        files[_Literal(turn.in_copy.root / ".git")] = {".": "read"}  # its objects are hard links to the person's
    for name, inner, path, access in _entries(_scoped(own["filesystem"]), roots, home):
        if access in _DENIALS:  # by its whole path, since the command may run in any folder
            files[type(name)(path) if inner == "." else str(path)] = {".": access}
    depth = {name: value for name, value in own["filesystem"].items() if isinstance(value, int)}
    return {"filesystem": _plain(files) | depth, "network": {"enabled": True}}


def hidden_from(turn: Turn, settings: Json) -> list[Path]:
    """Return what a run must not read: all but the credentials that the user's own profile names in a grant."""
    home, profile = home_in(turn.environ), _users_profile(settings)
    entries = _entries(object_at(profile, "filesystem"), [], home)
    granted = [path for _, _, path, access in entries if access not in _DENIALS] + _other_roots(profile, home)
    granted += (
        _expanded(one, home) for one in object_at(settings, "sandbox_workspace_write").get("writable_roots", ())
    )
    return [*turn.hidden, *(piece for path in turn.credentials.files for piece in except_for(path, granted))]


def denied_to(turn: Turn, settings: Json) -> list[Path]:
    """Return every path and pattern that a run's profile denies, ours and the user's."""
    own, home = profile_for(turn, settings), home_in(turn.environ)
    entries = _entries(_scoped(own["filesystem"]), [Path(turn.options.workspace), *_other_roots(own, home)], home)
    return [path for _, _, path, access in entries if access in _DENIALS]


def may_read(path: Path, workspace: Path, settings: Json, home: Path) -> bool:
    """Return True if the user's own profile lets a command read that file. The most specific entry decides."""
    profile = _users_profile(settings)
    entries = list(_entries(object_at(profile, "filesystem"), [workspace, *_other_roots(profile, home)], home))
    denied = [place for _, _, place, access in entries if access in _DENIALS]
    denied += [Path(os.path.realpath(place)) for place in denied]
    if any(fits(path, place) for place in denied):
        return False
    above = [(len(place.parts), False) for _, _, place, _ in entries if path.is_relative_to(place)]
    above += [(len(place.parts), True) for place in denied if is_within(path, place)]
    return not max(above)[1] if above else not profile or "extends" in profile


def writable_besides(profile: Json, turn: Turn) -> tuple[str, ...]:
    """Return where a profile lets a run write, outside its workspace, its own home and the temporary folder."""
    workspace, home = Path(turn.options.workspace), home_in(turn.environ)
    files, others = _scoped(object_at(profile, "filesystem")), _other_roots(profile, home)
    places = [path for _, _, path, access in _entries(files, [workspace, *others], home) if access == "write"]
    places += others if profile.get("extends") == ":workspace" else []
    own = [workspace, *([turn.home.folder] if turn.home else [])]
    return tuple(sorted({str(path) for path in places if not any(map(path.is_relative_to, own))}))


def _is_writable(folder: Path, turn: Turn, settings: Json) -> bool:
    """Return True if the workspace, or a folder that the user grants, holds this one."""
    older = object_at(settings, "sandbox_workspace_write").get("writable_roots", ())
    roots = [turn.options.workspace, *older, *writable_besides(_users_profile(settings), turn)]
    return any(folder.is_relative_to(_expanded(root, folder)) for root in roots)


def _users_profile(settings: Json) -> Json:
    """Return the user's chosen profile, merged with those that it extends. A built-in one is only a mode."""
    profiles, name, merged = dict(object_at(settings, "permissions")), text_at(settings, "default_permissions"), Json()
    while name in profiles:
        own = dict(profiles.pop(name))
        name = own.pop("extends", "")
        merged = _merged(own | {"filesystem": _scoped(object_at(own, "filesystem"))}, merged)
    merged.pop("description", None)
    return merged | ({"extends": name} if merged and name else {})


def _merged(under: Json, over: Json) -> Json:
    both = {
        name for name in under.keys() & over.keys() if isinstance(under[name], dict) and isinstance(over[name], dict)
    }
    return under | over | {name: _merged(under[name], over[name]) for name in both}


def _scoped(files: Json) -> Json:
    """Return a copy with each entry as a table of paths, in which "." is the entry's own."""
    return {
        name: {".": value} if isinstance(value, str) else dict(value) if isinstance(value, dict) else value
        for name, value in files.items()
    }


def _plain(files: Json) -> Json:
    """Return the reverse of `_scoped`. Codex reads a plain entry as a pattern, and a table's name as a path."""
    return {
        name: value["."] if isinstance(value, dict) and [*value] == ["."] and not isinstance(name, _Literal) else value
        for name, value in files.items()
        if value != {}
    }


class _Literal(str):
    """A path whose *, ? and [ are ordinary characters."""


def _tables(files: Json) -> dict[str, Json]:
    return {name: value for name, value in files.items() if isinstance(value, dict)}


def _other_roots(profile: Json, home: Path) -> list[Path]:
    return [_expanded(name, home) for name, is_on in object_at(profile, "workspace_roots").items() if is_on]


def _entries(files: Json, roots: Sequence[Path], home: Path) -> Iterator[tuple[str, str, Path, str]]:
    """Yield each entry's two keys, the path or pattern that they come to, and its access."""
    for name, scope in _tables(files).items():
        special = roots if name in _WORKSPACE else [Path("/")] if name == ":root" else []
        for base in special if name.startswith(":") else [_expanded(name, home)]:
            yield from ((name, inner, base / inner, access) for inner, access in scope.items())


def _expanded(name: str, home: Path) -> Path:
    return Path(os.path.realpath(re.sub(r"^~(?=/|$)", lambda _: str(home), name)))


def _in_copy(files: Json, options: Options, in_copy: InCopy, profile: Json, home: Path) -> Json:
    """Return `files` with what they say of the checkout said of the copy too, and the checkout not writable."""
    root, checkout = in_copy.root, in_copy.checkout
    entries = list(_entries(files, _other_roots(profile, home), home))
    # Either may lie in a folder that every run may write to, such as /tmp.
    guarded = [checkout] if Path(options.workspace) == root else [checkout, root]
    writable = [path for _, _, path, access in entries if access == "write"]
    reachable = (one for one in guarded if "extends" in profile or any(map(one.is_relative_to, writable)))
    added: Json = {_Literal(one): {".": "read"} for one in reachable}
    added |= {_Literal(root): {".": "write"}} if options.sandbox == FULL_ACCESS else {}
    for name, inner, path, access in entries:
        if path.is_relative_to(checkout):
            twin = root / path.relative_to(checkout)
            added[type(name)(twin) if inner == "." else str(twin)] = {".": access}
            files[name][inner] = "read" if access == "write" else access
    return added | files


def _hiding(files: Json, hidden: Sequence[Path], roots: Sequence[Path], home: Path) -> Json:
    """Return `files` with `hidden` denied. None is nested, since Codex could not start with that."""
    denied = []
    for name, inner, path, access in list(_entries(files, roots, home)):
        is_ours = any(path.is_relative_to(one) for one in hidden)
        if is_ours and name not in _WORKSPACE:
            del files[name][inner]
        elif access in _DENIALS:
            denied.append(path)
    covered = {*hidden, *denied}
    for path in hidden:
        if covered.isdisjoint(path.parents):
            files |= {_Literal(piece): {".": "deny"} for piece in _around(path, denied)}
    return files


def _around(path: Path, patterns: Sequence[Path], depth: int = 2) -> list[Path]:
    """Return `path`, or its parts if one of the user's patterns denies a file inside it."""
    inside = [*path.glob("*"), *path.glob("*/*")] if patterns and depth else []
    if any(fits(entry, pattern) for entry in inside for pattern in patterns):
        return [
            piece for entry in path.iterdir() if not entry.is_symlink() for piece in _around(entry, patterns, depth - 1)
        ]
    return [path]
