import contextlib

import pytest

from hermes_codex.plugin import sender, teller
from hermes_codex.web import chat_routes
from tests.support.fake_hermes_host import FakeHermes, PostingHermes


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(chat_routes, "HEARTBEAT", 0.02)
    monkeypatch.setattr(teller, "RECONNECT_PAUSE", 0.02)
    monkeypatch.setattr(teller, "DISK_PAUSE", 0.05)
    monkeypatch.setattr(sender, "SHORT_WAIT", 0)


@pytest.fixture
def bridge(machine):
    return machine.bridge("--sync-wait", 0.01)


@pytest.fixture
def start_hermes(machine):
    with contextlib.ExitStack() as stack:
        yield lambda kind=FakeHermes: stack.enter_context(contextlib.closing(kind(machine)))


@pytest.fixture
def hermes(bridge, start_hermes):
    return start_hermes()


@pytest.fixture
def phone(bridge, start_hermes):
    return start_hermes(PostingHermes)


@pytest.fixture
def patient(monkeypatch):
    """A call waits until its task has news, however busy the machine is."""
    monkeypatch.setattr(sender, "SHORT_WAIT", 60)
