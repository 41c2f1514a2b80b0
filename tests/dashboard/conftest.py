import functools

import pytest

from hermes_codex.web.dashboard import stream
from tests.support.dashboard_api import Api
from tests.support.past_calls import past_call


@pytest.fixture
def api(bridge, monkeypatch):
    monkeypatch.setattr(stream, "HEARTBEAT", 0.05)  # so that a stream soon notices that the test has left
    return Api(bridge)


@pytest.fixture
def past(bridge):
    return functools.partial(past_call, bridge)
