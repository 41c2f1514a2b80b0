"""What a person sees before and after deciding on changes, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser_steps import PHONE, assert_accessible, commit_workspace, open_item, press

pytest_plugins = ["tests.support.browser"]


@pytest.fixture
def repository(machine):
    (machine.workspace / "old.txt").write_text("".join(f"line {number}\n" for number in range(600)))
    (machine.workspace / "same.txt").write_text("same\n")
    (machine.home / ".gitconfig").write_text("[user]\nname = T\nemail = t@example.com\n")
    commit_workspace(machine)
    return machine.workspace


def test_a_rename_is_one_file_in_every_list(visit, bridge, repository):
    bridge.send("/isolate on\nMove\n@@run mv old.txt new.txt; echo more >> new.txt; mv same.txt too.txt", "job")
    page, forth = visit(bridge), ["old.txt → new.txt", "same.txt → too.txt"]
    expect(page.locator(".need-copy")).to_contain_text(re.compile(f"2 changed files.*{', '.join(forth)}"))
    open_item(page, "Move")
    changes, dialog = page.locator(".changes"), page.get_by_role("dialog")
    expect(changes).to_contain_text("2 changed files")
    for verb, after, account in (
        ("Discard", forth, "a copy with 2 files"),
        ("Restore", forth, "2 changed files"),
        ("Keep", forth, "Kept in your checkout: 2 files"),
        ("Commit", forth, "Kept in your checkout: 2 files"),
        ("Undo", ["new.txt → old.txt", "too.txt → same.txt"], "a keep of 2 files"),
    ):
        press(changes, verb)
        expect(dialog.locator(".file code")).to_have_text(forth)
        dialog.locator("[type=submit]").click()
        expect(dialog.locator("[type=submit]")).to_have_count(0)
        expect(dialog.locator(".file code")).to_have_text(after)
        kind = dialog.locator(".file-kind").first
        assert kind.bounding_box()["height"] < 1.5 * dialog.locator(".file code").first.bounding_box()["height"]
        press(dialog, "Close")
        expect(changes).to_contain_text(account)


def test_changes_that_nothing_checked_are_not_green(visit, bridge, repository):
    bridge.send("Edit\n@@write a.txt x", "edit")
    bridge.send("Why?\n@@say Because.", "edit")
    bridge.send("Ask\n@@say Yes.", "ask")
    bridge.send("/check true\nTest\n@@write b.txt x", "test")
    page = visit(bridge)
    expect(page.locator(".recent .badge")).to_have_text(["Completed", "Completed", "Completed", "Not checked"])
    expect(page.locator(".states .legend li")).to_have_text(["Completed3", "Completed, not checked1"])
    expect(page.locator(".item:has(.is-completed) .item-title")).to_have_text([re.compile("^Test"), re.compile("^Ask")])
    expect(page.locator(".needs")).to_have_count(0)
    open_item(page, "Edit")
    expect(page.locator(".call .badge.is-unchecked")).to_have_text("Not checked")
    assert_accessible(page)
    (repository / "b.txt").write_text("mine")
    open_item(page, "Test")
    expect(page.locator(".call .badge.is-warning")).to_have_text("Check out of date")
    expect(page.locator(".item:has(.is-completed) .item-title")).to_have_text([re.compile("^Ask")])


def test_a_warning_shows_wherever_one_decides_and_no_typed_verb_acts_unseen(visit, bridge, repository):
    blocked = "@@blocked curl x => curl: (6) Could not resolve host: x"
    bridge.send(f"/isolate on\n/check true\nFetch\n{blocked}\n@@write z.txt z", "fetch")
    bridge.send("/isolate on\n/check false\n/repairs 0\nBreak\n@@write y.txt y", "job")
    bridge.send("/check", "job")
    page = visit(bridge, failing=True)
    dialog, fetch = page.get_by_role("dialog"), page.locator(".need-copy", has_text="Fetch")

    def send(text):
        page.keyboard.press("Escape")
        page.locator(".reply textarea").fill(text)
        press(page, "Send")

    expect(fetch).to_contain_text("Partly blocked")
    expect(fetch.locator(".state.is-completed, .primary")).to_have_count(0)
    press(page, "中文")
    press(fetch, "保留")
    expect(dialog).to_contain_text(re.compile("curl x如需允许：[^.]*。"))
    page.keyboard.press("Escape")
    press(page, "EN")
    (repository / "z.txt").write_text("mine")
    bridge.refusal("/keep", "fetch")
    expect(fetch.get_by_role("button")).to_have_text(["Diff", "Resolve", "Discard"])

    open_item(page, "Break")
    expect(page.locator(".call")).to_have_count(2)
    expect(page.locator(".ran-model")).to_have_count(1)
    expect(page.locator(".turn")).to_have_count(0)
    expect(page.locator(".changes")).to_be_visible()
    send("/commit Second try")
    expect(page.get_by_label("Commit message")).to_have_value("Second try")
    expect(dialog).to_contain_text(re.compile("codex/job.*Check failed.*y.txt"))
    press(dialog, "Commit")
    expect(page.locator(".changes")).to_contain_text("has a commit on codex/job")
    send("/status")
    expect(dialog.locator(".badge")).to_have_text("Check failed")
    send("/get y.txt")
    with page.expect_download() as download:
        press(dialog, "Download y.txt")
    assert download.value.path().read_text() == "y\n"
    send("/keep!")  # which only the bridge reads as that verb
    expect(page.locator("main").get_by_role("alert")).to_contain_text("Press its button")
    assert not (repository / "y.txt").exists()
    page.get_by_role("searchbox").fill("Partly blocked")
    expect(page.locator(".item-remark mark")).to_contain_text(["Partly"])


def test_a_typed_keep_opens_the_whole_diff_with_none_of_gits_english(visit, bridge, repository):
    script = r"sed -i s/line/row/ old.txt; mv same.txt too.txt; printf 'a\0' > a.bin; printf end > z.txt"
    bridge.send(f"/isolate on\n/check false\n/repairs 1\nRewrite\n@@run {script}", "job")
    page = visit(bridge, locale="zh-CN", viewport=PHONE)
    expect(page.locator(".need .verdict-line")).to_have_text("检查失败，退出码 1。这是 1 次修复之后的结果。")
    page.locator(".recent a").click()
    expect(page.locator(".changes")).to_be_visible()
    page.locator(".reply textarea").fill("/keep")
    press(page, "发送")
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("ins")).to_have_count(601)
    expect(dialog.locator(".diff-note", has_not_text="@@")).to_contain_text(["不是文本", "内容没有变化", "没有换行符"])
    expect(dialog.locator(".diff-note", has_text=re.compile("^[^@]*[a-z]"))).to_have_count(0)
    assert dialog.locator(".dialog-body").evaluate("(pane) => pane.scrollWidth <= pane.clientWidth")
    assert (repository / "same.txt").exists()
    press(dialog, "保留 4 个文件")
    expect(dialog).to_contain_text("已保留")
    expect(page.locator(".reply textarea")).to_have_value("")
    assert not (repository / "same.txt").exists()


def test_an_undo_from_a_chat_shows_on_the_open_page(visit, bridge, repository):
    bridge.send("Edit\n@@write a.txt x", "job")
    page = visit(bridge)
    open_item(page, "Edit")
    expect(page.locator(".changes")).to_contain_text("Changed in your own folder")
    bridge.send("/undo", "job")
    expect(page.locator(".changes")).to_contain_text("Undone: a task’s changes to 1 file")


def test_a_path_answers_a_question_and_a_fault_with_no_chinese_is_introduced_in_it(visit, machine):
    bridge = machine.bridge("--approvals", "ask")
    bridge.submit("Store\n@@ask Where?", "job")
    page = visit(bridge, failing=True, locale="zh-CN")
    open_item(page, "Store")
    expect(page.locator(".call .request")).to_be_visible()
    page.locator(".reply textarea").fill("/tmp")
    press(page, "发送")
    expect(page.locator(".decisions")).to_contain_text("/tmp")
    page.route("**/reply", lambda route: route.fulfill(status=500, json={"error": "fault", "message": "It broke."}))
    page.locator(".reply textarea").fill("More")
    press(page, "发送")
    expect(page.locator("main").get_by_role("alert")).to_have_text(re.compile(r"^操作没有完成。.*It broke\.$"))


def test_an_answer_of_the_bridges_is_in_chinese_and_is_not_given_to_the_agent(visit, bridge, repository):
    bridge.send("/check true\nEdit\n@@write a.txt x\n@@say Done.", "job")
    bridge.send("/check", "job")
    page = visit(bridge, locale="zh-CN")
    expect(page.locator(".recent-text .hint")).to_contain_text(["检查通过", "Done."])
    open_item(page, "Edit")
    expect(page.locator(".kind-message .entry-head b")).to_have_text(["Codex", "桥接服务"])
    expect(page.locator(".kind-file_change .entry-text")).to_have_text("新增 a.txt")
