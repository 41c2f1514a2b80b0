"""A third agent takes one file and one line, tried in a copy of the package."""

import shutil
import sys

from tests.support.caller import answer_of
from tests.support.environment import ROOT

TOY = """
from hermes_codex.core.events import Event
from hermes_codex.executors.base import Executor, Invocation, Whereabouts

WHEREABOUTS = Whereabouts("toy")
PROGRAM = "import json, sys; print(json.dumps({'heard': sys.stdin.read().split()[-1], 'thread': sys.argv[1]}))"


class Toy(Executor):
    def invocation(self, turn):
        return Invocation(["-c", PROGRAM, turn.session_id or "new"])

    def read(self, line, report):
        report.began = report.ended = report.succeeded = True
        report.session_id, report.answer = "toy-thread", f"{line['heard']} in {line['thread']}"
        return [Event("message", report.answer)]


def executor(settings):
    return Toy()
"""


def test_a_toy_agent_gets_its_flag_its_option_and_a_thread_of_its_own(machine):
    package = shutil.copytree(ROOT / "hermes_codex", machine.root / "copy" / "hermes_codex", copy_function=shutil.copy)
    for name in ("codex_a2a_bridge.py", "monitor_ui.html"):
        shutil.copyfile(ROOT / name, package.parent / name)
    (package / "executors" / "toy").mkdir()
    (package / "executors" / "toy" / "executor.py").write_text(TOY)
    table = package / "core" / "option_table.py"
    table.write_bytes(table.read_bytes().replace(b"\nAGENTS = {", b'\nAGENTS = {"toy": "Toy", '))
    bridge = machine.bridge_process(
        "--toy", sys.executable, command=(sys.executable, package.parent / "codex_a2a_bridge.py")
    )

    bridge.send("@@say by Codex", "job")
    assert [answer_of(bridge.send(text, "job")) for text in ("/agent toy\none", "two")] == [
        "one in new",
        "two in toy-thread",
    ]
    assert answer_of(bridge.send("/agent codex\n@@recall", "job")) == "recall: by Codex"
    assert "cannot keep that limit" in bridge.refusal("/agent toy\n/sandbox read-only\nhi")["message"]
