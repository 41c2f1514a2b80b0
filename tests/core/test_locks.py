import os

from hermes_codex.base.locks import FileLock, is_held
from hermes_codex.base.system import host


def test_a_lock_is_held_from_acquire_to_release(tmp_path):
    path = tmp_path / "lock"
    lock = FileLock(path)

    assert not is_held(path) and lock.acquire()
    assert is_held(path) and not FileLock(path).acquire(patience=0)
    lock.release()
    assert not is_held(path)


def test_one_probe_does_not_take_another_for_a_holder(tmp_path):
    other_probe = os.open(tmp_path / "lock", os.O_RDWR | os.O_CREAT)
    try:
        assert host.try_lock(other_probe, shared=True)
        assert not is_held(tmp_path / "lock")
    finally:
        os.close(other_probe)
