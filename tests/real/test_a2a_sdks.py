"""The official A2A clients, each against the bridge and against the sidecar."""

import asyncio
import json
import os
import subprocess
import uuid
from pathlib import Path

import pytest
from a2a import types
from google.protobuf.json_format import ParseDict

from tests.real.a2a_clients import python_v1
from tests.real.a2a_clients.openssl import rsa_key
from tests.support.machine import Machine
from tests.support.protocol import Receiver, running_sidecar, stream, with_webhook
from tests.support.real_agents import program_named_by

CLIENTS = Path(__file__).with_name("a2a_clients")


@pytest.fixture(scope="module", params=["bridge", "sidecar"])
def agent(request, tmp_path_factory):
    with Machine(tmp_path_factory.mktemp(request.param)) as machine:
        public_key = rsa_key(machine.root / "card.pem")
        flags = ("--sign-key", machine.root / "card.pem", "--push-allow", "127.0.0.1")
        bridge = machine.bridge("--approvals", "ask", *flags if request.param == "bridge" else ())
        with running_sidecar(machine, *flags) as sidecar:
            agent = bridge if request.param == "bridge" else sidecar
            agent.machine, agent.public_key = machine, public_key
            yield agent


def run_script(command, job, env):
    done = subprocess.run(command, input=json.dumps(job).encode(), env=env, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return json.loads(done.stdout)


def python_1(job, env):
    return asyncio.run(python_v1.drive(job))


def python_0_3(job, env):
    python = program_named_by("A2A03_PYTHON", "a Python with a2a-sdk[signing] 0.3")
    return run_script([python, CLIENTS / "python_v03.py"], job, env)


def javascript(job, env):
    modules = os.environ.get("NODE_MODULES", "")
    assert Path(modules, "@a2a-js", "sdk").is_dir(), "Set NODE_MODULES to a node_modules folder with @a2a-js/sdk."
    return run_script(["node", CLIENTS / "node.cjs"], job, env | {"NODE_PATH": os.path.abspath(modules)})


@pytest.mark.parametrize(
    ("client", "binding"),
    [
        (python_1, "JSONRPC"),
        (python_1, "HTTP+JSON"),
        (python_0_3, "JSONRPC"),
        (javascript, "JSONRPC"),
        (javascript, "HTTP+JSON"),
    ],
)
def test_an_official_client_can_use_the_whole_protocol(agent, client, binding):
    name, gates = uuid.uuid4().hex, agent.machine.codex_home / "gates"
    gates.mkdir(parents=True, exist_ok=True)
    with Receiver() as receiver:
        job = {
            "url": agent.url,
            "token": agent.token,
            "binding": binding,
            "publicKey": agent.public_key,
            "webhook": receiver.url,
            "context": name,
            "gate": str(gates / name),
            "send": "@@sleep 2.2\n@@say 你好",  # long enough for keep-alive blanks
            "stream": "@@think private\n@@show make => built\n@@say made",
            "hold": f"@@hold {name}\n@@say late",
            "ask": "@@ask Colour?",
        }
        seen = client(job, agent.machine.env)
        _, headers, pushed = receiver.nth(1)

    if seen["streamed"][1].startswith("working: Codex is still working"):  # it queued until the last turn's exit
        del seen["streamed"][1]
    listed = {} if client is python_0_3 else {"listed": [["made"], ["你好"]]}  # 0.3 has no listing
    assert seen == listed | {
        "answer": "你好",
        "history": ["你好"],
        "streamed": ["task", "working: make", "working: make", "working: made", "artifact: made", "completed: made"],
        "errors": ["TaskNotFoundError", "TaskNotCancelableError"],
        "asked": ["input_required", "completed", "Blue"],
        "canceled": "canceled",
        "webhookToken": "kept",
        "resubscribed": ["task", *seen["resubscribed"][1:-3], "working: late", "artifact: late", "completed: late"],
        "verified": True,
        "forgeryVerified": False,
    }
    task = pushed if client is python_0_3 else pushed["task"]
    assert (headers["X-A2A-Notification-Token"], task["artifacts"][0]["parts"][0]["text"]) == ("kept", "late")


def test_nothing_in_1_0_has_a_field_that_the_schema_lacks(agent):
    """Early 1.x clients refuse such fields, and so does ParseDict."""
    payloads = stream(agent, "@@show make => broken => 2\n@@write a.txt hi").results()
    with Receiver() as receiver:
        sent = agent.result("SendMessage", with_webhook("@@fail 400", url=receiver.url))
        parsed = [ParseDict(payload, types.StreamResponse()) for payload in (*payloads, sent, receiver.nth(1).body)]
    hooks = agent.result("ListTaskPushNotificationConfigs", {"taskId": sent["task"]["id"]})
    page = agent.result("ListTasks", {"includeArtifacts": True, "historyLength": 2})

    assert parsed[-1].task.status.state == types.TaskState.TASK_STATE_FAILED
    assert ParseDict(hooks, types.ListTaskPushNotificationConfigsResponse()).configs[0].url == receiver.url
    assert ParseDict(page, types.ListTasksResponse()).tasks[0].id == sent["task"]["id"]
