"""Finds git and runs it, bounded in time and output."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO

from hermes_codex.base.system import processes, programs
from hermes_codex.base.system.pipes import pipe_writer
from hermes_codex.base.text import one_line, printable
from hermes_codex.worktree import limits
from hermes_codex.worktree.limits import Deadline, Unmeasurable

_COMPLAINT_BYTES = limits.MB


def find_git(repository: Path) -> str:
    """Return git from PATH, but never one inside the repository."""
    for program in programs.all_on_path("git.exe" if os.name == "nt" else "git", {"PATH": os.defpath, **os.environ}):
        if not any(Path(os.path.realpath(path)).is_relative_to(repository) for path in (program.parent, program)):
            return str(program)
    raise Unmeasurable("git is not on PATH")


def _environment(variables: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith("GIT_")}
    return inherited | {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_FLUSH": "0"} | dict(variables)


def private_variables(git_dir: Path, work_tree: Path | str) -> dict[str, str]:
    """Return the variables under which git reads no settings but those of `git_dir`."""
    homes = dict.fromkeys(("GIT_DIR", "HOME", "XDG_CONFIG_HOME"), str(git_dir))
    return homes | {"GIT_WORK_TREE": str(work_tree), "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}


class GitProcess:
    """One git command, which starts at once. Use it in `with`, which ends it."""

    def __init__(
        self,
        command: Sequence[str],
        variables: Mapping[str, str],
        scratch: Path | None,
        deadline: Deadline,
        *,
        feed: bytes = b"",
        piped: bool = False,
    ) -> None:
        self._deadline = deadline
        self._output = b""
        with contextlib.ExitStack() as undo:
            self._errors = undo.enter_context(tempfile.TemporaryFile(dir=scratch))
            with contextlib.ExitStack() as opened:
                source: IO[bytes] | int = subprocess.PIPE if piped else subprocess.DEVNULL
                if feed:
                    source = opened.enter_context(tempfile.TemporaryFile(dir=scratch))
                    source.write(feed)
                    source.seek(0)
                self._process = subprocess.Popen(
                    command,
                    stdin=source,
                    stdout=subprocess.PIPE,
                    stderr=self._errors,
                    cwd=scratch or os.path.dirname(command[0]),
                    env=_environment(variables),
                    creationflags=processes.NO_WINDOW,
                )
            undo.pop_all()
        # A pipe cannot be read with a timeout on Windows.
        self._reader = threading.Thread(target=self._read, name="git-output", daemon=True)
        self._reader.start()

    def __enter__(self) -> GitProcess:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._reader.join(1)
        self._errors.close()

    def send(self, chunks: Iterable[bytes]) -> None:
        """Give a `piped` process its input, as that is made. If it ends early, `output` says why."""
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError), self._process.stdin as stdin, pipe_writer(stdin.fileno()) as pipe:
            pipe.writelines(chunks)

    def output(self, *, may_be_cut: bool = False, good: Sequence[int] = (0,)) -> bytes:
        self._reader.join(self._deadline.left())
        if self._reader.is_alive():
            raise Unmeasurable("git took too long")
        if len(self._output) > limits.GIT_OUTPUT_BYTES:
            if not may_be_cut:
                raise Unmeasurable("git listed too much")
        elif self._process.returncode not in good:
            self._errors.seek(0)
            lines = self._errors.read(_COMPLAINT_BYTES).decode("utf-8", "replace").strip().split("\n")
            complaint = next((line for line in lines if line.startswith("fatal: ")), lines[-1])
            raise Unmeasurable(f"git failed: {printable(one_line(complaint, 500)) or self._process.returncode}")
        return self._output

    def succeeded(self) -> bool:
        return self._process.returncode == 0

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            chunks, size = [], 0
            while size <= limits.GIT_OUTPUT_BYTES and (chunk := os.read(pipe.fileno(), 65536)):
                chunks.append(chunk)
                size += len(chunk)
        self._output = b"".join(chunks)
        if size > limits.GIT_OUTPUT_BYTES:
            self._process.kill()
        self._process.wait()
