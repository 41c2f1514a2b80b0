import pytest

from tests.support.checkout import TEN
from tests.support.conversation import Conversation


@pytest.fixture
def repo(code):
    """A repository with one commit."""
    code.init()
    code.commit(a=TEN, b="b\n", **{"sub/c": TEN.upper(), ".gitignore": ".env\nbuild/\nnode_modules/\n"})
    return code


@pytest.fixture
def job(code, tmp_path):
    return Conversation(code, tmp_path / "state/copies")
