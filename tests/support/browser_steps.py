"""What browser tests do and check on the dashboard."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 740}
_RUN_AXE = """async () => (await axe.run({preload: false})).violations
    .filter((found) => ["serious", "critical"].includes(found.impact))
    .map((found) => [found.id, found.nodes.map((node) => `${node.target} ${node.failureSummary}`)])"""


def assert_accessible(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(Path(os.environ["AXE_CORE_JS"]).read_text(encoding="utf-8"))
    assert page.evaluate(_RUN_AXE) == []


def commit_workspace(machine):
    for command in (["init"], ["add", "."], ["-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-mA"]):
        subprocess.run(["git", *command], cwd=machine.workspace, env=machine.env, check=True, capture_output=True)


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def open_item(page, title):
    page.locator(".item", has_text=title).click()
    expect(page.locator("main h1")).to_contain_text(title)


def open_call(page, task):
    page.evaluate("(address) => (location.hash = address)", f"#/conversations/{task.conversation}/{task.id}")
    call = page.locator(f'[data-call="{task.id}"]')
    expect(call).to_be_focused()
    return call


def search_for(page, words, *titles):
    page.get_by_role("searchbox").fill(words)
    expect(page).to_have_url(re.compile(re.escape(urlencode({"q": words}))))
    expect(page.locator(".side-foot [aria-busy=false]")).to_contain_text(f"{len(titles)} found")
    expect_titles(page, *titles)


def expect_titles(page, *titles):
    expect(page.locator(".item-title")).to_have_text(list(titles))
