"""A bare repository to push to, and a stand-in `gh` that notes how it was called."""

import sys

_GH = """\
#!{python} -S
import json, pathlib, sys
made = pathlib.Path({made!r})
if sys.argv[1:3] == ["auth", "status"]:
    sys.exit(made.with_name("signed-out").exists())
body = made.with_name("open-pull")
if sys.argv[2] == "list":
    one = {{"url": "https://example.com/pull/1", "isCrossRepository": False}}
    sys.exit(print(json.dumps([one | {{"body": body.read_text()}}] if body.exists() else [])))
body.write_text(sys.stdin.read())
if sys.argv[2] == "create":
    with made.open("a") as file:
        print(*sys.argv[1:], body.read_text(), file=file)
print("https://example.com/pull/1")
"""


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def add_remote(machine, checkout):
    """Give the checkout an origin and the machine a `gh`. Returns the remote.

    Its file `pulls` has each pull request as it was opened, and `open_pull` the body of the one that is open.
    """
    remote = checkout.at(machine.root / "remote.git").init("--bare")
    checkout.git("remote", "add", "origin", str(remote.root))
    remote.pulls, remote.open_pull = machine.root / "pulls", machine.root / "open-pull"
    write_program(machine.codex.parent / "gh", _GH.format(python=sys.executable, made=str(remote.pulls)))
    return remote


def refs_of(repository):
    return repository.git("for-each-ref", "--format=%(refname)").decode().split()
