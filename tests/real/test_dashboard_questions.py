"""A question of Hermes's, in a real browser."""

from playwright.sync_api import expect

from tests.support.browser_steps import open_item

pytest_plugins = ["tests.support.browser"]


def test_a_question_turns_to_answered_while_it_is_open(visit, bridge):
    call = {"event_id": "e", "context_id": "job", "phase": "finished"}
    asking = call | {"operation_id": "1", "state": "INPUT_REQUIRED", "message": "Tell the team", "reply": "Which?"}
    question = bridge.inside.ingest.apply(asking)
    page = visit(bridge)
    open_item(page, "Tell the team")
    badge = page.locator(f'[data-call="{question.task_id}"] .badge')
    expect(badge).to_have_text("Needs input")

    bridge.inside.ingest.apply(call | {"operation_id": "2", "state": "COMPLETED", "message": "Ops", "reply": "Told."})

    expect(badge).to_have_text("Answered")
