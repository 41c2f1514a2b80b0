"""Reading long conversations, long calls and diffs, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from hermes_codex.core.events import Event
from hermes_codex.core.sentences import SENTENCES
from hermes_codex.core.task import State
from tests.support.browser_steps import PHONE, assert_accessible, commit_workspace, open_call, open_item, press
from tests.support.past_calls import past_call

pytest_plugins = ["tests.support.browser"]


def assert_stays_put(element, page, button, then):
    page.get_by_role("button", name=button).scroll_into_view_if_needed()
    top = element.bounding_box()["y"]
    page.get_by_role("button", name=button).click()
    expect(then).to_be_attached()
    assert element.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_a_linked_call_is_marked_and_more_is_shown_either_side_without_a_jump(visit, bridge):
    steps = tuple(Event("command", f"step {seq}.", seq=seq) for seq in range(1, 60))
    turns = [past_call(bridge, f"Turn {n}.", "ctx-long", events=steps * (n == 16)) for n in range(1, 36)]
    page = visit(bridge)
    expect(open_call(page, turns[14])).to_have_attribute("aria-current", "location")
    expect(page.locator(".call[aria-current=location]")).to_have_count(1)

    def turn(number):
        return page.get_by_role("article", name=f"Turn {number}.")

    assert_stays_put(turn(6), page, "Show earlier calls", turn(1))
    assert_stays_put(turn(15), page, "Show later calls", turn(16))
    assert_stays_put(page.get_by_text("step 50."), page, "Show 49 earlier steps", page.get_by_text("step 1."))
    press(page, "Show later calls")
    expect(page.locator(".call")).to_have_count(35)
    expect(page.get_by_role("button", name="Show later calls")).to_have_count(0)


def test_whoever_watches_the_end_of_a_call_sees_how_it_ends(visit, bridge, machine):
    steps = "@@show make => output\n"
    page = visit(bridge)
    for state, ending, place in (
        ("Failed", "@@failed other the wheels came off", ".ending .notice"),
        ("Completed", f"{steps * 3}@@say All done.", ".kind-message"),
    ):
        bridge.submit(f"【目标】To be {state}\n@@hold first-{state}\n{steps * 30}@@hold {state}\n{ending}")
        open_item(page, f"To be {state}")
        machine.open_gate(f"first-{state}")
        expect(page.locator(".kind-command").nth(29)).to_be_in_viewport()
        machine.open_gate(state)
        expect(page.locator(place)).to_be_in_viewport(ratio=1)
        expect(page.locator(".call .badge")).to_have_text(state)
        expect(page.locator(".call .badge")).to_be_in_viewport()


def test_each_failure_has_a_cause_and_a_next_step(visit, bridge):
    broken = bridge.send("@@failed other stream disconnected before completion")
    older = past_call(bridge, "Old", state=State.FAILED, reason="timeout", status="Stopped at its time limit.")
    page = visit(bridge)
    notice = open_call(page, bridge.inside.ledger.get(broken["id"])).locator(".notice")
    expect(notice).to_contain_text("The model’s provider failed")
    expect(notice).to_contain_text("Wait a minute, then")
    expect(open_call(page, older).locator(".notice")).to_contain_text("reply below")


def test_a_diff_is_read_file_by_file_and_a_huge_file_hides_no_other(visit, bridge, machine):
    (machine.workspace / "z.py").write_text("old\n")
    bridge.send("【目标】Before git\n@@write z.py plain")
    commit_workspace(machine)
    bridge.send("【目标】In git\n@@run seq 300000 > a.txt; echo new >> z.py; echo odd > '数 \"b\".txt'")
    page = visit(bridge)
    open_item(page, "Before git")
    expect(page.locator(".receipt-notes")).to_contain_text("There is no diff, because git does not track this folder")
    open_item(page, "In git")
    press(page, "Show diff")
    expect(page.locator(".diff ins")).to_have_text(["+new", "+odd"])
    huge, small = (page.locator(".receipt li", has_text=name) for name in ("a.txt", "z.py"))
    expect(huge).to_contain_text("+300000")
    huge.locator(".diff-file").click()
    expect(huge.locator("ins").first).to_have_text("+1")
    assert small.bounding_box()["y"] - huge.bounding_box()["y"] < page.viewport_size["height"]
    assert_accessible(page)
    small.locator(".diff-file").click()
    expect(small.locator(".diff")).to_have_count(0)


@pytest.mark.release
def test_what_could_not_be_loaded_says_so_and_can_be_tried_again(visit, bridge):
    past_call(bridge, "Work", answer="Done.")
    page = visit(bridge, failing=True)
    expect(page.locator(".recent a")).to_have_count(1)
    for try_again in (page.get_by_role("button", name="Try again"), page.locator(".item")):
        page.locator(".home").click()
        page.route("**/api/conversations/*", lambda route: route.abort(), times=1)
        page.locator(".item").click()
        expect(page.locator("main").get_by_role("alert")).to_contain_text("The bridge did not answer")
        try_again.click()
        expect(page.locator(".prose")).to_have_text("Done.")

    page.route("**/api/changes", lambda route: route.abort())
    page.reload()
    for size in (page.viewport_size, PHONE):
        page.set_viewport_size(size)
        expect(page.locator(".offline")).to_be_visible()
        expect(page.locator("main h1")).to_be_visible()
        banner = page.locator(".offline").bounding_box()
        assert banner["y"] + banner["height"] <= page.locator("main h1").bounding_box()["y"]


def test_an_agents_words_that_equal_a_sentence_of_ours_are_not_translated(visit, machine):
    bridge, ours = machine.bridge(), SENTENCES["canceled_queued"]
    bridge.send(f"Answers\n@@say {ours}")
    bridge.send(f"Fails\n@@failed other {ours}")
    page = visit(bridge, locale="zh-CN")
    expect(page.locator("main")).to_contain_text(ours)
    open_item(page, "Fails")
    expect(page.locator(".call .notice.is-danger")).to_contain_text(f"Codex 失败：{ours}")
    open_item(page, "Answers")
    expect(page.locator(".kind-message")).to_contain_text(ours)


def test_the_bridges_own_sentences_are_in_chinese(visit, machine):
    bridge = machine.bridge("--max-concurrent", "2")
    canceled = bridge.submit("Held\n@@hold never")
    machine.await_start("Held")
    bridge.send("Beside")
    page = visit(bridge, failing=True, locale="zh-CN")
    bridge.cancel(canceled)
    open_item(page, "Held")
    expect(page.locator(".kind-notice")).to_contain_text("已按要求取消，Codex")
    open_item(page, "Beside")
    expect(page.locator(".receipt-notes")).to_contain_text("另一个任务同时使用了此文件夹")
    page.locator(".reply textarea").fill("/workspace nope\nGo")
    press(page, "发送")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("工作区 nope 不是已有的文件夹。")


def test_the_replies_to_typed_verbs_are_in_chinese(visit, bridge, machine):
    (machine.workspace / "a.md").write_text("a")
    bridge.send("@@tokens 900\n@@say Recent:", "job")
    bridge.submit("【目标】Under way:\n@@hold never", "job")
    machine.await_start("Under way")
    bridge.submit("Later", "job")
    page = visit(bridge, failing=True, locale="zh-CN")
    page.locator(".item").first.click()
    replies = {
        "/status": "仍在工作。.*“Under way:”。排在它后面的任务：1。.*排队中",
        "/tasks": "运行中 .*，会话 job\n  Under way:\n.*最近：\n.* 已完成 .* 前",
        "/usage": "天的 token：.*按模型.*按会话",
        "/help": "可以写在任务开头的行：\n/workspace PATH: 在哪个文件夹里工作.*/undo: 撤销",
        "/get a.md": "a.md，1 字节，来自工作区。",
        "/cancel all": "已取消 2 个任务。",
    }
    for verb, reply in replies.items():
        page.locator(".reply textarea").fill(verb)
        press(page, "发送")
        expect(page.locator("dialog pre")).to_contain_text(re.compile(reply, re.DOTALL))
        press(page, "关闭")
    page.locator(".reply textarea").fill("/get b.md")
    press(page, "发送")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("没有发送“b.md”：工作区里没有这个文件。")


@pytest.mark.release
def test_an_answer_that_streams_in_thousands_of_pieces_is_whole(visit, bridge, machine):
    task, words = bridge.submit("【目标】Essay\n@@hold never"), [f"w{number} " for number in range(3_000)]
    machine.await_start("Essay")
    page = visit(bridge)
    open_item(page, "Essay")
    for start in range(0, len(words), 20):
        bridge.inside.ledger.note(task["id"], [Event("draft", word) for word in words[start : start + 20]])
    expect(page.locator(".kind-draft .prose")).to_have_text("".join(words))
    bridge.cancel(task)
    page.reload()
    press(page, "Show all")
    expect(page.locator(".kind-draft .prose")).to_have_text("".join(words))
