"""Kills a bridge and its MCP servers at random moments under load, then audits what became of all the work."""

import collections
import contextlib
import http.client
import math
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hermes_codex.base.files import key_for, matching
from hermes_codex.base.locks import is_held
from hermes_codex.base.text import parse_time
from hermes_codex.outbox import spool
from tests.support.caller import answer_of, state_of
from tests.support.environment import cleared
from tests.support.fake_gateway import FakeGateway
from tests.support.mcp_process import McpProcess
from tests.support.waiting import leeway, until

SENDERS = 6
STOP_EVERY, FILL_EVERY = 100, 25  # kills, for each stopped keeper and for each full disk
UNFINISHED = ("submitted", "working", "input_required")
CUT_OFF = (OSError, http.client.HTTPException, ValueError)


class Soak:
    """Goes on until it has both sent `tasks` tasks and killed the bridge `kills` times.

    `longest_life` is the most seconds for which a bridge serves; by default it follows the system's speed.
    `disk` is a small file system that holds the state directory, and that the soak fills now and then.
    """

    def __init__(self, machine, seed, tasks, kills, servers, longest_life=None, disk=None):
        self.machine, self.seed, self.servers = machine, seed, servers
        self.wanted = {"tasks": tasks, "bridge kills": kills}
        self.longest_life, self.disk = longest_life, disk
        self.full_spells = []  # from when, and until when
        self.stopped_keeper, self.stopped_runs = None, set()
        self.figures = collections.Counter()
        self.acknowledged = {}  # by name: the task's id
        self.first_endings = {}
        self.corrected, self.approved = set(), set()  # the names of the tasks
        self.answered_calls, self.call_times = set(), {}
        self.lock, self.enough = threading.Lock(), threading.Event()
        self.is_over, self.checked = threading.Event(), {}  # the second by name: the task that comes after it
        self.shop = make_repository(machine.workspace / "shop") if shutil.which("git") else None
        self.bridge = self.start_bridge()

    def run(self):
        with FakeGateway(rate_limit=10**9) as gateway, ThreadPoolExecutor(SENDERS + self.servers + 1) as pool:
            releasing = pool.submit(self.release_held_tasks)
            workers = [pool.submit(self.send_tasks, number) for number in range(SENDERS)]
            workers += [pool.submit(self.call_hermes, number, gateway) for number in range(self.servers)]
            try:
                self.kill_bridges(workers)
                self.enough.set()
                for worker in workers:
                    worker.result()
                until(lambda: not spool.call_files(self.machine.state.outbox), "the outbox to empty")
                until(lambda: self.bridge.get("/metrics")["tasks"]["active"] == 0, "all work to end", patience=300)
            finally:
                self.enough.set(), self.is_over.set()
            releasing.result()
            rows = self.all_rows()
            self.audit_tasks([row for row in rows if row["direction"] == "outbound"])
            self.audit_calls([row for row in rows if row["direction"] == "inbound"], gateway)
        until(lambda: not any(self.machine.state.runs.iterdir()), "the run folders to go")
        self.bridge.kill()
        until(lambda: not self.processes_left(), "every process to end")
        return dict(self.figures)

    def start_bridge(self):
        until(lambda: not (self.disk and (self.disk / "filler").exists()), "room for the bridge to say where it is")
        began = time.monotonic()
        limits = ("--max-concurrent", 4, "--max-tasks", 10**6, "--codex-timeout", leeway(15))
        bridge = self.machine.bridge_process(*limits, "--approvals", "ask", "--approval-wait", 3)
        self.start_up = time.monotonic() - began
        return bridge

    def count(self, what):
        with self.lock:
            self.figures[what] += 1

    def kill_bridges(self, workers):
        chance = random.Random(self.seed)
        while any(self.figures[what] < number for what, number in self.wanted.items()):
            # On a slow system, a bridge that is always killed young would never get any work done.
            time.sleep(chance.uniform(0, self.longest_life or max(0.8, 2 * self.start_up)))
            self.bridge.kill()
            self.count("bridge kills")
            self.bridge = self.start_bridge()
            self.misbehave(chance)
            for worker in filter(lambda worker: worker.done(), workers):
                worker.result()

    def misbehave(self, chance):
        """The other faults, each of which a kill may then fall into."""
        kills = self.figures["bridge kills"]
        is_due = kills >= 10 + STOP_EVERY * self.figures["keepers stopped"]
        if sys.platform == "linux" and is_due and not self.stopped_keeper:
            self.stopped_keeper = self.stop_a_keeper(chance)  # if none is at work, then after the next kill
        elif self.stopped_keeper and kills % 10 == 9:  # only a bridge that lives for a while ends it
            until(lambda: not self.processes_left(self.stopped_keeper), "the stopped keeper to go", patience=60)
            self.stopped_keeper = None
        if self.disk and kills % FILL_EVERY == 5:
            self.full_spells.append([time.time(), math.inf])
            with contextlib.suppress(OSError), (self.disk / "filler").open("wb", buffering=0) as filler:
                while True:
                    filler.write(bytes(2**20))
            threading.Timer(chance.uniform(0.2, 2), self.make_room, [self.full_spells[-1]]).start()
            self.count("full disks")

    def make_room(self, spell):
        (self.disk / "filler").unlink(missing_ok=True)
        spell[1] = time.time()

    def met_a_full_disk(self, row):
        return self.was_full(parse_time(row["created_at"]), parse_time(row["finished_at"]))

    def was_full(self, began, ended):
        return any(start - 1 <= ended and began <= end + 1 for start, end in self.full_spells)

    def stop_a_keeper(self, chance):
        kept = [
            lock.with_name("started") for lock in matching(self.machine.state.runs, "*/*/alive.lock") if is_held(lock)
        ]
        with contextlib.suppress(OSError, ValueError, IndexError):
            keeper = (started := chance.choice(kept)).read_text()
            if keeper.isdecimal() and self.processes_left(keeper):
                os.kill(int(keeper), signal.SIGSTOP)
                self.stopped_runs.add(started.parents[1].name)
                self.count("keepers stopped")
                return keeper
        return None

    def through_kills(self, request):
        """Repeat a request until a bridge answers it."""

        def attempt():
            try:
                return request(self.bridge)
            except (*CUT_OFF, AssertionError):  # the last: a dead bridge's port, taken by the next one
                # Knocking on a dead port would take the processor from the bridge that is starting.
                until(lambda: self.bridge.process.poll() is None, "the next bridge", patience=120)
                return None

        return until(attempt, "a bridge to answer", patience=120)

    def keep_pace(self, done):
        """Wait while the work is ahead of the kills, so that it is spread over them. False once there is enough."""
        per_kill = self.wanted["tasks"] / max(self.wanted["bridge kills"], 1)
        while done() > per_kill * (self.figures["bridge kills"] + 1) and not self.enough.wait(0.05):
            pass
        return not self.enough.is_set()

    def send_tasks(self, sender):
        chance = random.Random(f"{self.seed} sender {sender}")
        for number in range(10**9):
            if not self.keep_pace(lambda: self.figures["tasks"]):
                return
            if os.name != "nt" and chance.random() < 0.12:  # the stand-in has no PowerShell to run a check in
                self.send_plan(f"{sender}.{number}")
            else:
                self.send_task(f"<{sender}.{number}>", f"stream-{chance.randrange(12)}", chance)

    def release_held_tasks(self):
        """Do as a person would for the tasks that a failure holds."""
        while not self.is_over.wait(0.3):
            waiting = self.through_kills(lambda bridge: bridge.get("/status"))["waiting"]
            if any(one.get("reason") == "dependency" for one in waiting):
                for name in self.through_kills(lambda bridge: bridge.http("POST", "/retry", {}).body["held"]):
                    self.through_kills(lambda bridge, name=name: bridge.http("POST", "/retry", {"context": name}))
                self.count("holds released")

    def send_plan(self, number):
        """Send a task whose check fails until one repair, and one that comes after it. With git, both get copies."""
        name, later, log = f"<{number}>", f"<{number}.1>", self.machine.root / "checks.log"
        repair = f"printf '@@write mended-{number} x\\n@@say %s\\n' '{name}'"
        check = f"echo '{name}' >> '{log}'; sleep 0.1; test -e mended-{number} || {{ {repair}; false; }}"
        texts = {
            name: f"/check {check}\n{name}\n@@write begun-{number} x\n@@say unmended",
            later: f"/check off\n/after {name}\n{later}\n@@say {later}",
        }
        texts[name] = f"/workspace shop\n/isolate on\n{texts[name]}" if self.shop else texts[name]
        for one, text in texts.items():
            self.acknowledged[one] = self.through_kills(
                lambda bridge, one=one, text=text: bridge.submit(text, one, one)
            )["id"]
            self.count("tasks")
        self.checked[name] = later

    def send_task(self, name, context, chance):
        say = f"@@say {name}"
        endings = {say: 60, f"@@then {say}\n@@fail 500": 2, f"@@limit 1 {say}": 1, "@@fail 400": 3, "@@exit 1": 3}
        ending = chance.choices(list(endings), list(endings.values()))[0]
        mode = chance.choice(["never", "default"])
        asks = mode == "default" and chance.random() < 0.3
        steps = ["@@think hm", *[f"@@escalate {name}"] * asks, f"@@sleep {chance.random() / 5:.2f}", ending]
        text = "\n".join(["/check off", f"/approvals {mode}", name, *steps])
        task = self.through_kills(lambda bridge: bridge.submit(text, context, name))
        self.acknowledged[name] = task["id"]
        self.count("tasks")
        if chance.random() < 0.05:
            self.through_kills(lambda bridge: bridge.rpc("CancelTask", {"id": task["id"]}))
        if ending == say and chance.random() < 0.2:
            self.correct(task, name, chance)
        if asks and chance.random() < 0.9:  # the rest are left to lapse
            self.decide(task, name, chance.choice(["approve", "deny"]))
        if chance.random() < 0.7:  # a resend, which waits for the end
            seen = self.through_kills(lambda bridge: bridge.send(text, context, name))
            if state_of(seen) not in UNFINISHED:  # as it is at a usage limit, or when it asks
                self.first_endings[name] = seen

    def correct(self, task, name, chance):
        if chance.random() < 0.8:  # or it would nearly always be queued still
            until(lambda: state_of(self.look_at(task)) != "submitted", "the task to start", patience=120)
            time.sleep(chance.random() / 3)
        text = f"/steer note-{name}\n@@say {name}"
        self.through_kills(lambda bridge: bridge.send(text, None, f"note-{name}", taskId=task["id"]))
        self.corrected.add(name)

    def decide(self, task, name, decision):
        until(lambda: state_of(self.look_at(task)) not in UNFINISHED[:2], "the task to ask or end", patience=120)
        if request := self.look_at(task)["metadata"].get("request"):
            self.approved |= {name} if decision == "approve" else set()
            for _ in range(2):
                self.through_kills(lambda bridge: bridge.decide(task, decision, request=request["id"]))

    def look_at(self, task):
        time.sleep(0.03)
        return self.through_kills(lambda bridge: bridge.task(task))

    def call_hermes(self, server, gateway):
        chance, number = random.Random(f"{self.seed} server {server}"), 0
        env = self.machine.env | {"HERMES_A2A_URL": gateway.url}
        while not self.enough.is_set():
            with McpProcess(env) as mcp:
                mcp.initialize()
                while self.keep_pace(lambda: len(self.call_times)):
                    number += 1
                    name = f"<call {server}.{number}>"
                    message = f"{name}\n@@sleep {chance.random():.2f}\n@@say {name}"
                    span = self.call_times[name] = [time.time(), time.time() + 2]
                    request = mcp.start_call(message, context_id=f"c{server}-{number // 4}")
                    if chance.random() < 0.2:
                        time.sleep(chance.random() ** 2)
                        mcp.kill()
                        self.count("MCP server kills")
                        break
                    assert mcp.result_of(request).text == name
                    span[1] = time.time()
                    self.answered_calls.add(name)

    def all_rows(self):
        rows, page = [], {"next": 2**60}
        while "next" in page:
            page = self.bridge.get(f"/tasks?before={page['next']}")
            rows += page["tasks"]
        return rows

    def audit_tasks(self, rows):
        late = [row for row in rows if row["summary"].startswith("note-")]
        assert sorted(row["id"] for row in rows if row not in late) == sorted(self.acknowledged.values())
        prompts = "\n".join(start["prompt"] for start in self.machine.starts("@@"))
        starts = collections.Counter(re.findall(r"^<[\d.]+>$", prompts, re.MULTILINE))
        self.audit_corrections({row["summary"].split()[0]: row for row in late}, rows)
        escalated = collections.Counter(self.machine.escalated())
        assert escalated.keys() <= self.approved and set(escalated.values()) <= {1}, "a command ran unapproved"
        self.figures["continuations"] = len(self.machine.starts("cut short"))
        by_id = {row["id"]: row for row in rows}
        for name, task_id in self.acknowledged.items():
            task = self.bridge.task({"id": task_id})
            state, prompt = state_of(task), self.bridge.get(f"/tasks/{task_id}")["prompt"]
            reason = task["metadata"].get("reason")
            # An agent that cannot write its output fails. A run whose keeper was stopped may last to its deadline,
            # and is lost if the bridge is killed just as it has ended that keeper.
            is_excused = reason in ("crashed", "lost", "launch_failed", "no_copy") and self.met_a_full_disk(
                by_id[task_id]
            )
            is_excused |= reason in ("timeout", "lost") and key_for(task_id) in self.stopped_runs
            assert starts[name] == 1 or (starts[name] == 0 and (state == "canceled" or is_excused)), (
                name,
                starts[name],
                task,
            )
            assert state_of(self.first_endings.get(name, task)) == state, name
            assert state == "canceled" or own_result(self.first_endings.get(name, task)) == own_result(task), task
            if name in self.checked and state == "completed":
                self.audit_plan(name, task, by_id)
            elif is_excused:
                self.count("tasks cut short by a fault")
            elif state != "canceled" and "@@say" in prompt:
                assert answer_of(task) == name
            elif state != "canceled":
                assert reason == ("crashed" if "@@exit" in prompt else "agent_error"), task
            self.count(f"tasks {state}")
            verdicts = [one["verdict"] for one in task["metadata"].get("receipt", {}).get("decisions", ())]
            assert state != "completed" or verdicts.count("approved") == escalated[name], task
            self.figures.update(f"requests {verdict}" for verdict in verdicts)

    def audit_plan(self, name, task, by_id):
        """The check ran before and after one repair, and the next task started only then, unless a fault got in."""
        check, row = task["metadata"]["receipt"]["check"], by_id[task["id"]]
        runs = (self.machine.root / "checks.log").read_text().split().count(name)
        repairs = sum("The bridge has run" in start["prompt"] for start in self.machine.starts(name))
        later = self.bridge.get(f"/tasks/{self.acknowledged[self.checked[name]]}")
        assert repairs <= check["repairs"] <= 2 and parse_time(later["started_at"]) >= parse_time(row["finished_at"])
        if not (self.met_a_full_disk(row) or key_for(task["id"]) in self.stopped_runs):
            assert (answer_of(task), check["verdict"], runs, repairs) == (name, "passed", 2, 1), task
        if self.shop and later["state"] == "completed" and check["verdict"] == "passed":
            joined = answer_of(self.bridge.send("/diff", self.checked[name]))
            assert all(f"added {word}-{name[1:-1]} (+1 -0)" in joined for word in ("begun", "mended")), joined
            assert sorted(os.listdir(self.shop)) == [".git", "a"]
            self.count("joins with their part's work, once")
        self.count(f"checks {check['verdict']}")

    def audit_corrections(self, late, rows):
        """Each reached a thread once, or its task says that it did not."""
        heard = collections.Counter(re.findall(r"^note-(<[\d.]+>)$", "\n".join(self.machine.heard()), re.MULTILINE))
        by_id = {row["id"]: row for row in rows}
        for name in self.corrected:
            row = late.get(f"note-{name}") or by_id[self.acknowledged[name]]
            notices = " ".join(self.bridge.get(f"/tasks/{row['id']}")["notices"])
            is_excused = "never reached" in notices or (row["state"] != "COMPLETED" and f"note-{name}" in late)
            assert heard[name] == 1 or (heard[name] == 0 and is_excused), (name, heard[name], row, notices)
            fate = "that became a task" if f"note-{name}" in late else "taken by their task"
            self.count(f"corrections {fate if heard[name] else 'reported as not delivered'}")

    def audit_calls(self, rows, gateway):
        """A call is never sent twice. On a full disk it may go unrecorded, or be recorded only in part."""
        unrecorded = {name for name, span in self.call_times.items() if self.was_full(*span)}
        rows = [row for row in rows if row["summary"] or not self.met_a_full_disk(row)]
        shown = collections.Counter(row["summary"].partition(">")[0] + ">" for row in rows)
        arrived = collections.Counter(task.message.partition("\n")[0] for task in gateway.tasks)
        assert [name for counts in (shown, arrived) for name, times in counts.items() if times > 1] == []
        assert self.answered_calls <= arrived.keys() and arrived.keys() - unrecorded <= shown.keys()
        completed = {row["reply_summary"] for row in rows if row["state"] == "COMPLETED"}
        assert self.answered_calls - unrecorded <= completed
        for row in rows:
            assert row["state"] == "COMPLETED" or row["reason"] == "writer_lost" or self.met_a_full_disk(row), row
            self.count(f"calls to Hermes {row['state'].lower()}")

    def processes_left(self, ids="[0-9]*"):
        """Those with this machine's home in their environment. Only Linux can tell."""
        mark, found = f"HOME={self.machine.home}".encode(), []
        for path in matching(Path("/proc"), f"{ids}/environ"):
            with contextlib.suppress(OSError):
                found += [path.parent.name] if mark in path.read_bytes().split(b"\0") else []
        return found


def own_result(task):
    """A task without the notes of one reply, which may quote an earlier result that nobody had collected."""
    texts = [part["text"] for part in task["status"]["message"]["parts"]]
    return task["status"]["timestamp"], texts[0].partition("\n\n")[0], task["metadata"] | {"notices": None}


def make_repository(folder):
    folder.mkdir()
    (folder / "a").write_text("a\n")
    for command in ("init -q", "add a", "-c user.name=A -c user.email=a@example.com commit -qm Start"):
        subprocess.run(["git", *command.split()], cwd=folder, env=cleared(folder.parent.parent / "home"), check=True)
    return folder
