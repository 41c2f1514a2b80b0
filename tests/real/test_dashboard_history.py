"""Reading, finding and deleting, in a real browser."""

import json
import threading
from datetime import datetime, timezone

import pytest
from playwright.sync_api import expect

from hermes_codex.core.events import Event
from hermes_codex.core.options import Options
from hermes_codex.core.task import State
from tests.support.browser_steps import PHONE, assert_accessible, commit_workspace, expect_titles, open_item, press
from tests.support.past_calls import past_call
from tests.support.waiting import PATIENCE

pytest_plugins = ["tests.support.browser"]

MARKUP = "<img src=x onerror=alert(1)>"
ANSWER = f"""## Result
Use **bold**, `code`, snake_case_name, [docs](https://example.com/a_(b)) and [bad](javascript:alert(1)). {MARKUP}

3. third
   - nested
4. fourth

```sh
echo "<b>"
```

| Name | Count |
|---|--:|
| a \\| b | 2 |

> quoted ![picture](http://example.com/p.png)"""
KEYS_OF = """async (language) => {
  const paths = (value) => typeof value === "object"
    ? Object.entries(value).flatMap(([name, inner]) => paths(inner).map((path) => `${name}.${path}`))
    : [typeof value];
  return paths({...(await import(`/ui/static/${language}.js`))[language], sentences: {}});
}"""


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc).timestamp()


def test_the_overview_counts_and_leads_to_a_filter(visit, bridge):
    past_call(bridge, "Good")
    past_call(bridge, "Asked", source="hermes_mcp")
    past_call(bridge, "Delivered", source="deliver", profile="nightly", state=State.FAILED, reason="not_delivered")
    past_call(bridge, "Tenant", owner="acme", options=Options(agent="claude"))
    page = visit(bridge)
    expect(page.locator(".stat strong")).to_have_text(["4", "0", "3", "1"])
    expect(page.locator(".directions li")).to_have_text(["Hermes → Codex2", "Codex → Hermes2"])
    expect(page.locator(".states li")).to_have_text(["Completed3", "Failed1"])
    chips = ["acme → Claude Code", "nightly → Codex", "Codex → Hermes", "Hermes → Codex"]
    expect(page.locator(".recent .chip")).to_have_text(chips)
    press(page, "24 hours")
    expect(page.locator(".bar")).to_have_count(24)
    expect(page.locator(".over-time")).to_contain_text("4 calls")
    page.locator(".stat", has_text="Failed").click()
    expect_titles(page, "Delivered")
    expect(page.locator(".item-remark")).to_have_text("The message was not delivered")


def test_an_answer_is_markdown_and_markup_stays_text(visit, bridge):
    past_call(bridge, MARKUP, MARKUP, id=f"a/b#{MARKUP}", answer=ANSWER, owner=MARKUP)
    page = visit(bridge, permissions=["clipboard-read", "clipboard-write"])
    page.locator(".recent a").click()
    prose = page.locator(".prose")
    expect(prose.locator("h3")).to_have_text("Result")
    expect(prose.locator("strong, em")).to_have_text(["bold"])
    expect(prose.locator("ol > li[value='3'] > ul")).to_have_text("nested")
    expect(prose.locator("td")).to_have_text(["a | b", "2"])
    links = prose.locator("a").evaluate_all("(links) => links.map((link) => link.href)")
    assert links == ["https://example.com/a_(b)", "http://example.com/p.png"]
    for place in ("main h1", ".kind-prompt .entry-body", ".context", ".prose", ".item-title"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator(".panes img, main .notice")).to_have_count(0)
    press(page, "Copy the code")
    expect(page.locator(".toast")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == 'echo "<b>"'
    assert_accessible(page)


def test_a_timeline_has_roles_local_times_days_and_folds(visit, bridge):
    late = moment("2025-03-01T15:59:58")
    events = (Event("session", "thread", late + 1, 1), Event("command", "ls", late + 5, 2, "i", "completed", "out", 0))
    answer = "line\n\n" * 100 + "*[`_" * 100_000 + "\n\n" + "> " * 5_000 + "the end"
    past_call(bridge, "Overnight", at=late, finished=late + 9, events=events, answer=answer)
    page = visit(bridge, timezone_id="Asia/Shanghai")
    open_item(page, "Overnight")
    roles = page.locator(".entry").evaluate_all("(entries) => entries.map((entry) => entry.classList[1])")
    assert roles == ["role-user", "role-system", "role-tool", "role-assistant"]
    expect(page.locator(".entry time")).to_have_text(["23:59:58", "23:59:59", "00:00:03", "00:00:07"])
    expect(page.locator(".day")).to_have_text(["Saturday, March 1, 2025", "Sunday, March 2, 2025"])
    expect(page.locator(".prose")).not_to_contain_text("the end")
    press(page, "Show all")
    expect(page.locator(".prose blockquote").last).to_contain_text("the end")


def test_a_call_shows_its_failure_cost_files_diff_and_health(visit, bridge, machine):
    (machine.workspace / "a.txt").write_text("-- old\n")
    commit_workspace(machine)
    bridge.send("【目标】Edit\n@@run echo new > a.txt\n@@write <i>.txt hello\n@@tokens 450000", "demo")
    bridge.send("@@fail 401", "demo")
    page = visit(bridge)
    expect(page.locator(".item")).to_contain_text("demo #01")
    open_item(page, "Edit")
    expect(page.locator(".call .notice")).to_be_in_viewport()
    expect(page.locator(".call .notice")).to_contain_text("The agent is not logged in")
    expect(page.locator(".conversation-foot")).to_contain_text("450,000 tokens of context")
    expect(page.locator(".figures").first).to_contain_text("10K tokens")
    expect(page.locator(".receipt li code")).to_have_text(["<i>.txt", "a.txt"])
    press(page, "Show diff")
    expect(page.locator(".diff ins")).to_have_text(["+hello", "+new"])
    expect(page.locator(".diff del")).to_have_text(["--- old"])
    assert_accessible(page)
    press(page, "Use the dark theme")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    assert_accessible(page)


def test_filters_paging_and_search(visit, bridge):
    past_call(bridge, "March", at=moment("2025-03-01T23:30:00"), answer="x\n" * 999 + "数据库连接池耗尽")
    past_call(
        bridge, "Elsewhere", options=Options("/other", agent="codex"), session_id="0" * 8 + "-0000" * 3 + "-" + "0" * 12
    )
    past_call(bridge, "Asked", source="hermes_mcp")
    for number in range(52):
        past_call(bridge, f"Routine {number}")
    page = visit(bridge)
    press(page, "Load more")
    expect(page.locator(".item")).to_have_count(55)
    press(page, "Filter")
    filters = page.locator(".filters")
    for choose, title in (
        (lambda: filters.get_by_label("Direction").select_option("inbound"), "Asked"),
        (lambda: filters.get_by_label("Workspace").select_option("/other"), "Elsewhere"),
        (lambda: filters.get_by_label("To", exact=True).fill("2025-03-01"), "March"),
        (lambda: filters.get_by_label("Codex transcript is gone").check(), "Elsewhere"),
    ):
        choose()
        expect_titles(page, title)
        press(page, "Clear")
        expect(page.locator(".item")).to_have_count(40)

    page.keyboard.press("/")
    page.keyboard.insert_text("连接池")
    expect_titles(page, "March")
    expect(page.locator("mark")).to_have_text("连接池")
    assert_accessible(page)
    page.get_by_role("searchbox").fill("routine")
    expect(page.locator(".side-foot")).to_contain_text("50 found so far")
    press(page, "Keep searching")
    expect(page.locator(".side-foot")).to_have_text("52 found, 55 searched")


def test_a_search_shows_results_as_it_goes_and_can_be_stopped(visit, bridge, monkeypatch):
    slow, store, released = past_call(bridge, "match old"), bridge.inside.ledger.store, threading.Event()
    past_call(bridge, "match new")
    page = visit(bridge)
    expect_titles(page, "match new", "match old")
    read = store.raw
    monkeypatch.setattr(store, "raw", lambda task_id: (task_id != slow.id or released.wait(PATIENCE)) and read(task_id))
    page.get_by_role("searchbox").fill("match")
    expect(page.locator(".side-foot")).to_contain_text("Searching… 1 found")
    press(page, "Stop")
    expect(page.locator(".side-foot")).to_contain_text("1 found so far")
    released.set()
    press(page, "Keep searching")
    expect_titles(page, "match new", "match old")


def test_links_the_back_button_and_export(visit, bridge):
    turns = [past_call(bridge, f"Turn {number}", "ctx-long", answer=f"Answer {number}") for number in range(23)]
    past_call(bridge, "Other")
    page = visit(bridge, f"/ui?token={bridge.token}#/conversations/{turns[0].conversation}/{turns[3].id}")
    expect(page.get_by_text("Answer 3", exact=True)).to_be_in_viewport()
    page.get_by_role("link", name="Go to the latest calls").click()
    expect(page.get_by_text("Answer 22")).to_be_in_viewport()
    past_call(bridge, "Turn 23", "ctx-long")
    expect(page.locator(".facts")).to_contain_text("24 calls")
    expect(page.locator(".call")).to_have_count(11)
    for calls in (20, 24):
        press(page, "Show earlier calls")
        expect(page.locator(".call")).to_have_count(calls)
    open_item(page, "Other")
    page.go_back()
    expect(page.locator("main h1")).to_have_text("Turn 0")

    files = {}
    for label in ("Markdown", "JSON"):
        with page.expect_download() as download:
            press(page, f"Export as {label}")
        files[download.value.suggested_filename] = download.value.path().read_text(encoding="utf-8")
    assert "Answer 22" in files["Turn-0.md"] and len(json.loads(files["Turn-0.json"])["calls"]) == 24
    page.goto(f"{bridge.url}/ui#/conversations/{'0' * 32}")
    expect(page.locator("main h1")).to_have_text("This conversation is gone")


def test_deleting_takes_what_the_dialog_names_and_not_what_is_open(visit, bridge, machine):
    for prompt in ("ping", "hi", "One", "Two"):
        past_call(bridge, prompt)
    bridge.send("Open", "ctx-open")
    bridge.send("Follow-up", "ctx-open")
    transcript = machine.transcript(machine.starts()[0]["thread"])
    page = visit(bridge)
    dialog = page.get_by_role("dialog")
    open_item(page, "Open")

    def confirm(names, button):
        expect(dialog.locator("li > :first-child")).to_have_text(names)
        press(dialog, button)
        expect(dialog).to_be_hidden()

    press(page, "Connectivity checks · 2")
    expect_titles(page, "hi", "ping")
    press(page, "Clean up")
    confirm(["hi", "ping"], "Delete 2 calls")
    press(page, "All conversations")
    expect_titles(page, "Open", "Two", "One")
    press(page, "Select")
    for title in ("One", "Two"):
        page.get_by_role("checkbox", name=title).check()
    press(page, "Delete")
    confirm(["Two", "One"], "Cancel")
    press(page, "Delete")
    confirm(["Two", "One"], "Delete 2 calls")
    expect_titles(page, "Open")
    press(page.locator(".call").last, "Delete this call")
    expect(dialog).to_contain_text("1 of 2 calls")
    expect(dialog.get_by_role("checkbox")).to_have_count(0)
    confirm(["Follow-up"], "Delete 1 call")
    expect(page.locator(".call")).to_have_count(1)

    press(page, "Delete this conversation")
    expect(dialog.get_by_role("checkbox")).not_to_be_checked()
    dialog.get_by_label("Also remove Codex’s own thread").check()
    assert_accessible(page)
    confirm(["Open"], "Delete 1 call")
    expect(page.locator("main h1")).to_have_text("No calls yet")
    assert not transcript.exists()


def test_a_thread_that_codex_keeps_is_reported(visit, bridge, machine):
    bridge.send("Work")
    page = visit(bridge)
    open_item(page, "Work")
    press(page, "Delete this conversation")
    page.get_by_role("dialog").get_by_role("checkbox").check()
    machine.transcript(machine.starts()[0]["thread"]).unlink()
    press(page, "Delete 1 call")
    expect(page.get_by_role("dialog")).to_contain_text("Codex refused")


@pytest.mark.parametrize(("scheme", "locale", "words"), [("dark", "zh-CN", "总览"), ("light", "en-GB", "Overview")])
def test_a_phone_in_either_language_and_theme(visit, bridge, scheme, locale, words):
    past_call(bridge, "Broken", state=State.FAILED, reason="constructor", status="No.")
    past_call(bridge, "Wide" + "e" * 300, "ctx-" + "x" * 200 + "#01", answer=ANSWER)
    page = visit(bridge, viewport=PHONE, is_mobile=True, has_touch=True, color_scheme=scheme, locale=locale)
    too_wide = (
        "[document.body, ...document.querySelectorAll('.scroller')].some((box) => box.scrollWidth > box.clientWidth)"
    )
    for link, landmark in ((".tabs a", ".recent"), (".tabs a >> nth=1", ".items"), (".item", ".prose")):
        page.locator(link).first.click()
        expect(page.locator(landmark)).to_be_visible()
        assert not page.evaluate(too_wide)
        assert_accessible(page)
    page.locator(".back").click()
    expect(page.locator(".tabs a").first).to_have_text(words)


def test_language_and_theme_are_switched_by_keyboard_and_remembered(visit, bridge):
    past_call(bridge, "Work")
    page = visit(bridge)
    assert page.evaluate(KEYS_OF, "zh") == page.evaluate(KEYS_OF, "en")
    expect_titles(page, "Work")
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    page.reload()
    expect(page.locator("main h1")).to_have_text("总览")
    expect(page.locator("html")).to_have_attribute("lang", "zh-CN")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("main h1")).to_be_focused()
