import io
import random

import pytest

from hermes_codex.mcp.framing import read_frames, wrap

LIMIT = 200


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr("hermes_codex.mcp.framing.MAX_FRAME", LIMIT)


class Trickle(io.RawIOBase):
    def __init__(self, data, chance):
        self.data, self.chance = io.BytesIO(data), chance

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[: self.chance.randint(1, 40)])


def frames(data):
    return [(frame.body, frame.headed, bool(frame.fault)) for frame in read_frames(io.BytesIO(data))]


@pytest.mark.parametrize("seed", range(5))
def test_any_mix_of_frames_survives_any_chunking(seed):
    chance = random.Random(seed)
    data, expected = b"", []
    for _ in range(200):
        headed = chance.random() < 0.5
        alphabet = ["a", "目", "\u2028", " ", "Content-Length: 3", *(["\n", "\r\n\r\n"] if headed else [])]
        body = ('"' + "".join(chance.choices(alphabet, k=chance.randint(0, 70))) + '"').encode()
        framed = wrap(body, headed=headed) if headed or chance.random() < 0.5 else body + b"\r\n"
        data += chance.choice([b"", b"\n", b" \r\n", b"\xef\xbb\xbf"]) + framed
        expected.append((b"", headed, True) if len(body) > LIMIT else (body, headed, False))
    found = read_frames(io.BufferedReader(Trickle(data, chance)))
    assert [(frame.body, frame.headed, bool(frame.fault)) for frame in found] == expected


@pytest.mark.parametrize("headed", [False, True])
def test_the_limit_is_exact(headed):
    data = wrap(b"1" * LIMIT, headed=headed) + wrap(b"1" * (LIMIT + 1), headed=headed)
    assert frames(data) == [(b"1" * LIMIT, headed, False), (b"", headed, True)]


@pytest.mark.parametrize("length", [b"x", b"-1", b"", b"9" * 30])
def test_a_bad_length_costs_one_frame(length):
    assert frames(b"Content-Length: " + length + b"\r\n\r\n{}\n") == [(b"", True, True), (b"{}", False, False)]


def test_headers_may_come_in_any_case_and_order():
    assert frames(b"Content-Type: application/json\ncontent-length:2\n\n{}") == [(b"{}", True, False)]


def test_the_last_line_needs_no_newline_but_a_cut_body_is_dropped():
    assert frames(b"{}") == [(b"{}", False, False)]
    assert frames(b"Content-Length: 9\r\n\r\n{}") == []
