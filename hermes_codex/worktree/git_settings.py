"""Reads and edits one file of git's settings, and says which settings can name no program."""

from __future__ import annotations

import functools
import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from hermes_codex.worktree import limits
from hermes_codex.worktree.git_process import GitProcess, find_git, private_variables
from hermes_codex.worktree.limits import Deadline
from hermes_codex.worktree.paths import names_in

Setting = tuple[str, str]  # the name, as git spells it, and the value
# What `init`, `clone`, `checkout`, `push -u`, `worktree` and `submodule` write.
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|precomposeunicode|worktree"
    r"|autocrlf|eol|longpaths|sparsecheckout(cone)?)|extensions\.(objectformat|refstorage|worktreeconfig)"
    r"|user\.(name|email)|branch\..+\.(remote|merge)|remote\..+\.(url|fetch|tagopt|promisor|partialclonefilter)"
    r"|submodule\.(.+\.)?(url|active)|lfs\.repositoryformatversion"
)


def is_harmless(setting: Setting) -> bool:
    """Return True for a setting that is known to start nothing. An address such as `ext::COMMAND` would."""
    name, value = setting
    return bool(_HARMLESS.fullmatch(name)) and not re.match(r"-|[\w+.-]+::", value)


@functools.lru_cache(maxsize=64)
def settings_in(text: bytes, untrusted: Path) -> tuple[Setting, ...]:
    """Return a file's own settings, without following its includes. Raises Unmeasurable if git cannot read it."""
    if not text:
        return ()
    rows = names_in(_config(untrusted, "--file", "-", "--no-includes", "--list", "-z", feed=text))
    return tuple((name, value) for name, _, value in (row.partition("\n") for row in rows))


def edited(text: bytes, dropped: Iterable[Setting], added: Iterable[Setting], untrusted: Path) -> bytes:
    """Return a file of settings without some and with others, and otherwise as it is."""
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "settings")).write_bytes(text)
        for name, value in dropped:
            matching = ["--fixed-value", "--unset-all", "--", name, value] if value else ["--unset-all", "--", name]
            _config(untrusted, "--file", str(file), *matching)
        for name, value in added:
            _config(untrusted, "--file", str(file), "--add", "--", name, value)
        return file.read_bytes()


def _config(untrusted: Path, *arguments: str, feed: bytes = b"") -> bytes:
    command = [find_git(untrusted), "--no-pager", "config", *arguments]
    variables = private_variables(Path(os.devnull), ".")
    with GitProcess(command, variables, None, Deadline(limits.GIT_SECONDS), feed=feed) as process:
        return process.output()
