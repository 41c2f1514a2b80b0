"""Searching, filtering and selecting, in a real browser."""

import re
import time

from playwright.sync_api import expect

from hermes_codex.core.events import Event
from hermes_codex.core.task import State
from tests.support.browser_steps import assert_accessible, expect_titles, open_item, press, search_for
from tests.support.past_calls import past_call

pytest_plugins = ["tests.support.browser"]


def test_a_search_finds_text_as_it_is_shown_and_takes_in_new_calls(visit, bridge):
    past_call(bridge, "Fix bug 42")
    past_call(bridge, "Unrelated", id="00000042-00db-4000-8000-000000000000")
    past_call(bridge, "Bold", answer="来自**数据库**, in `\x1b[31mred\x1b[0m`")
    steps = [Event("command", f"step{seq}", seq=seq) for seq in range(2, 30)]
    past_call(
        bridge,
        "Aside",
        events=(Event("message", "A walrus table has no key\n```\n\x1b[2Jopen", seq=1), *steps),
        answer="Done.",
    )
    page = visit(bridge)
    search_for(page, "42", "Fix bug 42")
    search_for(page, "来自数据库", "Bold")
    expect(page.locator(".item-excerpt")).to_have_text("来自数据库, in red")
    open_item(page, "Bold")
    expect(page.locator(".prose")).to_have_text("来自数据库, in red")
    expect(page.locator(".prose mark")).to_have_text(["来自", "数据库"])
    search_for(page, "walrus", "Aside")
    open_item(page, "Aside")
    expect(page.locator(".call mark")).to_be_in_viewport()
    with page.expect_download() as download:
        press(page, "Export as Markdown")
    assert "no key\n```\nopen\n```\n\n### Answer" in download.value.path().read_text(encoding="utf-8")

    bridge.send("No match")
    past_call(bridge, "Newcomer", answer="Another walrus")
    expect_titles(page, "Newcomer", "Aside")
    expect(page.locator(".side-foot")).to_have_text("2 found, 6 searched")


def test_a_hit_opens_unfolded_marked_in_view_and_focused(visit, bridge):
    for number in range(1, 36):
        ending = {29: "Words.\n\n" * 30 + "An otter.", 31: "Words.\n\n" * 90 + "The otter."}
        past_call(bridge, f"Turn {number}", "ctx-long", answer=ending.get(number, "Done."))
    page = visit(bridge)
    search_for(page, "otter", "Turn 31", "Turn 29")
    for title in ("Turn 31", "Turn 29"):
        page.locator(".item", has_text=title).press("Enter")
        call = page.get_by_role("article", name=title)
        expect(call).to_be_focused()
        expect(call.locator("mark")).to_be_in_viewport()
    assert_accessible(page)
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("otter")
    expect(call.locator("mark")).to_be_in_viewport()


def test_the_address_holds_the_search_and_the_filters(visit, bridge):
    past_call(bridge, "Good work")
    past_call(bridge, "Bad work", state=State.FAILED)
    page = visit(bridge)
    page.locator(".stat", has_text="Failed").click()
    expect_titles(page, "Bad work")
    page.go_back()
    expect_titles(page, "Bad work", "Good work")

    page.get_by_label("State").select_option("completed")
    search_for(page, "work", "Good work")
    for leave in (page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        leave()
        expect(page.get_by_label("State")).to_have_value("completed")
        expect(page.get_by_role("searchbox")).to_have_value("work")
        expect_titles(page, "Good work")
    page.goto(f"{bridge.url}/ui#/conversations?state=constructor&from=soon")
    expect_titles(page, "Bad work", "Good work")


def test_a_long_list_keeps_its_selection_and_grows_with_each_press(visit, bridge):
    past_call(bridge, "Oldest")
    for number in [*range(41)] * 3:
        past_call(bridge, f"Topic {number}", f"ctx-{number}")
    page = visit(bridge)
    expect(page.locator(".item")).to_have_count(40)
    press(page, "Select")
    for place in (0, 39):
        page.locator(".item input").nth(place).check()
    past_call(bridge, "Newcomer")
    expect(page.locator(".item").first).to_contain_text("Newcomer")
    search_for(page, "Oldest", "Oldest")
    page.get_by_role("searchbox").fill("")
    expect(page.locator(".side-foot")).to_contain_text("2 selected")
    expect(page.locator(".item input:checked")).to_have_count(2)
    press(page, "Load more")
    expect(page.locator(".item")).to_have_count(43)
    expect(page.get_by_role("button", name="Load more")).to_have_count(0)


def test_the_tile_and_the_chart_agree_on_24_hours_and_follow_the_clock(visit, bridge):
    now = time.time() // 3600 * 3600 + 97 * 60  # 37 minutes past the next hour
    for hours in (24.05, 23.98, 23.9, 23.75, 20, 9, 5, 2, 1, 0.01):
        past_call(bridge, f"{hours} hours old", at=now - hours * 3600)
    page = visit(bridge)
    press(page, "24 hours")
    for moment, calls, when in ((now, 9, r"^\d\d:36$"), (now + 26 * 3600, 0, r"^\w+ \d+$")):
        page.clock.set_fixed_time(moment)
        expect(page.locator(".stat").first).to_contain_text(f"{calls} in the last 24 hours")
        expect(page.locator(".over-time")).to_contain_text(f"{calls} calls")
        expect(page.locator(".recent time").first).to_have_text(re.compile(when))
