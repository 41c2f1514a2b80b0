"""`/get` returns a conversation's files, on each surface, and no secret."""

import base64
import os
import subprocess

import pytest

from hermes_codex.bridge.verbs import files
from hermes_codex.worktree.fetching import read_without_links
from tests.support.caller import hermes_message
from tests.support.checkout import posix_only
from tests.support.machine import BRIDGE_COMMAND
from tests.support.mcp_process import McpProcess

DATA = bytes(range(256))


@pytest.fixture
def shop(machine, code):
    shop = code.at(machine.workspace).init()
    shop.commit(a="a\n", **{"sub/chart.png": DATA, ".gitignore": "local/\nsettings.json\n", ".env.example": "KEY="})
    return shop


def got(bridge, path, context="shop"):
    return base64.b64decode(bridge.send(f"/get {path}", context)["artifacts"][0]["parts"][1]["raw"])


def refused(bridge, path, context="shop"):
    return bridge.refusal(f"/get {path}", context)["message"]


def test_each_dialect_the_command_line_and_mcp_get_the_same_bytes(machine, bridge, shop):
    bridge.send("hello", "shop")
    encoded, params = base64.b64encode(DATA).decode(), {"message": hermes_message("/get sub/chart.png", "shop")}
    modern = {"raw": encoded, "filename": "chart.png", "mediaType": "image/png"}
    assert bridge.result("SendMessage", params)["task"]["artifacts"][0]["parts"][1] == modern
    older = bridge.result("message/send", params, "0.3")["artifacts"][0]["parts"][1]
    assert older == {"kind": "file", "file": {"bytes": encoded, "name": "chart.png", "mimeType": "image/png"}}
    command = [*BRIDGE_COMMAND, "get", "--context", "shop", "sub/chart.png"]
    assert subprocess.run(command, env=machine.env, capture_output=True, check=True).stdout == DATA
    with McpProcess(machine.env, [*BRIDGE_COMMAND, "mcp"]) as server:
        server.initialize()
        result = server.request(
            "tools/call", {"name": "ask_codex", "arguments": {"text": "/get sub/chart.png", "context_id": "shop"}}
        )
    assert result["result"]["content"][1] == {"type": "image", "data": encoded, "mimeType": "image/png"}
    assert len(machine.starts()) == 1


def test_it_reads_the_private_copy_until_that_is_gone_and_only_the_workspaces_part(bridge, shop):
    bridge.send(f"/workspace {shop.root / 'sub'}\n/isolate on\n@@write new.md mine", "shop")
    assert {got(bridge, name) for name in ("new.md", "sub/new.md", shop.root / "sub" / "new.md")} == {b"mine\n"}
    assert "not a file inside" in refused(bridge, "../a")
    bridge.send("/discard", "shop")
    assert "no such file" in refused(bridge, "new.md") and got(bridge, "chart.png") == DATA
    assert "No task has run" in refused(bridge, "a", "other")
    assert 'These would work: "shop"' in bridge.refusal("/undo", "shpo")["message"]


def test_no_secret_and_nothing_too_large_is_sent(machine, bridge, shop, monkeypatch):
    for name in (".env", "sub/site.PEM", "settings.json", "local/notes.md"):
        shop.write(name, "secret")
    shop.write("copied.txt", f"Bearer {bridge.token}")
    bridge.send("@@write local/report.md fine\n@@write local/key.txt secret", "shop")

    for name in (".env", "sub/site.PEM", ".git/config", "sub/../.ENV"):
        assert "often hold secrets" in refused(bridge, name)
    for name in ("settings.json", "local/notes.md", "local/key.txt"):
        assert "git ignores it" in refused(bridge, name)
    assert "bridge's tokens" in refused(bridge, "copied.txt") and "was not sent" in refused(bridge, "sub")
    assert "not a file inside" in refused(bridge, machine.state.root / "bridge.token")
    assert (got(bridge, "local/report.md"), got(bridge, ".env.example")) == (b"fine\n", b"KEY=")
    monkeypatch.setattr(files, "MAX_SIZE", len(DATA) - 1)
    assert "it is over" in refused(bridge, "sub/chart.png")


def test_what_is_hidden_from_a_run_is_not_sent(machine, monkeypatch):
    bridge = machine.bridge("--workspace", machine.home)
    bridge.send(f"/workspace {machine.home}\nhello", "shop")
    assert "a run may not read it" in refused(bridge, ".hermes-codex-bridge/bridge.json")
    (machine.home / "diary").write_text("mine")
    assert got(bridge, "diary") == b"mine"
    monkeypatch.setattr(bridge.inside.service.parts.executors["codex"], "may_read", lambda *_: False)
    assert "a run may not read it" in refused(bridge, "diary")


@posix_only
def test_no_link_leads_out_or_to_a_secret_even_if_it_is_swapped_in_after_the_checks(machine, bridge, shop, monkeypatch):
    bridge.send("hello", "shop")
    (outside := machine.root / "outside").mkdir()
    (outside / "chart.png").write_text("secret")
    shop.write(".env", "secret")
    for name, target in (("out", outside), ("innocent.md", ".env"), ("same", "a")):
        (shop.root / name).symlink_to(target)
    os.mkfifo(shop.root / "pipe")
    assert "not a file inside" in refused(bridge, "out/chart.png") and "secrets" in refused(bridge, "innocent.md")
    assert got(bridge, "same") == b"a\n" and "not a plain file" in refused(bridge, "pipe")
    os.link(outside / "chart.png", shop.root / "hard")
    assert "hard link" in refused(bridge, "hard")
    (shop.root / "hard").unlink()

    def swapping(path, limit):
        (shop.root / "sub").rename(shop.root / "moved")
        (shop.root / "sub").symlink_to(outside)
        return read_without_links(path, limit)

    monkeypatch.setattr(files, "read_without_links", swapping)
    assert "was not sent" in refused(bridge, "sub/chart.png")


def test_a_hidden_name_is_sent_only_if_git_tracks_it_or_the_conversation_made_it(bridge, shop):
    for name in (".bash_history", ".kube/config", "sub/.dev.vars"):
        shop.write(name, "secret")
    bridge.send("@@write .github/ci.yml mine", "shop")
    for name in (".bash_history", ".kube/config", "sub/.dev.vars"):
        assert "hidden name" in refused(bridge, name)
    assert got(bridge, ".github/ci.yml") == b"mine\n" and b"local/" in got(bridge, ".gitignore")
