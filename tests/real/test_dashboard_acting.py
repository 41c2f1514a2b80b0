"""Sending and deleting, in a real browser, and on real Codex."""

import re

from playwright.sync_api import expect

from tests.support.browser_steps import assert_accessible, open_item, press
from tests.support.past_calls import past_call
from tests.support.waiting import until

pytest_plugins = ["tests.support.browser"]


def test_drafts_outlast_a_reload_and_a_slow_send_shows(visit, bridge):
    past_call(bridge, "Work")
    page, held = visit(bridge), []
    open_item(page, "Work")
    reply = page.get_by_label("Reply to Codex")
    reply.fill("Half a thought")
    press(page, "New task")
    page.get_by_label("Task", exact=True).fill("Another one")
    page.get_by_label("Sandbox").select_option("read-only")
    page.reload()
    press(page, "New task")
    expect(page.get_by_label("Task", exact=True)).to_have_value("Another one")
    expect(page.get_by_label("Sandbox")).to_have_value("read-only")
    page.keyboard.press("Escape")
    expect(reply).to_have_value("Half a thought")

    page.route("**/reply", lambda route: held.append(route))
    press(page, "Send")
    expect(page.get_by_role("button", name="Sending…")).to_be_disabled()
    until(lambda: page.title() and held)[0].continue_()
    expect(reply).to_have_value("")
    page.reload()
    expect(page.locator(".call")).to_have_count(2)
    expect(reply).to_have_value("")


def test_a_refusal_is_in_view_in_the_forms_terms_and_points_to_its_field(visit, bridge):
    page = visit(bridge, failing=True, viewport={"width": 900, "height": 500})
    press(page, "New task")
    page.get_by_label("Task", exact=True).fill("Work")
    workspace, alert = page.get_by_role("combobox", name="Workspace"), page.get_by_role("dialog").get_by_role("alert")
    workspace.fill("nope")
    press(page, "Start task")
    expect(alert).to_contain_text("The workspace nope is not an existing folder. Under Workspace, name")
    expect(alert).to_be_in_viewport(ratio=1)
    expect(workspace).to_be_focused()
    expect(workspace).to_have_attribute("aria-invalid", "true")
    expect(workspace).to_be_in_viewport(ratio=0.9)
    assert_accessible(page)


def test_a_message_that_comes_during_a_deletion_keeps_the_conversation_and_its_thread(visit, bridge, machine):
    bridge.send("Work", "ctx-a")
    page = visit(bridge)
    open_item(page, "Work")
    press(page, "Delete this conversation")
    page.get_by_label("Also remove Codex’s own thread").check()
    bridge.submit("More\n@@hold never", "ctx-a")
    thread = machine.await_start("More")["thread"]
    press(page, "Delete 1 call")

    expect(page.locator(".toast")).to_contain_text("Codex’s thread stays")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator(".call .badge")).to_have_text(["Running"])
    expect(page.locator(".ran-sandbox dd")).to_have_text("workspace-write unconfirmed")
    assert machine.transcript(thread).exists()


def test_on_real_codex_a_read_only_workstream_shows_how_it_ran_and_its_thread_is_deleted(visit, machine, codex):
    (second := machine.root / "second").mkdir()
    page = visit(machine.bridge("--codex", codex, "--allow-workspace", second))
    dialog = page.get_by_role("dialog")
    press(page, "New task")
    dialog.get_by_label("Task", exact=True).fill("@@run touch new.txt\n@@say Tried.")
    dialog.get_by_role("combobox", name="Workspace").fill(str(second))
    dialog.get_by_label("Workstream", exact=True).fill("review")
    dialog.get_by_label("Sandbox").select_option("read-only")
    dialog.get_by_label("Effort").select_option("low")
    press(page, "Start task")
    expect(page.locator(".call .badge.is-warning")).to_have_text("Partly blocked")
    expect(page.locator(".ran dd")).to_have_text([str(second), "read-only", "loopback", re.compile(r"\w"), "low"])
    expect(page.locator(".call .notice")).to_contain_text("touch new.txt")
    assert list(second.iterdir()) == []

    press(page, "New task")
    dialog.get_by_label("Workstream", exact=True).fill("review")
    expect(dialog.get_by_role("combobox", name="Workspace")).to_have_attribute("placeholder", str(second))
    expect(dialog.get_by_label("Sandbox").locator("option:checked")).to_have_text(re.compile("read-only"))
    press(dialog, "Cancel")

    [transcript] = machine.codex_home.glob("sessions/**/rollout-*")
    until(lambda: not list(machine.state.runs.glob("*/*")))  # Codex holds its thread until it has exited
    press(page, "Delete this conversation")
    dialog.get_by_label("Also remove Codex’s own thread").check()
    press(page, "Delete 1 call")
    expect(page.locator(".toast")).to_have_text("Deleted 1 call and 1 Codex thread.")
    assert not transcript.exists()
