"""That what is sent is what was shown and chosen, and that a call is followed, in a real browser."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from hermes_codex.core.task import State
from tests.support.browser_steps import PHONE, open_item, press, search_for
from tests.support.past_calls import past_call
from tests.support.waiting import until

pytest_plugins = ["tests.support.browser"]
pytestmark = pytest.mark.release


def test_a_text_answers_only_the_question_for_which_it_was_begun(visit, machine):
    bridge = machine.bridge("--approvals", "ask")
    task = bridge.submit("Paint\n@@ask Which colour? | Delete the old paint?", "job")
    page = visit(bridge)
    open_item(page, "Paint")
    page.get_by_label("Answer Codex’s question").fill("Yes, blue")
    bridge.decide(task, "deny")
    expect(page.locator(".request-subject")).to_have_text("Delete the old paint?")
    press(page, "Send")
    expect(page.locator(".conversation-foot")).to_contain_text("Nothing was sent")
    assert bridge.request(task)["subject"] == "Delete the old paint?"
    page.get_by_label("Answer Codex’s question").fill("No. " * 300 + "Keep it.")
    press(page, "Send")
    expect(page.locator(".kind-reply")).to_contain_text("The reply, in full")


def test_the_file_that_is_sent_is_the_one_that_was_last_chosen(visit, bridge, machine, tmp_path):
    page, held = visit(bridge, failing=True), []
    dialog, shot = page.get_by_role("dialog"), tmp_path / "shot.png"
    chooser = page.get_by_label("Screenshots and files")
    press(page, "New task")
    page.get_by_label("Task", exact=True).fill("Look\n@@hold gate")
    page.get_by_role("combobox", name="Workspace").fill("nope")
    chooser.set_input_files({"name": "first.png", "mimeType": "image/png", "buffer": b"\x89PNG\r\nfirst"})
    press(page, "Start task")
    expect(dialog).to_contain_text("not an existing folder")
    page.get_by_role("combobox", name="Workspace").fill("")

    shot.write_bytes(b"\x89PNG\r\nsecond")
    chooser.set_input_files(shot)
    until(lambda: chooser.evaluate("(input) => input.files[0].size"))
    shot.write_bytes(content := b"\x89PNG\r\nthe third")
    os.utime(shot, (1, 1))
    press(page, "Start task")
    expect(dialog).to_contain_text("shot.png has changed")

    chooser.set_input_files(shot)
    page.route("**/uploads", lambda route: held.append(route), times=1)
    press(page, "Start task")
    until(lambda: page.title() and held)
    press(dialog, "Cancel")
    held[0].continue_()
    expect(page.locator(".toast")).to_contain_text("nothing was started")
    assert bridge.listed() == []

    press(page, "New task")
    expect(chooser).to_have_value("C:\\fakepath\\shot.png")
    press(page, "Start task")
    [image] = [word for word in machine.await_start("Look")["arguments"] if word.startswith("--image=")]
    assert Path(image.partition("=")[2]).read_bytes() == content
    machine.open_gate("gate")
    press(page, "Run again")
    dialog.get_by_label("Choose these again: shot.png").set_input_files(shot)
    press(dialog, "Run again")
    expect(page.locator(".call .badge")).to_have_text(["Completed", "Completed"])


def test_the_same_reply_from_a_duplicated_tab_is_sent_too(visit, bridge):
    past_call(bridge, "Work", "ctx-a")
    page = visit(bridge)
    open_item(page, "Work")
    page.get_by_label("Reply to Codex").fill("Go on")
    with page.expect_popup() as opened:  # which copies the tab's storage
        page.evaluate("void open(location.href)")
    for calls, tab in enumerate((page, opened.value), 2):
        tab.bring_to_front()
        press(tab, "Send")
        expect(tab.locator(".call")).to_have_count(calls)


def test_a_call_is_followed_past_typing_and_a_hidden_tab(visit, bridge, machine):
    steps = "@@show make => output\n" * 15
    bridge.submit(f"【目标】Long\n@@hold a\n{steps}@@hold b\n{steps}@@hold c\n{steps}@@hold never")
    page = visit(bridge)
    open_item(page, "Long")

    def hide(is_hidden):
        page.evaluate("(value) => Object.defineProperty(document, 'hidden', {value, configurable: true})", is_hidden)
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    machine.open_gate("a")
    expect(page.locator(".kind-command").nth(14)).to_be_in_viewport()
    page.get_by_label("Reply to Codex").fill("line\n" * 8)
    machine.open_gate("b")
    expect(page.locator(".kind-command").nth(29)).to_be_in_viewport()
    hide(True)
    machine.open_gate("c")
    until(lambda: len(bridge.inside.ledger.running()[0].events) > 90)
    hide(False)
    expect(page.locator(".kind-command").nth(44)).to_be_in_viewport()


def test_in_chinese_a_failure_is_found_by_its_words_and_marked_and_a_table_is_readable(visit, bridge):
    past_call(bridge, "Broken", state=State.FAILED, reason="timeout", status="Stopped.")
    table = "| 名称 | 说明 | 状态 | 负责人 |\n|-|-|-|-|\n| 数据库连接池 | 整点报表期间耗尽 | 待修复 | 后端组 |"
    past_call(bridge, "Table", answer=f"***Both*** in [cart.py](/srv/shop/cart.py:12)\n\n{table}")
    page = visit(bridge)
    search_for(page, "limit was reached", "Broken")
    open_item(page, "Broken")
    press(page.locator(".call"), "Mark as seen")
    expect(page.get_by_role("button", name="Mark as seen")).to_have_count(0)
    press(page, "中文")
    page.get_by_role("searchbox").fill("")
    open_item(page, "Table")
    page.set_viewport_size(PHONE)
    expect(page.locator(".prose p")).to_have_text("Both in cart.py")
    assert page.locator(".prose tbody tr").bounding_box()["height"] < 60
