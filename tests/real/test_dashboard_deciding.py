"""Requests, corrections, a conversation's changes, what needs a person, and usage, in a real browser."""

import re
import subprocess

from playwright.sync_api import expect

from hermes_codex.access.passphrase import Passphrase
from hermes_codex.core.task import State
from tests.support.browser_steps import PHONE, assert_accessible, commit_workspace, open_item, press
from tests.support.past_calls import past_call
from tests.support.waiting import until

pytest_plugins = ["tests.support.browser"]

ASK = ("--approvals", "ask")
MARKUP = "echo '<img src=x> Its last error: '"  # with words that the page would translate
STILL_CLOCK = "window.time = 0; performance.now = () => time"


def test_requests_are_shown_whole_and_each_button_decides_only_its_own(visit, machine):
    bridge = machine.bridge(*ASK)
    task = bridge.submit(f"Install\n@@escalate {MARKUP}\n@@escalate two\n@@escalate three\n@@ask Which?", "job")
    page, held = visit(bridge, failing=True, script=STILL_CLOCK), []
    open_item(page, "Install")
    request, subject = page.locator(".request"), page.locator(".request-subject")
    expect(subject).to_have_text(MARKUP)
    for fact in (str(machine.workspace), "The script asks for it.", "it runs once, in that folder"):
        expect(request).to_contain_text(fact)
    expect(page.get_by_role("button", name="Cancel call")).to_be_visible()
    expect(page.get_by_role("button", name="Delete this call")).to_have_count(0)
    expect(page).to_have_title(re.compile(r"^\(1\) Install"))
    assert_accessible(page)
    press(page, "中文")
    expect(request).to_contain_text(re.compile("Codex 请求运行命令.*它会在该文件夹中运行一次"))
    expect(subject).to_have_text(MARKUP)
    press(page, "EN")
    page.get_by_role("button", name="Approve").press("Enter")
    expect(subject).to_have_text("two")
    expect(page.locator(".call")).to_be_focused()

    page.route("**/decision", lambda route: held.append(route), times=1)
    press(page, "Approve")  # the second half of a double click
    expect(page.get_by_role("button", name="Approve")).to_be_enabled()
    page.evaluate("time += 1000")
    press(page, "Approve")
    until(lambda: page.title() and held)
    page.evaluate("time += 1000")
    assert bridge.decide(task, "deny", by="the bridge").status == 200
    expect(subject).to_have_text("three")
    press(page, "Approve")  # meant for the one that was just decided elsewhere
    held[0].continue_()
    expect(page.locator(".toast")).to_contain_text("is not open")

    page.evaluate("time += 1000")
    page.get_by_label("Reason for denying").fill("Not today")
    page.keyboard.press("Enter")
    expect(subject).to_have_text("Which?")
    page.get_by_label("Answer Codex’s question").fill("The second")
    press(page, "Send")
    expect(page.locator(".kind-message")).to_contain_text("The second")
    decisions = page.locator(".decisions li")
    expect(decisions).to_contain_text(
        [f"Approved{MARKUP}the user, on the dashboard", "Denied", "Not today", "Answered"]
    )
    expect(page.locator(".kind-command", has_text="three").locator(".outcome")).to_have_text("Denied")
    press(page, "中文")
    expect(decisions).to_contain_text(["用户（在面板上）", "the bridge", "Not today", "用户（在面板上）"])
    expect(page.locator(".kind-decision").last).to_contain_text("用户（在面板上） 已回答")
    assert machine.escalated() == [MARKUP]


def test_output_comes_live_and_a_correction_says_whether_it_was_seen(visit, machine):
    bridge = machine.bridge(*ASK)
    bridge.submit("Build\n@@hold begin\n@@print one\n@@print two\n@@draft Half an\n@@ask Go?\n@@hold end", "job")
    page = visit(bridge, viewport=PHONE)
    page.locator(".recent a").click()
    expect(page.locator(".call")).to_be_visible()
    machine.open_gate("begin")
    expect(page.locator(".output")).to_have_text("one two")
    expect(page.locator(".kind-draft")).to_contain_text("Half an")
    page.get_by_label("Correct the running task").check()
    page.get_by_label("Correction for Codex").fill("Shorter\n@@say Whole answer")
    press(page, "Send")
    expect(page.locator(".unheard")).to_contain_text("Codex has not seen this correction yet")
    page.get_by_label("Your answer").fill("Yes")
    press(page, "Answer")
    expect(page.locator(".kind-correction")).to_contain_text("Codex has seen it")
    expect(page.locator(".kind-message")).to_contain_text("Whole answer")
    expect(page.locator(".kind-draft, .unheard, .steer")).to_have_count(0)
    expect(page.locator(".call")).to_have_count(1)


def test_changes_are_read_kept_undone_committed_and_discarded_beside_the_diff(visit, machine, bridge):
    (notes := machine.workspace / "notes.txt").write_text("old\n")
    commit_workspace(machine)
    (machine.home / ".gitconfig").write_text("[user]\nname = T\nemail = t@example.com\n")
    bridge.send("/isolate on\nEdit\n@@write notes.txt <b>new</b>\n@@write z.txt' last", "job")
    page = visit(bridge, failing=True)
    open_item(page, "Edit")
    changes, dialog = page.locator(".changes"), page.get_by_role("dialog")

    def use(verb, reply):
        press(changes, verb)
        expect(dialog).to_contain_text("notes.txt")
        press(dialog, verb)
        expect(dialog).to_contain_text(reply)
        press(dialog, "Close")

    expect(page.locator(".ran")).to_contain_text("private copy")
    expect(changes).to_contain_text("2 changed files in a private copy")
    press(changes, "Diff")
    expect(dialog.locator("ins")).to_have_text(["+<b>new</b>", "+last"])
    expect(dialog.locator("ins").first).to_have_attribute("data-line", "2")
    assert_accessible(page)
    page.keyboard.press("Escape")
    use("Discard", "Discarded the private copy")
    expect(changes.get_by_role("button")).to_have_text(["Restore"])
    expect(changes).to_contain_text("Discarded: a copy with 2 files")
    use("Restore", "Restored the private copy")
    notes.write_text("mine\n")
    press(page, "中文")
    press(changes, "保留")
    press(dialog, "保留 2 个文件")
    expect(dialog).to_contain_text(re.compile("Edit.*都被修改过：notes.txt"))
    page.keyboard.press("Escape")
    press(page, "EN")
    expect(changes.get_by_role("button", name="Resolve")).to_be_visible()
    assert notes.read_text() == "mine\n"
    notes.write_text("old\n")
    press(changes, "Diff")
    expect(dialog).to_contain_text("z.txt")
    bridge.send("More\n@@write later.txt unseen", "job")
    press(dialog, "Keep 2 files")
    expect(dialog).to_contain_text(re.compile("unseen.*no longer those that you saw"))
    assert notes.read_text() == "old\n"
    press(dialog, "Keep 3 files")
    expect(dialog).to_contain_text("Kept in")
    press(dialog, "Close")
    expect(changes).to_contain_text("Kept in your checkout: 3 files")
    assert notes.read_text() == "old\n<b>new</b>\n"
    press(changes, "Commit")
    expect(page.get_by_label("Commit message")).to_be_focused()
    page.keyboard.type("Add the notes\n")
    expect(dialog).to_contain_text("Committed to codex/job")
    press(dialog, "Close")
    log = subprocess.check_output(["git", "log", "-1", "--format=%s", "codex/job"], cwd=machine.workspace, text=True)
    assert log == "Add the notes\n"
    use("Undo", "Took back the last keep")
    assert notes.read_text() == "old\n"
    press(changes, "Review")
    press(dialog, "Review")
    expect(page.locator(".call")).to_have_count(3)


def test_the_overview_lists_what_needs_you_live_and_then_the_usage(visit, machine):
    (machine.workspace / "notes.txt").write_text("old\n")
    commit_workspace(machine)
    bridge = machine.bridge(*ASK)
    page = visit(bridge, script="const every = setInterval; window.setInterval = (act) => every(act, 1000)")
    for number in range(2):
        past_call(bridge, f"Broken {number}", state=State.FAILED, reason="timeout")
    bridge.send("/isolate on\nEdit\n@@write notes.txt new", "edit")
    bridge.send("/isolate on\nInstall\n@@escalate pip install x", "install")
    bridge.send("Upgrade\n@@limit 3000 @@say done", "upgrade")
    expect(page.locator(".need-text > a")).to_contain_text(["Install", "Edit", "Upgrade", "Broken 1", "Broken 0"])
    expect(page).to_have_title(re.compile(r"^\(5\) "))
    expect(page.locator(".need-paused")).to_contain_text("Waiting at a usage limit until")
    expect(page.locator(".quota")).to_contain_text(re.compile("5 hours100% usedResets"))
    expect(page.locator(".usage caption")).to_have_count(3)
    expect(page.locator(".usage tr", has_text="edit").locator("td").last).to_have_text(re.compile(r"[1-9]"))
    assert_accessible(page)
    page.set_viewport_size(PHONE)
    assert page.locator("main .scroller").evaluate("(pane) => pane.scrollWidth <= pane.clientWidth")

    page.get_by_role("button", name="Mark as seen").first.dispatch_event("click", {"detail": 2})  # as if it moved there
    press(page, "Try now")
    press(page, "Approve")
    press(page.locator(".need", has_text="Broken 0"), "Mark as seen")
    expect(page.locator(".need-text > a")).to_contain_text(["Edit", "Broken 1"])
    expect(page).to_have_title(re.compile(r"^\(2\) "))
    bridge.send("/keep", "edit")  # from elsewhere, and with no change to any task
    bridge.http("POST", "/failures/seen", {"through": bridge.get("/failures")["through"]})
    expect(page.locator(".needs")).to_have_count(0)
    expect(page).to_have_title("Hermes Codex Bridge")

    page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator(".light")).to_have_text("Connecting")
    past_call(bridge, "Broken while away", state=State.FAILED)
    expect(page).to_have_title(re.compile(r"^\(1\) "))


def test_on_real_codex_a_choice_and_an_approval_are_pressed_and_the_output_comes_live(visit, machine, codex):
    outside = machine.root / "outside.txt"
    (machine.workspace / "job.sh").write_text(f"touch {outside}; until [ -e go ]; do echo working; sleep .3; done")
    bridge = machine.bridge("--codex", codex, *ASK)
    bridge.submit("Paint\n@@choose Which colour?\n@@escalate sh job.sh\n@@say Painted.", "job")
    page = visit(bridge, script=STILL_CLOCK)
    page.locator(".need .choices").get_by_role("button", name="Blue").click()
    expect(page.locator(".need .request-subject")).to_contain_text("sh job.sh")
    open_item(page, "Paint")
    approve = page.locator(".call").get_by_role("button", name="Approve")
    expect(approve).to_be_in_viewport()
    assert not outside.exists()
    page.evaluate("time += 1000")
    approve.click()
    expect(page.locator(".kind-command:has(.is-running) .output")).to_contain_text("working")
    (machine.workspace / "go").touch()
    expect(page.locator(".decisions li")).to_contain_text(["Blue", "Approved"])
    assert outside.exists()


def test_where_a_run_can_read_the_token_the_page_asks_for_the_passphrase_and_stores_none_of_it(visit, machine):
    bridge = machine.bridge(*ASK, "--allow-unconfined", "claude")
    task = bridge.submit("Install\n@@escalate one")
    page = visit(bridge, failing=True)
    open_item(page, "Install")
    request, field = page.locator(".request"), page.get_by_label("Passphrase, to approve")
    press(page, "Approve")
    expect(request).to_contain_text("Run “hermes-codex-bridge passphrase” in a terminal, then approve again.")

    Passphrase(machine.state).set("four words and more")
    press(page, "Approve")
    expect(field).to_be_focused()
    assert_accessible(page)
    field.fill("four words or less")
    assert "four words" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    press(page, "Approve")
    expect(request).to_contain_text("That is not the passphrase")
    expect(field).to_have_value("")
    assert machine.escalated() == []
    field.fill("four words and more")
    field.press("Enter")
    bridge.finished(task)
    assert machine.escalated() == ["one"]
