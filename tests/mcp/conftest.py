import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_codex.base.files import read_lines
from hermes_codex.base.state_dir import StateDir
from hermes_codex.clients.hermes import turns
from hermes_codex.mcp.call_hermes import CallHermes
from hermes_codex.outbox import spool
from tests.support.environment import cleared
from tests.support.fake_gateway import FakeGateway
from tests.support.mcp_process import McpProcess


@pytest.fixture
def gateway():
    with FakeGateway() as gateway:
        yield gateway


@pytest.fixture
def state(tmp_path):
    return StateDir(tmp_path / "state")


@pytest.fixture
def environment(tmp_path, state, gateway):
    return cleared(
        tmp_path / "home",
        HERMES_CODEX_STATE_DIR=state.root,
        HERMES_A2A_URL=gateway.url,
        HERMES_WEB_DEV_URL=gateway.url,
        HERMES_STATE_FILE=tmp_path / "inflight.json",
        INBOUND_OUTBOX_FILE=tmp_path / "old.jsonl",
        INBOUND_ACK_FILE=tmp_path / "old.ack",
    )


@pytest.fixture
def start_server(environment):
    """Starts real server processes."""
    with contextlib.ExitStack() as stack:
        yield lambda **variables: stack.enter_context(McpProcess(environment | variables))


@pytest.fixture
def make_tool(environment):
    """Makes the tool in this process, which is quicker."""
    with contextlib.ExitStack() as stack:
        yield lambda **variables: stack.enter_context(contextlib.closing(CallHermes(environment | variables)))


@pytest.fixture
def reported(state):
    """The events of each call in the outbox, oldest call first."""
    return lambda: [read_lines(path) for path in spool.call_files(state.outbox)]


@pytest.fixture
def no_pause(monkeypatch, gateway):
    """test_server_process.py covers the pause between turns."""
    monkeypatch.setattr(turns, "PAUSE", 0)
    gateway.settle = 0


@pytest.fixture
def tool(make_tool):
    return make_tool()


@pytest.fixture
def background(gateway):
    with ThreadPoolExecutor() as pool:
        yield pool.submit
        gateway.release()
