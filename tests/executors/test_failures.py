"""Each failure that an agent is known to report gets its reason and a next step."""

import pytest

from hermes_codex.executors.base import Hindsight, Report
from hermes_codex.executors.claude.executor import Claude
from hermes_codex.executors.codex.executor import Codex

USAGE = "usage_limit_exceeded"
CODEX = [
    ("Selected model is at capacity. Please try a different model.", "server_overloaded", "provider_error"),
    ("We’re currently experiencing high demand, which may cause errors.", "internal_server_error", "provider_error"),
    ("stream disconnected before completion: stream closed before response.completed", "other", "provider_error"),
    ("stream disconnected before completion: Your input exceeds the context window", "other", "context_full"),
    ("rate limit exceeded: slow down", "rate_limit_exceeded", "rate_limited"),
    ("You’ve hit your usage limit. Purchase more credits or try again at 6:23 AM.", USAGE, "rate_limited"),
    ("Your workspace is out of credits. Add credits to continue.", USAGE, "no_credit"),
    ("You hit your spend cap set in your workspace.", USAGE, "spend_cap"),
    ("Your API project has reached its spend limit.", "project_spend_limit_exceeded", "spend_cap"),
    ("Quota exceeded. Check your plan and billing details.", USAGE, "no_credit"),
    ("To use Codex with your ChatGPT plan, upgrade to Plus.", USAGE, "not_in_plan"),
    ("unexpected status 401 Unauthorized: You are not authorized to access this model", "", "model_unavailable"),
    ("The 'x' model is not supported when using Codex with a ChatGPT account.", "other", "model_unavailable"),
    ("Codex ran out of room in the model's context window.", "context_window_exceeded", "context_full"),
    ("Something new, url: http://127.0.0.1:401/429", "other", "agent_error"),
]
CLAUDE = [
    ("You've hit your weekly limit · resets 7pm (UTC)", "rate_limit", "rate_limited"),
    ("You've hit your session limit", "rate_limit", "rate_limited"),
    ("API Error: Request rejected (429)", "rate_limit", "rate_limited"),
    ("Credit balance is too low", "billing_error", "no_credit"),
    ("API Error: 529 Overloaded", "server_error", "provider_error"),
    ("Prompt is too long", "invalid_request prompt_too_long", "context_full"),
    ("Something new", "unknown", "agent_error"),
]


@pytest.mark.parametrize(
    ("agent", "message", "code", "reason"),
    [*((Codex(None), *row) for row in CODEX), *((Claude({}), *row) for row in CLAUDE)],
)
def test_the_reason_is_right_with_the_code_and_without(agent, message, code, reason):
    for known in (code, ""):
        failure = agent.diagnose(Report(True, True, error=message, hindsight=Hindsight(error_code=known)), "")
        said, advice = failure.text.split("\n")

        assert failure.reason == reason and said.endswith(message)
        assert ("Wait" in advice.replace("Waiting will not", "")) == (reason in ("rate_limited", "provider_error"))
        assert "codex login" not in advice and len(advice) > 40


def test_a_code_decides_where_the_words_are_new(bridge):
    task = bridge.send("@@failed server_overloaded Das Modell ist ausgelastet.")

    assert task["metadata"]["reason"] == "provider_error"
