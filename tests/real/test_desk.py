"""Attachments, and going between a chat and the desk, on real Codex."""

import base64
import json

from tests.support import real_agents
from tests.support.caller import answer_of, shown_to_hermes
from tests.support.waiting import until

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def test_a_screenshot_reaches_the_model_and_a_file_can_be_read_but_not_its_neighbours(machine, codex):
    (machine.workspace / "shot").write_bytes(base64.b64decode(PIXEL))
    (machine.workspace / "log.txt").write_text("the log's text")
    bridge = machine.bridge("--codex", codex)
    task = bridge.send("/sandbox read-only\n/attach shot\n/attach log.txt\n@@read")

    assert "the log's text" in answer_of(task) and "data:image/png;base64" in (machine.root / "model.jsonl").read_text()
    assert "hcb_" not in answer_of(bridge.send(f"/attach log.txt\n@@run cat {machine.state.token_file}"))


def test_threads_have_their_own_titles_and_the_command_that_is_shown_opens_one(machine, codex):
    bridge = machine.bridge("--codex", codex)
    tasks = [bridge.send(f"{title}\n@@say {title}") for title in ("Mend the checkout", "Write the docs")]
    until(lambda: not any(machine.state.runs.iterdir()))
    titles = [thread["title"] for thread in json.loads(machine.run("threads", "--json").stdout)]
    assert sorted(title.partition(" @@")[0] for title in titles) == ["Mend the checkout", "Write the docs"]

    _, _, *how = bridge.get(f"/tasks/{tasks[0]['id']}")["open_command"].split()
    events = real_agents.codex_exec(codex, machine.home, machine.workspace, "@@recall", *how[:2], "resume", how[2])
    assert real_agents.completed_items(events, "agent_message")[-1]["text"] == "recall: Mend the checkout"


def test_a_conversation_starts_as_a_fork_of_the_persons_thread_in_its_folder(machine, codex):
    folder = machine.workspace / "shop"
    script = "@@run touch refused\n@@say at the desk"
    thread = real_agents.codex_exec(codex, machine.home, folder, script, "-s", "read-only")[0]["thread_id"]
    before = machine.transcript(thread).read_bytes()
    bridge = machine.bridge("--codex", codex)
    sent = machine.run("send", "--from-thread", thread, "--context", "job", "@@run touch made\n@@recall")
    follow_up = bridge.send("@@recall", "job")

    assert sent.stdout == "recall: at the desk\n" and (folder / "made").exists()
    assert "Blocked" not in sent.stderr and "This ran" not in sent.stderr and " in, 10 out" in sent.stderr
    assert answer_of(follow_up) == "recall: at the desk" and "gone" not in shown_to_hermes(follow_up)
    assert follow_up["metadata"]["sessionId"] != thread and machine.transcript(thread).read_bytes() == before
    assert "new context" in machine.run("send", "--from-thread", thread, "--context", "job", "hi").stderr
    assert "has no thread" in machine.run("send", "--from-thread", "0" * 8 + thread[8:], "hi").stderr
