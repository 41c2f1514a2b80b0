"""Getting in, watching and steering, in a real browser."""

import re
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from hermes_codex.core.task import State
from tests.support.browser_steps import assert_accessible, expect_titles, open_item, press
from tests.support.environment import ROOT, cleared
from tests.support.past_calls import past_call
from tests.support.waiting import PATIENCE, until

pytest_plugins = ["tests.support.browser"]

RECORD_NOTIFICATIONS = """window.notified = [];
window.Notification = class {
  static permission = "granted";
  static requestPermission = async () => "granted";
  constructor(title) { notified.push(title); }
}"""


def test_signing_in_by_token_and_by_ticket_and_coming_back_by_bookmark(visit, bridge):
    page = visit(bridge, "/ui#ticket=stale", failing=True)
    expect(page.get_by_role("alert")).to_contain_text("no longer works")
    expect(page.locator("main")).to_contain_text("hermes-codex-bridge ui")
    assert_accessible(page)
    for token, outcome in (("错误", "not this bridge’s token"), (bridge.token, "No calls yet")):
        page.get_by_label("Or paste the token").fill(token)
        press(page, "Sign in")
        expect(page.locator("main")).to_contain_text(outcome)
    assert_accessible(page)

    page = visit(bridge, "/ui#ticket=" + bridge.http("POST", "/ui/ticket").body["ticket"])
    expect(page.locator(".light")).to_have_text("Live")
    assert page.url == f"{bridge.url}/ui"
    page.reload()
    expect(page.locator("main")).to_contain_text("hermes-codex-bridge send")
    assert bridge.token not in page.evaluate("JSON.stringify(localStorage)")


def test_without_auth_the_page_just_opens(visit, machine):
    expect(visit(machine.bridge("--no-auth"), "/ui").locator(".light")).to_have_text("Live")


def test_a_task_is_started_watched_answered_run_again_and_cancelled(visit, bridge, machine):
    page = visit(bridge)
    assert page.url == f"{bridge.url}/ui"
    wait = (
        f'"{sys.executable}" -c "import os, time; [time.sleep(.02) for _ in range(3000) if not os.path.exists(\'go\')]"'
    )
    press(page, "New task")
    page.get_by_role("textbox", name="Task").fill(
        f"【目标】Build it\n@@run {wait} && echo compiled && exit 3\n@@say Built."
    )
    assert_accessible(page)
    press(page, "Start task")
    command = page.locator(".kind-command")
    expect(command.locator(".is-running")).to_be_visible()
    expect(page.locator(".item .chip")).to_have_text("You → Codex")

    page.get_by_label("Reply to Codex").fill("Second\n@@hold never")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".call").nth(1)).to_contain_text("#1 in queue")
    expect(page.get_by_label("Reply to Codex")).to_have_value("")
    assert_accessible(page)
    (machine.workspace / "go").touch()
    expect(command.locator(".output")).to_have_text("compiled")
    expect(command.locator(".outcome")).to_contain_text("exit 3")
    expect(page.locator(".call .badge")).to_have_text(["Not checked", "Running"])

    press(page, "Cancel call")
    press(page.get_by_role("dialog"), "Cancel call")
    expect(page.locator(".call .badge")).to_have_text(["Not checked", "Canceled"])
    press(page.locator(".call").first, "Run again")
    press(page.get_by_role("dialog"), "Run again")
    expect(page.locator(".kind-message .prose")).to_have_text(["Built.", "Built."])
    assert len(machine.starts("Build it")) == 2


@pytest.mark.release
def test_a_refused_task_keeps_its_text(visit, bridge):
    page = visit(bridge, failing=True)
    press(page, "Write a task")
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox", name="Task").fill("Long and careful words")
    dialog.get_by_role("combobox", name="Workspace").fill("missing")
    press(page, "Start task")
    expect(dialog.get_by_role("alert")).to_contain_text("not an existing folder")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Write a task")).to_be_focused()
    press(page, "New task")
    expect(dialog.get_by_role("textbox", name="Task")).to_have_value("Long and careful words")


def test_updates_leave_scroll_focus_and_selection_alone(visit, bridge, machine):
    steps = "".join(f"@@show step{number} => output{number}\n" for number in range(11))
    task = bridge.submit(f"【目标】Long job\n{steps}@@hold more\n{steps}@@say Finished.")
    until(lambda: len(bridge.events(task)) > 23)
    other = past_call(bridge, "Older")
    page = visit(bridge)
    open_item(page, "Long job")
    expect(page.locator("main h1")).to_be_focused()
    page.locator(".item", has_text="Older").focus()
    page.evaluate("document.querySelector('.thread').scrollTop = 300")
    page.evaluate("getSelection().selectAllChildren(document.querySelectorAll('.output pre')[3])")
    snapshot = "[document.querySelector('.thread').scrollTop, String(getSelection()), document.activeElement.href]"
    before = page.evaluate(snapshot)
    assert before[:2] == [300, "output3"]

    machine.open_gate("more")
    expect(page.locator(".kind-message")).to_contain_text("Finished.")
    past_call(bridge, "Again", other.context_id)
    expect_titles(page, "Older", "Long job")
    assert page.evaluate(snapshot) == before
    press(page, "Latest")
    expect(page.locator(".kind-message")).to_be_in_viewport()


@pytest.mark.release
def test_an_idle_page_asks_nothing_and_a_silent_call_is_flagged(visit, bridge):
    past_call(bridge, "Asking", source="hermes_mcp", state=State.RUNNING)
    page = visit(bridge)
    expect(page.locator(".item-remark")).to_have_text("Waiting for Hermes")
    expect(page.locator(".recent a")).to_have_count(1)
    expect(page.locator(".item-time").first).to_have_text(re.compile(r"^([3-9]|\d\d)s"))  # loading is long over
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    for minutes in (4, 5, 6):
        page.clock.set_fixed_time(time.time() + 60 * minutes)
        expect(page.locator(".item-remark")).to_contain_text(f"Nothing heard for {minutes}m")
    assert asked == []


def test_a_run_that_lives_but_prints_nothing_is_told_from_a_frozen_one(visit, bridge):
    started = time.time() - 400
    quiet = past_call(bridge, "Quiet", source="hermes_mcp", state=State.RUNNING, at=started, heartbeat=time.time())
    page = visit(bridge)
    open_item(page, "Quiet")
    expect(page.locator(".call .notice")).to_contain_text("The process is alive, but may be stuck")
    bridge.inside.ledger.note(quiet.id, heartbeat=started)
    expect(page.locator(".call .notice")).to_contain_text("No sign of life")


def test_the_light_tells_the_truth_and_the_page_catches_up_after_a_restart(visit, machine):
    first = machine.bridge_process()
    first.submit("Survivor\n@@think before\n@@hold go\n@@say Still here.")
    first.token = machine.state.token_file.read_text().strip()
    page = visit(first, failing=True)
    open_item(page, "Survivor")
    expect(page.locator(".kind-reasoning")).to_have_count(1)
    first.kill()
    expect(page.locator(".light")).to_have_text("Offline")
    expect(page.locator(".offline")).to_be_visible()
    machine.open_gate("go")
    machine.bridge_process("--port", first.address[1])
    expect(page.locator(".light")).to_have_text("Live")
    expect(page.locator(".kind-message")).to_contain_text("Still here.")
    expect(page.locator(".kind-reasoning")).to_have_count(1)


def test_only_a_long_task_notifies_and_only_when_asked(visit, bridge):
    page = visit(bridge, script=RECORD_NOTIFICATIONS)
    past_call(bridge, "Unasked", at=time.time() - 100, finished=time.time())
    expect_titles(page, "Unasked")
    press(page, "Notify me when a long task ends")
    expect(page.locator(".toast")).to_contain_text("you will be told")
    past_call(bridge, "Short")
    past_call(bridge, "Long", at=time.time() - 100, finished=time.time())
    expect_titles(page, "Long", "Short", "Unasked")
    assert page.evaluate("notified") == ["Completed: Long"]


def test_the_demo_plays_both_directions_and_leaves_nothing_behind(visit, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, str(ROOT / "scripts" / "demo.py"), "--no-browser", "--speed", "60"]
    environment = cleared(tmp_path / "home", TMPDIR=scratch)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert "stand-ins" in demo.stdout.readline()
            url, _, token = demo.stdout.readline().split()[1].partition("/ui?token=")
            page = visit(SimpleNamespace(url=url, token=token))
            expect(page.locator("main .notice")).to_contain_text("stand-ins")
            expect(
                page.locator(".item", has_text="When does the release").locator(".is-input_required")
            ).to_be_visible()
            expect(page.locator(".need-copy", has_text="Add a line about the fix")).to_contain_text("1 changed file")
            open_item(page, "Add cursor paging")
            expect(page.locator(".kind-correction")).to_contain_text("Codex has seen it")
            open_item(page, "Attach a PDF")
            expect(page.locator(".decisions")).to_contain_text("Approved")
            open_item(page, "Round each price")
            expect(page.locator(".turn")).to_contain_text("Repair 1")
            expect(page.locator(".verdict")).to_contain_text("Check passed. That is after 1 repair.")
            open_item(page, "/after cart search")
            expect(page.locator(".plan a")).to_have_text(["cart", "search"])
            expect(page.locator(".verdict.is-completed")).to_be_visible()
            open_item(page, "Charge VAT")
            expect(page.locator(".call .badge.is-failed")).to_have_text("Check failed")
            expect(page.locator(".verdict .output")).to_contain_text("test_norway")
            assert_accessible(page)
            page.locator(".plan a", has_text="receipts").click()
            expect(page.locator(".call .badge")).to_have_text("Held")
            press(page, "Run anyway")
            expect(page.locator(".kind-message").first).to_contain_text("a line for VAT")
            page.close()
        finally:
            demo.terminate()
        assert demo.wait(PATIENCE) == 0
    assert list(scratch.iterdir()) == []


def test_a_filtered_row_opens_the_call_that_matched_however_old(visit, bridge):
    past_call(bridge, "the one that failed", "ctx-long", state=State.FAILED)
    for number in range(12):
        past_call(bridge, f"turn {number}", "ctx-long")
    page = visit(bridge)
    page.locator(".stat", has_text="Failed").click()
    expect(page.locator("a.item")).to_have_attribute("href", re.compile(bridge.listed("state=failed")[0]["id"]))
    page.locator("a.item").click()

    expect(page.locator(".call .badge").first).to_have_text("Failed")


def test_a_late_plan_does_not_change_what_an_open_dialog_will_delete(visit, bridge):
    for title in ("Keep me", "Junk"):
        past_call(bridge, title, f"ctx-{title}", answer="See C:\\src\\*.py")
    page, held = visit(bridge), []
    page.route("**/deletion-plan", lambda route: route.continue_() if held else held.append(route))
    for title in ("Keep me", "Junk"):
        open_item(page, title)
        expect(page.locator(".call")).to_contain_text("See C:\\src\\*.py")
        press(page, "Delete this conversation")
    expect(page.locator(".doomed")).to_contain_text("Junk")
    with page.expect_response("**/deletion-plan"):
        held[0].continue_()
    press(page, "Delete 1 call")

    expect_titles(page, "Keep me")


def test_a_paused_call_says_until_when_and_can_be_tried_now(visit, bridge):
    bridge.send("Mend the checkout\n@@limit 3600 @@say Mended.")
    page = visit(bridge)
    open_item(page, "Mend the checkout")

    expect(page.locator(".pulse")).to_contain_text("Waiting at a usage limit until")
    expect(page.locator(".call .badge")).to_have_text("Paused")
    assert_accessible(page)
    press(page, "Try now")
    expect(page.locator(".call")).to_contain_text("Mended.")
    expect(page.locator(".pulse")).to_have_count(0)


def test_a_new_task_uploads_its_files_and_a_verb_is_answered_in_place(visit, bridge, machine):
    page = visit(bridge)
    press(page, "New task")
    page.get_by_label("Task", exact=True).fill("Look at this\n@@hold gate")
    shot = {"name": "shot.png", "mimeType": "image/png", "buffer": b"\x89PNG\r\n" + bytes(1_200_000)}
    page.get_by_label("Screenshots and files").set_input_files(shot)
    assert_accessible(page)
    press(page, "Start task")

    expect(page.locator(".figures")).to_contain_text("Attached: shot.png")
    [image] = [word for word in machine.await_start("Look")["arguments"] if word.startswith("--image=")]
    assert Path(image.partition("=")[2]).read_bytes() == shot["buffer"]
    expect(page.get_by_role("button", name=re.compile("codex resume -s workspace-write"))).to_be_visible()
    page.get_by_label("Reply to Codex").fill("/status")
    press(page, "Send")
    expect(page.get_by_role("dialog")).to_contain_text("Queued behind it: none")
