import pytest

from tests.support.machine import Machine


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path / "machine") as machine:
        yield machine


@pytest.fixture
def bridge(machine):
    return machine.bridge()
