"""The stand-in Codex as a private `codex app-server`: the same scripts, in that protocol's words, and these steps.

    @@escalate COMMAND    ask to run it, and if allowed add it to CODEX_HOME/escalated.txt
    @@ask ONE | TWO       ask those questions, and answer with what comes back
    @@request NAME        make the request of that capture, and answer with the reply to it
    @@print TEXT          live output of a command that goes on to the script's end
    @@draft TEXT          the beginning of the answer
    @@closed NAME         like @@hold, with the turn over for any correction

A correction is taken between steps or during @@hold, and its own steps then replace the rest of the script.
"""

import json
import os
import queue
import re
import sys
import threading

from tests.support import fake_codex

_WRITING = threading.Lock()


def send(**message):
    with _WRITING:
        sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
        sys.stdout.buffer.flush()


def camel(name):
    return re.sub(r"_(.)", lambda found: found[1].upper(), name)


class ServedTurn(fake_codex.Turn):
    def __init__(self, thread):
        super().__init__(thread)
        self.replies, self.corrections = queue.Queue(), queue.Queue()
        self.is_steerable, self.steering = True, threading.Lock()

    def tell(self, method, **params):
        send(method=method, params={"threadId": self.thread, **params})

    def emit(self, kind, **fields):
        if item := fields.get("item"):
            item = {camel(name): value for name, value in item.items()} | {"type": camel(item["type"])}
            item["changes"] = [one | {"kind": {"type": one["kind"]}} for one in item.get("changes", ())]
            self.tell(kind.replace(".", "/"), item=item)
        elif kind == "error":
            self.tell("error", error=fields)
        elif kind == "turn.completed":
            total = {camel(name): number for name, number in fields["usage"].items()}
            self.tell("thread/tokenUsage/updated", tokenUsage={"total": total})
            self.tell("turn/completed", turn={"status": "completed"})
        elif kind == "turn.failed":
            self.tell("turn/completed", turn={"status": "failed", **fields})
        elif kind == "turn.started":
            self.tell("turn/started", turn={"id": "turn-1"})

    def request(self, method, **params):
        send(id=self.items, method=method, params={"threadId": self.thread, **params})
        return self.replies.get()

    def do_think(self, text):
        self.item("completed", "reasoning", summary=[text])

    def show_remark(self, text, questions):
        self.item("completed", "agent_message", text=text, phase="final_answer", delivery="async", questions=questions)

    def do_escalate(self, line):
        """COMMAND [=> REASON]"""
        command, _, reason = line.partition(" => ")
        asked = {"command": command, "cwd": os.getcwd(), "reason": reason or "The script asks for it."}
        self.item("started", "command_execution", command=command, status="inProgress")
        is_allowed = self.request("item/commandExecution/requestApproval", **asked) == {"decision": "accept"}
        if is_allowed:
            fake_codex.append(os.path.join(fake_codex.HOME, "escalated.txt"), command)
        ending = {"status": "completed", "exit_code": 0} if is_allowed else {"status": "declined"}
        self.item("completed", "command_execution", command=command, **ending)

    def do_ask(self, line):
        texts = line.split(" | ")
        questions = [{"id": text, "question": text, "isSecret": "password" in text} for text in texts]
        answers = self.request("item/tool/requestUserInput", questions=questions)["answers"]
        self.answer = " | ".join(answers[text]["answers"][0] for text in texts)

    def do_request(self, name):
        with open(os.path.join(fake_codex.CAPTURES, f"app_server_{name}.jsonl"), "rb") as capture:
            *news, last = map(json.loads, capture)
        for message in news:
            send(**message)
        if "id" in last:
            self.answer = json.dumps(self.request(last["method"], **last["params"]))
        else:
            send(**last)

    def do_print(self, text):
        self.tell("item/commandExecution/outputDelta", itemId="printing", delta=text + "\n")

    def do_draft(self, text):
        self.tell("item/agentMessage/delta", itemId="answer", delta=text)

    def do_closed(self, name):
        self.is_steerable = False
        self.do_draft("closed")
        self.do_hold(name)

    def is_held(self, name):
        return self.corrections.empty() and super().is_held(name)

    def play(self, steps):
        while True:
            with self.steering:
                while not self.corrections.empty():
                    steps = self.take(self.corrections.get()) or steps
                if not steps:
                    self.is_steerable = False
                    return self.finish()
            (verb, argument), *steps = steps
            getattr(self, f"do_{verb}")(argument)

    def take(self, correction):
        text = correction["input"][0]["text"]
        self.record("event_msg", heard=text)
        self.tell("item/completed", item={"type": "userMessage", "clientId": correction.get("clientUserMessageId")})
        return fake_codex.steps_in(text)

    def steer(self, message):
        with self.steering:
            if self.is_steerable:
                self.corrections.put(message["params"])
                return send(id=message["id"], result={"turnId": "turn-1"})
        return send(id=message["id"], error={"message": "no active turn to steer"})


def run(turn, arguments, prompt):
    try:
        fake_codex.begin(turn, arguments, prompt)
    except SystemExit as ending:
        os._exit(ending.code)
    except OSError:  # a full disk: it dies, as it does in a plain run
        os._exit(1)


def serve(arguments):
    turn = None
    for message in map(json.loads, sys.stdin.buffer):
        method, params = message.get("method", ""), message.get("params", {})
        if not method:
            turn.replies.put(message.get("result", message))
        elif method == "turn/steer":
            turn.steer(message)
        elif method.startswith("thread/"):
            try:
                turn = ServedTurn(fake_codex.open_thread(["resume", params.get("threadId", "")]))
            except SystemExit as refusal:
                send(id=message["id"], error={"message": refusal.code})
                continue
            opened = {"thread": {"id": turn.thread}, "approvalsReviewer": params["approvalsReviewer"]}
            profile = os.environ.get("FAKE_CODEX_PROFILE") or params.get("config", {}).get("default_permissions")
            send(id=message["id"], result=opened | {"activePermissionProfile": {"id": profile}})
        elif "id" in message:
            send(id=message["id"], result={})
        if method == "turn/start":
            threading.Thread(target=run, args=(turn, arguments, params["input"][-1]["text"]), daemon=True).start()
    os._exit(0)
