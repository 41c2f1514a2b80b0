"""Runs programs with the person's keys and credentials: none that an agent could have chosen, and with no prompt."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.system import processes, programs
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.core.sentences import say
from hermes_codex.worktree.limits import MB
from hermes_codex.worktree.paths import names_in, resolved

_NO_PROMPT = {
    **dict.fromkeys(("GIT_ASKPASS", "SSH_ASKPASS"), ""),
    **dict.fromkeys(("SSH_ASKPASS_REQUIRE", "GCM_INTERACTIVE"), "never"),
    **dict.fromkeys(("GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER", "NO_COLOR"), "1"),
    "GIT_TERMINAL_PROMPT": "0",
}
_GITS_OWN = re.compile(r"GIT_(?!SSH|SSL_|PROXY_)", re.IGNORECASE)
_NEEDED = ("PATH", "HOME", "USERPROFILE", "SYSTEMROOT")
_BARE_WORD = re.compile(rf"(?:^-\w)?([^\s\"';&|()!=`{os.pathsep}]+)")
_WORD = re.compile(r"\"([^\"]+)\"|'([^']+)'|((?:\\ |[^\s\"';&|()!=])+)")


@dataclass(frozen=True)
class Said:
    """How a program ended."""

    code: int | None  # None if it was stopped at its time limit
    output: str
    errors: str


class AsThePerson:
    """Runs programs for one repository. `writable` are the folders in which agents work."""

    def __init__(self, origin: GitOrigin, environ: Mapping[str, str], writable: Sequence[Path]) -> None:
        self.origin = origin
        self._writable = {origin.root, origin.untrusted, *map(resolved, writable)}
        folders = (one for one in environ.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(one))
        self.environ = {name: value for name, value in environ.items() if not _GITS_OWN.match(name)} | _NO_PROMPT
        self.environ["PATH"] = os.pathsep.join(one for one in folders if not self.could_be_agents(Path(one)))
        # Any variable may lead some program to code, as LD_PRELOAD and PYTHONPATH do.
        named = {name: self._agents_file_in(value) for name, value in self.environ.items() if name not in _NEEDED}
        self._dropped = {name: file for name, file in named.items() if file}
        self.environ = {name: value for name, value in self.environ.items() if name not in self._dropped}
        self.environ["GIT_CEILING_DIRECTORIES"] = str(origin.job.scratch)

    def could_be_agents(self, path: Path) -> bool:
        """Return True if a run could have written there. None can in the repository's own git directory."""
        spellings = (one for one in (path, resolved(path)) if not one.is_relative_to(self.origin.common))
        return any(one.is_relative_to(folder) for one in spellings for folder in self._writable)

    def check_settings(self, read: str, commands: str, variables: str) -> None:
        """Raise SetupError if an agent could have written a setting that is `read`, or a file that `commands` name.

        Both are patterns for the names of git's settings. `variables` is one for those that may not simply be left out.
        """
        for name in filter(re.compile(variables, re.IGNORECASE).fullmatch, {*self._dropped, *self.environ}):
            if file := self._dropped.get(name) or self._agents_program_in(self.environ[name]):
                raise SetupError(say("variable_untrusted", name=name, file=file))
        rows = names_in(self.origin.run("config", "--list", "--show-origin", "-z"))
        for source, (name, _, value) in zip(rows[::2], (row.partition("\n") for row in rows[1::2]), strict=True):
            file = self._agents_among([source.removeprefix("file:")]) if re.fullmatch(read, name) else None
            if re.fullmatch(commands, name):
                file = file or self._agents_file_in(value) or self._agents_program_in(value)
            if file:
                setting = re.sub(r"\..*\.", ".*.", name)  # the middle may be an address with a secret
                raise SetupError(say("setting_untrusted", name=setting, file=file))

    def find(self, name: str) -> Path | None:
        """Return a program, given by its name or by an absolute path."""
        named = os.path.expanduser(name)
        found = programs.find_named(named, self.environ) if os.path.isabs(named) or not os.path.dirname(named) else None
        return found if found and found.is_file() and not self.could_be_agents(found) else None

    def run(
        self, program: Path, *arguments: str, seconds: float, feed: bytes = b"", more: Mapping[str, str] | None = None
    ) -> Said:
        """Run a program in an empty folder, with no terminal."""
        (command, variables), folder = programs.command_for(program, arguments), self.origin.job.new_folder()
        with contextlib.ExitStack() as files:
            source, output, errors = (files.enter_context(tempfile.TemporaryFile(dir=folder.parent)) for _ in range(3))
            source.write(feed)
            source.seek(0)
            process = subprocess.Popen(
                command,
                stdin=source,
                stdout=output,
                stderr=errors,
                cwd=folder,
                env=self.environ | variables | dict(more or {}),
                start_new_session=True,
                creationflags=processes.NO_WINDOW,
            )
            try:
                code: int | None = process.wait(seconds)
            except subprocess.TimeoutExpired:
                code = None
                if sys.platform != "win32":
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
                process.wait()
            output.seek(0), errors.seek(0)
            return Said(code, *(one.read(MB).decode("utf-8", "replace") for one in (output, errors)))

    def _agents_file_in(self, value: str) -> Path | None:
        """Return a file that an agent could have written, and that a path, a list of paths or a command names."""
        words = ["".join(word).replace("\\ ", " ") for word in _WORD.findall(value)]
        inner = (one for word in words for one in _BARE_WORD.findall(word))  # as in -o 'ProxyCommand FILE' and -FFILE
        spelled = (value[value.index(str(one)) :] for one in self._writable if str(one) in value)  # however quoted
        return self._agents_among([value, *value.split(os.pathsep), *words, *inner, *spelled])

    def _agents_program_in(self, command: str) -> Path | None:
        """Return the program on PATH with which a command begins, if that is a link to such a file."""
        name = next(iter(_BARE_WORD.findall(command)), "")
        found = programs.find_on_path(name, self.environ) if re.fullmatch(r"[\w.-]{1,100}", name) else None
        return self._agents_among([str(found)]) if found else None

    def _agents_among(self, names: Iterable[str]) -> Path | None:
        files = (Path(os.path.expanduser(os.path.expandvars(one))) for one in names)
        return next((file for file in files if file.is_absolute() and self.could_be_agents(file)), None)
