"""What the demo cannot show: real agents' calls to Hermes, requests and reviews, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.real.test_hermes_to_codex import register_call_hermes
from tests.support import real_agents
from tests.support.browser_steps import commit_workspace, open_item, press
from tests.support.fake_gateway import FakeGateway

pytest_plugins = ["tests.support.browser"]
pytestmark = pytest.mark.release


def test_real_codex_calls_hermes_and_its_review_has_findings(visit, machine, codex):
    (machine.workspace / "example.py").write_text("one = 1\n")
    commit_workspace(machine)
    with FakeGateway() as gateway:
        register_call_hermes(machine, gateway)
        bridge = machine.bridge("--codex", codex, "--allow-callback")
        script = '@@tool call_hermes {"message": "@@say From Hermes."}\n@@run echo two = 2 >> example.py\n@@say Done.'
        bridge.send(f"/isolate on\n【目标】Ask first\n{script}", "job")
    page = visit(bridge)
    expect(page.locator(".item .chip.is-inbound")).to_have_text("Codex → Hermes")
    open_item(page, "Ask first")
    expect(page.locator(".kind-tool", has_text="call_hermes").locator(".output")).to_contain_text("From Hermes.")
    press(page.locator(".changes"), "Review")
    press(page.get_by_role("dialog"), "Review")
    expect(page.locator(".call").nth(1).locator(".prose").last).to_contain_text("[P1]")


def test_a_request_of_real_claude_code_is_shown_and_denied(visit, machine):
    outside = machine.root / "outside.txt"
    with real_agents.running_model(machine.root / "model.jsonl") as url:
        machine.env |= real_agents.claude_variables(url)
        bridge = machine.bridge("--agent", "claude", "--claude", real_agents.claude_path(), "--approvals", "ask")
        bridge.send(f"【目标】Touch\n@@escalate touch {outside}\n@@say Tried.", "job")
        page = visit(bridge)
        expect(page.locator(".need .request")).to_contain_text(f"Claude Code asks to run a commandtouch {outside}")
        press(page, "Deny")
        open_item(page, "Touch")
        expect(page.locator(".decisions")).to_contain_text("Denied")
    assert not outside.exists()
