"""Files that come with a task."""

import json
import os
import re
from pathlib import Path

import pytest

from hermes_codex.bridge.accepting import attachments
from hermes_codex.executors.claude import rules as claude_rules
from hermes_codex.executors.codex.profile import may_read
from tests.support.caller import answer_of
from tests.support.waiting import until

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def copies_for(start):
    return [Path(name) for name in re.search(r"for this task only: (.*)", start["prompt"])[1].split(", ")]


def test_a_line_gives_an_image_as_an_image_and_a_file_as_it_was_for_that_task_only(machine, bridge):
    received = machine.home / ".hermes" / "cache" / "images"
    received.mkdir(parents=True)
    (received / "shot, 1.jpg").write_bytes(PNG)
    (machine.workspace / "日志.txt").write_text("as it was")
    bridge.submit("@@hold first", "job")
    task = bridge.submit(f'/attach "{received / "shot, 1.jpg"}"\n/attach 日志.txt\nLook.\n@@hold second', "job")
    (machine.workspace / "日志.txt").unlink()
    machine.open_gate("first")
    start = machine.await_start("Look.")
    image, log = copies_for(start)

    assert (image.read_bytes(), log.read_text()) == (PNG, "as it was")
    assert [word for word in start["arguments"] if word.startswith("--image")] == [f"--image={image}"]
    machine.open_gate("second")
    bridge.finished(task)
    bridge.send("next", "job")
    assert "Attached" not in machine.starts()[-1]["prompt"]
    until(lambda: not any(machine.state.attachments.iterdir()))


def test_send_uploads_a_file_from_anywhere_that_is_larger_than_a_request(machine, bridge):
    (large := machine.root / "large.bin").write_bytes(data := os.urandom(1_500_000))
    (empty := machine.root / "empty").touch()
    machine.run("send", "--no-wait", "--attach", large, "--attach", empty, "@@hold gate")

    assert [path.read_bytes() for path in copies_for(machine.await_start("@@hold"))] == [data, b""]
    assert "cannot be attached" in machine.run("send", "--attach", machine.root / "missing", "hi").stderr


def test_what_is_missing_oversize_outside_or_private_is_refused_before_anything_runs(machine, monkeypatch):
    monkeypatch.setattr(attachments, "MAX_SIZE", 100)
    bridge = machine.bridge("--allow-workspace", machine.home)
    files = {"large": "x" * 101, "leak": bridge.token, "fine": ""}
    for name, text in files.items():
        (machine.workspace / name).write_text(text)
    (machine.home / ".hermes").mkdir()
    (machine.home / ".hermes" / ".env").touch()
    refusals = {
        "missing": "no such file",
        "large": "is over",
        "leak": "holds one of the bridge's tokens",
        ".": "cannot be attached",
        str(machine.codex): "must be in an allowed workspace",
        str(machine.state.address_file): "a run may not read it",
        str(machine.home / ".hermes" / ".env"): "a run may not read it",
        "fine" + "\n/attach fine" * 10: "may have 10",
    }

    assert {
        name: words in bridge.refusal(f"/attach fine\n/attach {name}\nhi")["message"]
        for name, words in refusals.items()
    } == dict.fromkeys(refusals, True)
    assert bridge.listed() == [] and list(machine.state.attachments.glob("*")) == []
    assert answer_of(bridge.send("hi", metadata={"attach": ["fine"]})) == "ok"


@pytest.mark.skipif(os.name == "nt", reason="making a symlink needs a privilege there")
def test_a_link_out_of_the_workspace_and_a_pipe_are_refused(machine, bridge):
    (machine.workspace / "link").symlink_to(machine.codex)
    os.mkfifo(machine.workspace / "pipe")

    assert "must be in" in bridge.refusal("/attach link\nhi")["message"]
    assert "not a plain file" in bridge.refusal("/attach pipe\nhi")["message"]


def test_the_users_own_profile_decides_what_a_run_may_read(machine):
    def readable(**profile):
        settings = {"default_permissions": "mine", "permissions": {"mine": profile}}
        paths = (machine.workspace / "a.txt", machine.workspace / "sub" / "a.env", machine.home / "secrets" / "a")
        return [may_read(path, machine.workspace, settings, machine.home) for path in paths]

    denials = {str(machine.home / "secrets"): "deny", ":workspace_roots": {"**/*.env": "deny"}}
    assert readable(extends=":workspace", filesystem=denials) == [True, False, False]
    assert readable(filesystem={":minimal": "read", ":workspace_roots": "write"}) == [True, True, False]
    for pattern in ("**/*.{key,env}", "SUB", "sub/A.ENV", "s[^x]b/?.env"):
        assert readable(extends=":workspace", filesystem={":workspace_roots": {pattern: "deny"}}) == [True, False, True]


def test_the_users_own_rules_decide_what_claude_code_may_read(machine):
    def denied(*rules):
        (file := machine.root / "settings.json").write_text(json.dumps({"permissions": {"deny": rules}}))
        paths = (folder / "a.txt", folder / "sub" / ".env", machine.home / "secrets" / "key")
        return [path.name for path in paths if not claude_rules.may_read(path, folder, file, machine.home)]

    folder = machine.root / "[shop]"
    assert denied("Edit(./a.txt)", "Read(./other)", "Read(~/a.txt)") == []
    assert [denied(f"Read({rule})") for rule in (".env", "./sub/**", "sub", "//**/.env")] == [[".env"]] * 4
    assert denied("Read(~/secrets/**)", "Read(/*.txt)") == ["a.txt", "key"]
