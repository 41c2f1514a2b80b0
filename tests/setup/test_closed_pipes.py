"""A reader that has gone is no error, though Windows reports it as it does a bad file name."""

import errno
import os
import subprocess
import sys

import pytest

from hermes_codex.base.system import pipes
from hermes_codex.cli import main as command_line
from hermes_codex.worktree.git_process import GitProcess
from hermes_codex.worktree.limits import Deadline, Unmeasurable
from tests.support.environment import ROOT
from tests.support.waiting import PATIENCE, until


def test_a_command_whose_reader_has_gone_ends_quietly(machine):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, ROOT / "codex_a2a_bridge.py", "uninstall"]
    done = subprocess.run(command, env=machine.env, stdin=subprocess.DEVNULL, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_same_code_from_anything_else_is_still_an_error(monkeypatch, capsys):
    def refuse(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr("hermes_codex.cli.install.uninstall", refuse)
    assert (command_line.main(["uninstall"]), "Invalid argument" in capsys.readouterr().err) == (2, True)


def test_a_git_that_ends_before_its_input_does_is_reported_in_its_own_words(tmp_path):
    with GitProcess([sys.executable, "-c", "exit('no room')"], {}, tmp_path, Deadline(PATIENCE), piped=True) as git:
        until(lambda: git._process.poll() is not None)  # Windows says EINVAL only if it ended before the write began
        git.send(b"x" * 65_536 for _ in range(100))
        with pytest.raises(Unmeasurable, match="git failed: no room"):
            git.output()


def test_only_the_systems_code_for_a_closed_pipe_becomes_a_broken_pipe(monkeypatch):
    def error_of_a_write():
        with (
            open(os.devnull, "rb") as unwritable,
            pytest.raises(OSError) as raised,
            pipes.pipe_writer(unwritable.fileno()) as writer,
        ):
            writer.write(b"x")
        return raised.value

    error = error_of_a_write()
    assert not isinstance(error, BrokenPipeError)
    monkeypatch.setattr(pipes, "CLOSED_PIPE", error.errno)
    assert isinstance(error_of_a_write(), BrokenPipeError)
