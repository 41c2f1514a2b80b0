import errno
import os

import pytest

from hermes_codex.base.files import write_atomic

fcntl = pytest.importorskip("fcntl")


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.fixture(autouse=True)
def macos(monkeypatch):
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)


def test_a_plain_fsync_serves_where_the_full_one_is_not_supported(tmp_path, monkeypatch):
    flushes = [failing(errno.EINVAL), lambda _: None]  # the folder's, and before it the file's
    monkeypatch.setattr(fcntl, "fcntl", failing(errno.ENOTSUP))
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushes.pop()(descriptor))
    write_atomic(tmp_path / "file", b"kept")
    assert ((tmp_path / "file").read_bytes(), flushes) == (b"kept", [])


def test_a_flush_that_fails_is_still_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "fcntl", failing(errno.EIO))
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        write_atomic(tmp_path / "file", b"lost")
