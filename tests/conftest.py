import shutil

import pytest

from tests.support.checkout import Checkout
from tests.support.machine import Machine


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path / "machine") as machine:
        yield machine


@pytest.fixture
def bridge(machine):
    return machine.bridge()


@pytest.fixture
def code(tmp_path, monkeypatch):
    """A folder that is no repository, in a home where git knows who the person is."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    (home := tmp_path / "home").mkdir()
    (home / ".gitconfig").write_text("[user]\nname = The Person\nemail = person@example.com\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return Checkout(tmp_path / "my 仓库", tmp_path / "scratch")
