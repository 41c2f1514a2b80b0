"""Has a commit signed by the program and the key that the person's git would use."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.redact import redact
from hermes_codex.base.text import one_line
from hermes_codex.copies import limits
from hermes_codex.copies.as_the_person import AsThePerson, Said
from hermes_codex.core.sentences import say

_PROGRAMS = {"openpgp": "gpg", "x509": "gpgsm", "ssh": "ssh-keygen"}
_SETTINGS, _COMMANDS = r"gpg\..+|user\.signingkey", r"gpg\.(.+\.)?(program|defaultkeycommand)"
_VARIABLES = r"GNUPGHOME|SSH_.+"
_NO_PROMPT = ("--batch", "--no-tty", "--pinentry-mode=error")


def signed(person: AsThePerson, commit: bytes) -> bytes:
    """Return a commit's text with its signature. Raises SetupError if that cannot be had without a prompt."""
    person.check_settings(_SETTINGS, _COMMANDS, _VARIABLES)
    settings, (headers, _, message) = person.origin.settings, commit.partition(b"\n\n")
    kind, key = settings.get("gpg.format", "openpgp"), settings.get("user.signingkey", "")
    usual = settings.get("gpg.program", "gpg") if kind == "openpgp" else _PROGRAMS.get(kind, kind)
    program = _program(person, settings.get(f"gpg.{kind}.program", usual))
    if kind == "ssh":
        signature = _by_ssh(person, program, key or _default_key(person), commit)
    else:
        committer = os.fsdecode(re.findall(rb"(?m)^committer (.*>)", headers)[0])
        quiet = _NO_PROMPT if program.stem.startswith("gpg") else ()
        arguments = (*quiet, "--status-fd=2", "-bsau", key or committer)
        signature = _output_of(person.run(program, *arguments, seconds=limits.SIGNING_SECONDS, feed=commit)).encode()
    if not signature.startswith(b"-----BEGIN "):
        raise SetupError(say("not_signed", why=f"{program.name} gave no signature"))
    name = b"gpgsig-sha256" if person.origin.algorithm == "sha256" else b"gpgsig"
    return b"%s\n%s %s\n\n%s" % (headers, name, b"\n ".join(signature.splitlines()), message)


def _by_ssh(person: AsThePerson, program: Path, key: str, commit: bytes) -> bytes:
    folder = person.origin.job.new_folder()
    (folder / "commit").write_bytes(commit)
    key_file = person.origin.root / os.path.expanduser(key)
    if key.startswith(("key::", "ssh-")):  # a public key, whose other half an ssh-agent has
        (key_file := folder / "key.pub").write_bytes(os.fsencode(key.removeprefix("key::")))
    arguments = ("-Y", "sign", "-n", "git", "-f", str(key_file), str(folder / "commit"))
    _output_of(person.run(program, *arguments, seconds=limits.SIGNING_SECONDS))
    return (folder / "commit.sig").read_bytes()


def _default_key(person: AsThePerson) -> str:
    if not (words := shlex.split(person.origin.settings.get("gpg.ssh.defaultkeycommand", ""))):
        raise SetupError(say("not_signed", why="user.signingKey is not set"))
    said = person.run(_program(person, words[0]), *words[1:], seconds=limits.SIGNING_SECONDS)
    return "key::" + _output_of(said).partition("\n")[0].strip().removeprefix("key::")


def _program(person: AsThePerson, name: str) -> Path:
    beside_git = person.origin.program.parent.parent / "usr/bin" / f"{name}.exe"  # where Git for Windows has its own
    if not (program := person.find(name) or person.find(str(beside_git))):
        raise SetupError(say("not_signed", why=f"{one_line(name)} is missing, or lies where an agent can write"))
    return program


def _output_of(said: Said) -> str:
    if said.code == 0:
        return said.output
    complaints = " ".join(line for line in said.errors.splitlines() if not line.startswith("[GNUPG:]"))
    raise SetupError(say("not_signed", why=one_line(redact(complaints), 300).rstrip(".") or "it did not answer"))
