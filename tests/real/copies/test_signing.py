"""A commit is signed if the person's git signs, with no prompt and by no program of an agent's."""

import subprocess
import tempfile

import pytest

from hermes_codex.base.errors import SetupError
from tests.support.remotes import refs_of, write_program


@pytest.fixture(params=["ssh", "openpgp"])
def make_key(request, repo, tmp_path, monkeypatch):
    """Gives the repository a key with a passphrase, and returns the git options that verify its signatures."""

    def make(passphrase):
        repo.git("config", "commit.gpgsign", "true"), repo.git("config", "gpg.format", request.param)
        if request.param == "ssh":
            subprocess.run(["ssh-keygen", "-qted25519", "-N", passphrase, "-f", tmp_path / "key"], check=True)
            (tmp_path / "signers").write_text(f"* {(tmp_path / 'key.pub').read_text()}")
            repo.git("config", "user.signingKey", str(tmp_path / "key"))
            return "-c", f"gpg.ssh.allowedSignersFile={tmp_path / 'signers'}"
        new = ["--batch", "--pinentry-mode=loopback", "--passphrase", passphrase, "--quick-gen-key", "Me", "ed25519"]
        subprocess.run(["gpg", *new], check=True, capture_output=True)
        subprocess.run(["gpgconf", "--kill", "gpg-agent"], check=True)
        repo.git("config", "user.signingKey", "Me")
        return "-c", f"gpg.program={write_program(tmp_path / 'gpg', verifier)}"

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:  # a socket's path must be short
        verifier = f'#!/bin/sh\nexec gpg --homedir {home} "$@"\n'
        monkeypatch.setenv("GNUPGHOME", home), monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
        yield make
        subprocess.run(["gpgconf", "--kill", "gpg-agent"], check=True)


def test_git_verifies_the_signature(repo, job, make_key):
    options = make_key("")
    job.open().write("new", "x")
    job.commit("Two\n\nparagraphs")

    repo.git(*options, "verify-commit", "codex/job"), repo.git("fsck", "--strict")
    assert repo.git("log", "-1", "--format=%B", "codex/job").strip() == b"Two\n\nparagraphs"


def test_a_locked_key_commits_nothing(repo, job, make_key):
    make_key("a passphrase")
    job.open().write("new", "x")

    with pytest.raises(SetupError, match="without a prompt"):
        job.commit()
    assert refs_of(repo) == ["refs/heads/main"]


@pytest.mark.parametrize("way", ["its path", "an included file", "PATH"])
def test_no_signer_that_an_agent_could_have_chosen_is_run(repo, job, tmp_path, monkeypatch, way):
    program = write_program(
        (tmp_path if way == "an included file" else repo.root) / "signer", f"#!/bin/sh\ntouch {tmp_path}/ran\n"
    )
    repo.git("config", "commit.gpgsign", "true"), monkeypatch.setenv("PATH", str(repo.root), prepend=":")
    if way == "an included file":
        repo.write("settings", f"[gpg]\nprogram = {program}\n"), repo.git("config", "include.path", "../settings")
    else:
        repo.git("config", "gpg.program", str(program) if way == "its path" else program.name)
    job.open().write("new", "x")

    with pytest.raises(SetupError, match="an agent c"):
        job.commit()
    assert not (tmp_path / "ran").exists()
