"""A stand-in for `codex app-server`, and for the program that holds a thread. CODEX_HOME/scene.json directs it:

    threads   what thread/list gives, one to a page
    turn      the turn that the holder makes of a queued message, with "OURS" for that message; absent, it takes none
    late      the turn only shows once the message was deleted from the queue
    lost      the message leaves the queue, and nothing shows
    faults    by method: an error code to answer with, or "exit" or "silence"

Each request is logged in CODEX_HOME/requests.jsonl.
"""

import json
import os
import sys
from pathlib import Path


class Server:
    def __init__(self, scene):
        self.scene, self.queue, self.turns, self.message = scene, [], scene.get("earlier", []), None

    def start_turn(self):
        turn = self.scene["turn"]
        self.turns.insert(0, turn | {"items": [self.message if item == "OURS" else item for item in turn["items"]]})

    def answer(self, method, params):
        if method == "thread/list":
            threads, at = self.scene["threads"], int(params["cursor"] or 0)
            return {"data": threads[at : at + 1], "nextCursor": str(at + 1) if threads[at + 1 :] else None}
        if method == "thread/queue/add":
            self.message = {"type": "userMessage", "clientId": params["clientUserMessageId"]}
            if "turn" in self.scene and not self.scene.get("late"):
                self.start_turn()
            elif not self.scene.get("lost"):
                self.queue.append({"id": "entry"})
            return {"queuedSubmission": {"id": "entry"}}
        if method == "thread/queue/delete":
            deleted, self.queue = {"id": params["queuedSubmissionId"]} in self.queue, []
            if self.scene.get("late"):
                self.start_turn()
            return {"deleted": deleted}
        return {"data": {"thread/queue/list": self.queue, "thread/turns/list": self.turns}.get(method)}


def main():
    home = Path(os.environ["CODEX_HOME"])
    server = Server(json.loads((home / "scene.json").read_bytes()))
    for line in sys.stdin.buffer:
        with (home / "requests.jsonl").open("ab") as log:
            log.write(line)
        request = json.loads(line)
        fault = server.scene.get("faults", {}).get(request["method"])
        if fault == "exit":
            sys.exit("Error: the stand-in gave up")
        if "id" in request and fault != "silence":
            error = {"error": {"code": fault, "message": "refused"}}
            reply = error if fault else {"result": server.answer(request["method"], request["params"])}
            print(json.dumps({"method": "configWarning", "id": request["id"], "params": {}}))
            print(json.dumps({"id": request["id"], **reply}), flush=True)
