"""A stand-in for Telegram's Bot API on loopback, so that a real Hermes gateway has a chat to talk in."""

import contextlib
import itertools
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.support.real_agents import AGENT_PATIENCE
from tests.support.waiting import until

BOT = {"id": 1, "is_bot": True, "first_name": "Hermes", "username": "hermes_bot"}
PERSON = {"id": 7, "is_bot": False, "first_name": "Ada"}
GROUP = {"id": -500, "type": "supergroup", "is_forum": True}
VARIABLES = (
    "TELEGRAM_BOT_TOKEN=1:mock\nTELEGRAM_ALLOWED_USERS=7\nTELEGRAM_HOME_CHANNEL=999\n"
    "HERMES_TELEGRAM_DISABLE_FALLBACK_IPS=1\n"
)


class MockChat(ThreadingHTTPServer):
    """One person in one group. `platforms` goes in Hermes's config.yaml, and VARIABLES in its .env."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        url = f"http://127.0.0.1:{self.server_port}/bot"
        # Without a fallback, 0.19 asks the internet for one. This address is for examples, and VARIABLES turns it off.
        self.platforms = {"telegram": {"enabled": True, "extra": {"base_url": url, "fallback_ips": ["233.252.0.1"]}}}
        self.sent = []  # the topic and the text of each message of the bot
        self.polled = threading.Event()
        self._updates, self._ids = [], itertools.count(1)
        self._changed = threading.Condition()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def say(self, topic, text, expecting):
        """Write as the person, and give the bot's next message in that topic that holds `expecting`."""
        before = len(self.sent)
        with self._changed:
            self._updates.append({"update_id": next(self._ids), "message": self._message(PERSON, topic, text)})
            self._changed.notify_all()
        return self.wait_for(topic, expecting, before)

    def wait_for(self, topic, words, after=0):
        def found():
            return [text for where, text in self.sent[after:] if where == topic and words in text]

        return until(found, f"{words!r} in the chat", AGENT_PATIENCE)[0]

    def answer(self, method, params):
        """The result of one call. A method that is not modelled just succeeds."""
        if method == "getUpdates":
            return self._poll(int(params.get("offset", 0)))
        if method in ("sendMessage", "editMessageText"):
            topic, text = int(params.get("message_thread_id", 0)), params["text"]
            self.sent.append((topic, re.sub(r"\\(.)", r"\1", text) if params.get("parse_mode") else text))
            return self._message(BOT, topic, text)
        return BOT if method == "getMe" else True

    def _poll(self, offset):
        self.polled.set()
        with self._changed:
            self._updates = [update for update in self._updates if update["update_id"] >= offset]
            self._changed.wait_for(lambda: self._updates, 1)
            return list(self._updates)

    def _message(self, sender, topic, text):
        message = {"message_id": next(self._ids), "date": int(time.time()), "from": sender, "text": text}
        return message | {"chat": GROUP, "message_thread_id": topic, "is_topic_message": True}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        params = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")))
        body = json.dumps({"ok": True, "result": self.server.answer(self.path.rpartition("/")[2], params)}).encode()
        with contextlib.suppress(ConnectionError):  # the gateway was killed during a poll
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
