import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_codex.clients.bridge import background
from hermes_codex.errors import Unavailable
from hermes_codex.locks import FileLock
from tests.support.waiting import PATIENCE


def test_a_start_waits_for_another_and_gives_way_to_a_stop_meanwhile(computer, monkeypatch):
    computer.state.create()
    other, waiting, acquire = FileLock(computer.state.root / "starting.lock"), threading.Event(), FileLock.acquire
    assert other.acquire()
    monkeypatch.setattr(FileLock, "acquire", lambda *arguments: waiting.set() or acquire(*arguments))
    with ThreadPoolExecutor() as pool:
        start = pool.submit(background.start_bridge, computer.state, computer.plan().launch, computer.env)
        assert waiting.wait(PATIENCE)
        computer.state.stopped_file.touch()
        other.release()
        with pytest.raises(Unavailable, match="stopped the bridge just now"):
            start.result(PATIENCE)
    assert not computer.state.log_file.exists()
