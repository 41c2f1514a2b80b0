"""Stands in for the bridge's `POST /inbound/events`, and keeps what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FakeCollector(ThreadingHTTPServer):
    """`status_for(event)` chooses each answer. `events` are the accepted ones, and `attempts` all of them."""

    def __init__(self, token="inbound-secret"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.token = f"http://127.0.0.1:{self.server_port}", token
        self.events, self.attempts = [], []
        self.status_for = lambda event: 202
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def phases(self):
        return [event["phase"] for event in self.events]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        collector = self.server
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/inbound/events":
            status = 404
        else:
            status = (
                collector.status_for(event) if self.headers["Authorization"] == f"Bearer {collector.token}" else 401
            )
        if status < 300:
            collector.events.append(event)
        collector.attempts.append(event)
        self.send_response(status)
        self.end_headers()
