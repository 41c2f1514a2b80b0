import shutil

import pytest

from tests.support.checkout import Checkout


@pytest.fixture
def code(tmp_path, monkeypatch):
    """A folder that is no repository."""
    assert shutil.which("git"), "these tests need git on PATH"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return Checkout(tmp_path / "my 仓库", tmp_path / "scratch")


@pytest.fixture
def repo(code):
    code.git("init", "-b", "main")
    return code
