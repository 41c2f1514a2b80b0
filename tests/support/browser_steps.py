"""What browser tests do and check on the dashboard."""

import os
from pathlib import Path

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 740}
_RUN_AXE = """async () => (await axe.run({preload: false})).violations
    .filter((found) => ["serious", "critical"].includes(found.impact))
    .map((found) => [found.id, found.nodes.map((node) => `${node.target} ${node.failureSummary}`)])"""


def assert_accessible(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(Path(os.environ["AXE_CORE_JS"]).read_text(encoding="utf-8"))
    assert page.evaluate(_RUN_AXE) == []


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def open_item(page, title):
    page.locator(".item", has_text=title).click()
    expect(page.locator("main h1")).to_contain_text(title)


def expect_titles(page, *titles):
    expect(page.locator(".item-title")).to_have_text(list(titles))
