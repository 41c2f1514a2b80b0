import contextlib
import os
import threading
import time

import pytest

from hermes_codex.base.state_dir import StateDir
from hermes_codex.clients.hermes import turns as turns_module
from hermes_codex.clients.hermes.exchange import CallEnding, CallOutcome, Question
from hermes_codex.clients.hermes.turns import Turns

DAY = 86400


class Pauses(threading.Event):
    """A cancel flag that notes each wait, and does not make it."""

    def wait(self, timeout=None):
        self.last = timeout
        return False


@pytest.fixture
def turns(tmp_path):
    return Turns(StateDir(tmp_path), pytest.fail)


def use(turns, context, ending=CallEnding.CLEAN, flag=None, session=""):
    with contextlib.closing(turns.take("hermes", context, Question("hi", 300, flag or Pauses(), print))) as turn:
        turn.end(CallOutcome(ending=ending, session=session))
    return turn


def age(folder, seconds):
    for path in folder.iterdir():
        os.utime(path, (time.time() - seconds,) * 2)


def test_only_a_call_that_follows_closely_pauses(turns, monkeypatch):
    flag, pauses = Pauses(), []
    for now, context in [(1000, "a"), (1000.1, "a"), (1000.1, "b"), (1001, "a"), (5, "a")]:
        monkeypatch.setattr(turns_module.time, "time", lambda now=now: now)
        use(turns, context, flag=flag)
        pauses.append(flag.last)
    assert pauses == pytest.approx([0, 0.15, 0, 0, 0.25])


def test_a_move_is_announced_to_the_first_call_that_is_really_sent(turns):
    context = "c" * 64
    use(turns, context, CallEnding.OPEN)
    use(turns, context, CallEnding.UNSENT)
    moved, following = use(turns, context), use(turns, context)
    assert (bool(moved.notice), following.notice) == (True, "")
    assert context != moved.conversation == following.conversation
    assert len(moved.conversation) <= 64


@pytest.mark.parametrize("damage", ["", "{", "[]", '{"ended_at": "x"}'])
def test_a_damaged_record_moves_the_context(turns, tmp_path, damage):
    use(turns, "job")
    next(tmp_path.glob("turns/*.json")).write_text(damage)
    assert use(turns, "job").conversation != "job"


def test_plain_records_go_soon_and_the_others_late(turns, tmp_path):
    folder = tmp_path / "turns"
    use(turns, "plain")
    use(turns, "open", CallEnding.OPEN)
    use(turns, "session", session="s1")
    held = turns.take("hermes", "held", Question("hi", 300, Pauses(), print))
    for days, left in [(0, 4), (1, 3), (91, 1)]:
        age(folder, days * DAY)
        turns.prune()
        assert len(list(folder.glob("*.json"))) == len(list(folder.glob("*.lock"))) == left
    held.close()
    turns.prune()
    assert os.listdir(folder) == ["guard"]
