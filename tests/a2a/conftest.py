import pytest

from tests.support.machine import Machine
from tests.support.protocol import Receiver


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One bridge for the tests that keep to contexts of their own."""
    with Machine(tmp_path_factory.mktemp("a2a")) as machine:
        bridge = machine.bridge("--push-allow", "127.0.0.1", "--max-concurrent", "8")
        bridge.machine = machine
        yield bridge


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver
