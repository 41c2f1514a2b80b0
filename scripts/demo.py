"""Shows the dashboard with no accounts: the real bridge and MCP server, between stand-ins for Codex and Hermes.

Run it with: python scripts/demo.py
"""

from __future__ import annotations

import argparse
import contextlib
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import uuid
import webbrowser
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from hermes_codex.base.text import duration
from hermes_codex.cli.foreground import stopped_by_signals
from hermes_codex.core.changes import Changes
from hermes_codex.core.options import Options
from hermes_codex.core.receipt import Receipt
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Direction, ReportedCall, State, Task
from hermes_codex.executors import exposure
from tests.support import demo_story as story
from tests.support.demo_agents import PACE_VARIABLE
from tests.support.fake_gateway import FakeGateway
from tests.support.machine import Machine, install_program
from tests.support.mcp_process import McpProcess

NOTICE = "This is a demo: Codex and Hermes are scripted stand-ins and the history is made up. The bridge is real."
WITHOUT_GIT = "Git was not found, so the demo leaves out private copies, jobs side by side, the plan and the diffs."
# Seconds to wait, what the person does, and with which scene.
PROGRAMME = (
    (0, "send", story.PING),
    (0, "send", story.UPGRADE),
    (1, "send", story.DATES),
    (1, "send", story.PAGING),
    (1, "send", story.INVOICES),
    (2, "send", story.FREEZE),
    (5, "send", story.LOGIN),
    (4, "steer", story.CORRECTION),
    (3, "send", story.CLIENTS),
    (4, "keep", story.DATES),
    (2, "send", story.RELEASE_NOTE),
    *((1, "plan", scene) for scene in (story.CART, story.SEARCH, story.TAX, story.NIGHT, story.RECEIPTS)),
    (8, "send", story.AUDIT),
    (20, "send", story.TELL_TEAM),
    (60, "approve", story.INVOICES),  # unless the visitor has decided by then
)


class StoryGateway(FakeGateway):
    pace = 1.0

    def _play(self, conversation: Any, task: Any) -> Any:
        script = story.script_for(task.message, story.TO_HERMES, self.pace)
        return super()._play(conversation, SimpleNamespace(message=script))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--no-browser", action="store_true", help="only print the link")
    parser.add_argument("--speed", type=float, default=1.0, help="play this many times faster")
    args = parser.parse_args()
    if not args.speed > 0:
        parser.error("--speed must be more than 0")
    stopping = threading.Event()
    with stopped_by_signals(stopping), stage(1 / args.speed) as (bridge, codex_side):
        link = f"{bridge.url}/ui?token={bridge.token}"
        print(f"{' '.join(_notices())}\nDashboard: {link}\nPress Ctrl+C to stop and remove everything.", flush=True)
        if not args.no_browser:
            ticket = bridge.http("POST", "/ui/ticket").body["ticket"]
            threading.Thread(target=webbrowser.open, args=(f"{bridge.url}/ui#ticket={ticket}",), daemon=True).start()
        _play(bridge, codex_side, stopping, args.speed)
        _wait(stopping, float("inf"))


def _play(bridge: Any, codex_side: McpProcess, stopping: threading.Event, speed: float) -> None:
    sent: dict[story.Scene, str] = {}

    def is_at_work(scene: story.Scene) -> bool:
        return any(not (task.is_final or task.request) for task in bridge.inside.ledger.find([sent[scene]]))

    for pause, act, scene in PROGRAMME:
        _wait(stopping, pause / speed)
        while act in ("keep", "approve") and is_at_work(scene) and not _wait(stopping, 0.1):
            pass
        if stopping.is_set():
            return
        if act == "keep":  # like the approval, it is just refused if there is nothing to act on
            bridge.http("POST", "/changes/keep", {"context": scene.context})
        elif act == "approve":
            bridge.decide({"id": sent[scene]}, "approve", by="the demo")
        elif act == "plan":
            if shutil.which("git"):
                bridge.submit(scene.options + scene.prompt, scene.context)
        elif act == "steer":
            bridge.submit(f"/steer {scene.prompt}", scene.context)
        elif scene in story.TO_HERMES:
            codex_side.start_call(scene.prompt, context_id=scene.context)
        else:
            sent[scene] = bridge.submit(scene.prompt, scene.context)["id"]


@contextlib.contextmanager
def stage(pace: float) -> Iterator[tuple[Any, McpProcess]]:
    """A bridge, and the MCP server through which the stand-in Codex calls Hermes, in a folder of their own."""
    folder = tempfile.TemporaryDirectory(prefix="demo-", ignore_cleanup_errors=True)
    with folder, Machine(folder.name) as machine, StoryGateway() as gateway:
        gateway.pace, machine.workspace = pace, machine.root / "shop"
        install_program(machine.codex.parent, "codex", "tests.support.demo_agents")
        install_program(machine.codex.parent, "pytest", "tests.support.demo_tests")
        _make_project(machine)
        flags = ["--approvals", "ask", *(["--isolate"] if shutil.which("git") else [])]
        exposure.ON_WINDOWS = False  # its agents are stand-ins that run nothing, so approving needs no passphrase
        bridge = machine.bridge(*flags, env={PACE_VARIABLE: str(pace)}, warnings=_notices())
        for task in _earlier_tasks(str(machine.workspace)):
            bridge.inside.ledger.put(task)
        with McpProcess(machine.env | {"HERMES_A2A_URL": gateway.url}, cwd=machine.workspace) as codex_side:
            codex_side.initialize()
            yield bridge, codex_side


def _notices() -> tuple[str, ...]:
    return (NOTICE,) if shutil.which("git") else (NOTICE, WITHOUT_GIT)


def _make_project(machine: Machine) -> None:
    for name, text in story.FILES.items():
        (machine.workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.workspace / name).write_bytes(text.encode())
    if shutil.which("git"):
        identity = [["config", "user.name", "Demo"], ["config", "user.email", "demo@example.com"]]
        for command in (["init"], *identity, ["add", "."], ["commit", "-m", "Start"]):
            subprocess.run(["git", *command], cwd=machine.workspace, env=machine.env, capture_output=True, check=False)


def _earlier_tasks(workspace: str) -> Iterator[Task]:
    chance, topics = random.Random(3), (*story.EARLIER, *story.EARLIER_QUESTIONS)
    for at in sorted(time.time() - chance.uniform(0.05, 13.5) * 86_400 for _ in range(64)):
        number, ended = chance.randrange(len(topics)), at + chance.uniform(20, 400)
        prompt, answer = topics[number]
        task = Task(str(uuid.uuid4()), Direction.OUTBOUND, State.COMPLETED, f"ctx-topic-{number}", prompt, at, ended)
        task = replace(task, started=at, finished=ended, answer=answer)
        if number >= len(story.EARLIER):
            yield replace(task, direction=Direction.INBOUND, call=ReportedCall("hermes_mcp", task.id))
            continue
        receipt = Receipt(Changes("git", [], 0), tokens={"input": chance.randrange(8_000, 90_000), "output": 900})
        task = replace(task, options=Options(workspace, "workspace-write", "", "codex"), receipt=receipt)
        if chance.random() < 0.08:
            status = f"{say('timeout', agent='Codex', limit=duration(ended - at))}\n{say('go_on')}"
            task = replace(task, state=State.FAILED, answer="", reason="timeout", status=status)
        yield task


def _wait(stopping: threading.Event, seconds: float) -> bool:
    """True if we are to stop. Windows delivers Ctrl+C only between waits."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0 and not stopping.wait(min(left, 0.5)):
        pass
    return stopping.is_set()


if __name__ == "__main__":
    main()
