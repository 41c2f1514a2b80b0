import contextlib
import socket
import threading

import pytest

from hermes_codex.clients import http
from hermes_codex.clients.http import JsonReply, NoAnswer, NotSent, request_json
from tests.support.waiting import PATIENCE


@contextlib.contextmanager
def answering(reply, then=lambda connection: None):
    """A server for one request."""

    def serve():
        with listener.accept()[0] as connection, contextlib.suppress(OSError):
            connection.recv(65536)
            connection.sendall(reply)
            then(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (b'HTTP/1.0 200 OK\r\n\r\n  {"a": 1}', JsonReply(200, {"a": 1})),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n[\r\n1\r\n]\r\n0\r\n\r\n", JsonReply(200, [])),
        (b"HTTP/1.1 502 Bad\r\nContent-Length: 3\r\n\r\n<p>", JsonReply(502, None)),
        (b"HTTP/1.1 307 Moved\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n", JsonReply(307, None)),
    ],
)
def test_any_whole_response_is_returned_as_it_is(reply, expected):
    with answering(reply) as url:
        assert request_json("GET", url, timeout=PATIENCE) == expected


@pytest.mark.parametrize(
    "reply",
    [b"", b"hello\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}", b"HTTP/1.0 200 OK\r\n\r\n" + b"1" * 11],
)
def test_a_broken_or_oversize_response_may_have_been_acted_on(reply, monkeypatch):
    monkeypatch.setattr(http, "MAX_RESPONSE", 10)
    with answering(reply) as url, pytest.raises(NoAnswer):
        request_json("GET", url, timeout=PATIENCE)


@pytest.mark.parametrize("url", ["http://", "ftp://127.0.0.1", "http://127.0.0.1:port", "http://[::1"])
def test_a_bad_url_is_certainly_not_sent(url):
    with pytest.raises(NotSent):
        request_json("GET", url, timeout=PATIENCE)


def test_the_time_out_holds_against_a_server_that_keeps_talking():
    def trickle(connection):
        while True:
            connection.sendall(b" ")

    with answering(b"HTTP/1.0 200 OK\r\n\r\n", trickle) as url, pytest.raises(NoAnswer, match="timed out"):
        request_json("GET", url, timeout=0.1)


def test_an_abort_ends_the_wait_and_stops_the_next_request_before_it_is_sent():
    abort = threading.Event()

    def abort_and_stall(connection):
        abort.set()
        connection.recv(1)

    with answering(b"", abort_and_stall) as url:
        with pytest.raises(NoAnswer, match="cancelled"):
            request_json("GET", url, timeout=PATIENCE, abort=abort)
        with pytest.raises(NotSent, match="cancelled"):
            request_json("GET", url, timeout=PATIENCE, abort=abort)
