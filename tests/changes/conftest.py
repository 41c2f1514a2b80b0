import pytest

from tests.support.conversation import Conversation
from tests.support.workspace import Workspace


@pytest.fixture
def work(tmp_path):
    work = Workspace(tmp_path / "work", tmp_path / "scratch")
    for path in ("a", "mine", "docs/old", "notes/x"):
        work.write(path, f"{path} before")
    return work


@pytest.fixture
def job(work, tmp_path):
    return Conversation(work, tmp_path / "state/copies")
