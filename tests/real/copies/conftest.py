import pytest

from tests.support.checkout import TEN, Checkout
from tests.support.conversation import Conversation


@pytest.fixture
def code(tmp_path, monkeypatch):
    """A folder that is no repository, in a home where git knows who the person is."""
    (home := tmp_path / "home").mkdir()
    (home / ".gitconfig").write_text("[user]\nname = The Person\nemail = person@example.com\n")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return Checkout(tmp_path / "my 仓库", tmp_path / "scratch")


@pytest.fixture
def repo(code):
    """A repository with one commit."""
    code.init()
    code.commit(a=TEN, b="b\n", **{"sub/c": TEN.upper(), ".gitignore": ".env\nbuild/\nnode_modules/\n"})
    return code


@pytest.fixture
def job(code, tmp_path):
    return Conversation(code, tmp_path / "copies")
