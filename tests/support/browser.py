"""Fixtures that open the dashboard in Chromium. A console error or a policy violation fails the test."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.environment import cleared
from tests.support.waiting import PATIENCE

DESKTOP = {"width": 1280, "height": 800}
_REPORT_VIOLATIONS = "addEventListener('securitypolicyviolation', (e) => console.error('policy', e.violatedDirective))"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program = shutil.which("chromium")
    assert program, "these tests need chromium on PATH"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, env=cleared(tmp_path_factory.mktemp("home")))
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """`failing=True` lets requests fail, which Chromium logs by itself."""
    contexts, complaints = [], []

    def visit(bridge, address=None, *, failing=False, script="", **options):
        def note(message):
            if message.type == "error" and not (failing and message.text.startswith("Failed to load resource")):
                complaints.append(f"{message.text} ({message.location['url']})")

        usual = {"viewport": DESKTOP, "locale": "en-US", "timezone_id": "UTC", "reduced_motion": "reduce"}
        context = chromium.new_context(**usual | options)
        contexts.append(context)
        context.add_init_script(f"{_REPORT_VIOLATIONS};{script}")
        context.on("console", note)
        context.on("weberror", lambda error: complaints.append(error.error.stack))
        page = context.new_page()
        page.goto(bridge.url + (f"/ui?token={bridge.token}" if address is None else address))
        if address is None:
            expect(page.locator(".light.is-live")).to_be_visible()
        return page

    yield visit
    seen = list(complaints)
    for context in contexts:
        context.close()
    assert seen == []
