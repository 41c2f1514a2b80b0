import pytest

from tests.support.conversation import Conversation
from tests.support.workspace import Workspace


@pytest.fixture
def work(tmp_path):
    """A folder that is no repository."""
    return Workspace(tmp_path / "my 文件", tmp_path / "scratch")


@pytest.fixture
def job(work, tmp_path):
    return Conversation(work, tmp_path / "state/copies")
