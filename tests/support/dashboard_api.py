"""Calls the dashboard's routes with no browser."""

import contextlib
import http.client
import json
from urllib.parse import urlencode

from tests.support.waiting import PATIENCE


class Api:
    """The routes under /ui/api, as the page uses them."""

    def __init__(self, bridge):
        self.bridge = bridge

    def get(self, path, **query):
        return self.bridge.get(f"/ui/api/{path}?{urlencode(query)}")

    def attempt(self, path, **body):
        return self.bridge.http("POST", f"/ui/api/{path}", body)

    def post(self, path, **body):
        reply = self.attempt(path, **body)
        assert reply.status == 200, reply.raw
        return reply.body

    def groups(self, **query):
        return self.get("conversations", **query)["conversations"]

    def titles(self, **query):
        return [group["title"] for group in self.groups(**query)]

    @contextlib.contextmanager
    def messages(self, path, **query):
        with contextlib.closing(http.client.HTTPConnection(*self.bridge.address, timeout=PATIENCE)) as connection:
            headers = {"Authorization": f"Bearer {self.bridge.token}"}
            connection.request("GET", f"/ui/api/{path}?{urlencode(query)}", headers=headers)
            with connection.getresponse() as lines:
                yield (json.loads(line[5:]) for line in lines if line.startswith(b"data:"))
