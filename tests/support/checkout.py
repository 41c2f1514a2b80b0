"""A throwaway repository, for measuring changes with real git."""

import os
import subprocess
import time

import pytest

from hermes_codex.core.changes import Changes
from tests.support.environment import cleared
from tests.support.workspace import Workspace

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX links, modes, FIFOs or shell scripts")
NOTHING = Changes("git", [], 0)
TEN = "".join(f"line {number}\n" for number in range(10))


class Checkout(Workspace):
    def git(self, *arguments, check=True, feed=None):
        settings = ("user.name=Test", "user.email=test@example.com", "protocol.file.allow=always", "gc.auto=0")
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
        environment = cleared(os.environ["HOME"], GIT_CONFIG_NOSYSTEM=1)
        done = subprocess.run(command, cwd=self.root, env=environment, input=feed, capture_output=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def init(self, *options):
        self.git("init", *options)
        self.git("symbolic-ref", "HEAD", "refs/heads/main")
        return self

    def edit(self, path, old, new):
        content = (self.root / path).read_bytes()
        assert old.encode() in content
        self.write(path, content.replace(old.encode(), new.encode()))

    def commit(self, **files):
        for path, content in files.items():
            self.write(path, content)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-mWork")
        self.settle()

    def settle(self):
        """Age the files, since git treats those as new as its index differently."""
        for name, (kind, _) in self.contents().items():
            if kind != "link":
                os.utime(self.root / name, (time.time() - 60,) * 2)
        self.git("status")

    def at(self, path):
        return Checkout(os.path.normpath(self.root / path), self.scratch)


def fingerprint(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in [folder, *folder.rglob("*")]
    }
