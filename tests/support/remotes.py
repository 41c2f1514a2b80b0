"""A bare repository to push to, and a stand-in `gh` that notes how it was called."""

import sys

_GH = """\
#!{python} -S
import pathlib, sys
made = pathlib.Path({made!r})
if sys.argv[1:3] == ["auth", "status"]:
    sys.exit(made.with_name("signed-out").exists())
if sys.argv[1:3] == ["pr", "create"]:
    with made.open("a") as file:
        print(*sys.argv[1:], sys.stdin.read(), file=file)
    print("https://example.com/pull/1")
else:
    print('[{{"url":"https://example.com/pull/1"}}]' if made.exists() else "[]")
"""


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def add_remote(machine, checkout):
    """Give the checkout an origin and the machine a `gh`. Returns the remote, whose `pulls` is a file."""
    remote = checkout.at(machine.root / "remote.git").init("--bare")
    checkout.git("remote", "add", "origin", str(remote.root))
    remote.pulls = machine.root / "pulls"
    write_program(machine.codex.parent / "gh", _GH.format(python=sys.executable, made=str(remote.pulls)))
    return remote


def refs_of(repository):
    return repository.git("for-each-ref", "--format=%(refname)").decode().split()
