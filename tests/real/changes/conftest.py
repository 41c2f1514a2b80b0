import shutil

import pytest

from tests.support.checkout import Checkout


@pytest.fixture
def repo(tmp_path, monkeypatch):
    assert shutil.which("git"), "these tests need git on PATH"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    checkout = Checkout(tmp_path / "my 仓库", tmp_path / "scratch")
    checkout.git("init", "-b", "main")
    return checkout
