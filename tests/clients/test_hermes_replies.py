"""Which of Hermes's replies are failures, and what the caller is told to do."""

import pytest

from hermes_codex.clients.hermes import cli_output, replies
from tests.support.fake_gateway import captured

NOTICES = captured("failure_notices")
WAIT, CREDIT, SIGN_IN, REWORD, UNKNOWN = "That should pass", "add credit", "mend", "Reword", "`hermes logs` has"
DROPPED, NEW_CONTEXT = "has dropped this conversation", "Use a new context_id"
NOT_RUN = "Your request was not processed. Send it again if you still want me to carry it out."
PARTLY_RUN = "This turn did not complete. Some actions may already have run; verify their effects before resending."
SAID = "\n\nProvider said: no"
FAILURES = [
    (NOTICES["402"], "no_credit", CREDIT),
    (NOTICES["413"], "context_full", DROPPED),
    (NOTICES["overflow"], "context_full", DROPPED),
    (NOTICES["401"], "provider_error", SIGN_IN),
    (NOTICES["429"], "provider_error", WAIT),
    (NOTICES["500"], "provider_error", UNKNOWN),
    (NOTICES["policy"], "provider_error", REWORD),
    (NOTICES["empty"], "provider_error", UNKNOWN),
    # The rest are worded as in Hermes's source, some of it newer than any gateway that was captured.
    ("Context length exceeded: max compression attempts (3) reached.", "context_full", NEW_CONTEXT),
    ("Response truncated due to output length limit", "task_failed", UNKNOWN),
    (
        "Sorry, I encountered an error (KeyError).\n'x'\nTry again or use /reset to start afresh.",
        "task_failed",
        UNKNOWN,
    ),
    (f"Acme didn't answer after 3 attempts. Wait a minute and send /retry.{SAID}", "provider_error", WAIT),
    (f"Acme rate-limited every one of 3 attempts — its usage limit resets in 2h.{SAID}", "provider_error", WAIT),
    (f"Acme rejected your API key, so the model can't be reached.{SAID}", "provider_error", SIGN_IN),
    (f"Acme rejected the request and retrying won't help.{SAID}", "provider_error", REWORD),
    ("This conversation has grown too long for m to read, and Hermes couldn't shrink it.", "context_full", NEW_CONTEXT),
    (
        "This conversation (including attachments) has grown too large to send to m, and Hermes couldn't shrink it.",
        "context_full",
        NEW_CONTEXT,
    ),
    ("⏱️ The AI model service is rate-limiting requests. Wait a moment, then use /retry.", "provider_error", WAIT),
    ("⏱️ The AI model service's usage limit is reached; it resets in 2h.", "provider_error", WAIT),
    ("⚠️ The AI model service kept failing. Use /retry to try again.", "provider_error", WAIT),
    ("⚠️ The AI model service isn’t reachable right now.", "provider_error", WAIT),
    ("⚠️ Sign-in to the AI model service failed.", "provider_error", SIGN_IN),
    ("⚠️ I couldn't connect to the AI model service, so this message wasn't processed.", "provider_error", SIGN_IN),
    ("⚠️ The AI model service rejected this request.", "provider_error", REWORD),
    ("⚠️ Something went wrong and I couldn't finish this reply.\nUse /retry to try again.", "task_failed", UNKNOWN),
    ("⚠️ I had to stop before finishing: processing incomplete. Use /retry to try again.", "task_failed", UNKNOWN),
    (f"Words that we have never seen.\n\n{NOT_RUN}", "task_failed", "The message was not run"),
    (f"{NOTICES['429']}\n\n{PARTLY_RUN}", "provider_error", f"{WAIT}. Wait a minute"),
    (PARTLY_RUN, "task_failed", "Part of the work may be done"),
]
ANSWERS = [
    "⚠️ The payment provider takes nothing under 50 cents.",
    "⚠️ The model provider that you chose is the dearest.",
    "⚠️ Your message was sent to 40 people.",
    "⏱️ The API call took 3 s, and ended with HTTP 200.",
    "⚠️ The AI model service costs $20 a month.",
    "⚠️ Processing stopped at row 7 of your file, which has no date.",
    "Billing or credits exhausted is what Hermes says after a 402.",
    "Context length exceeded errors come from long chats.",
    "Request payload too large (413) means that nginx wants client_max_body_size.",
    "Session auto-reset is a setting of the gateway.",
    "The list has grown too long, so I couldn't finish this reply's table. Use /retry if you like.",
    "I asked the courier for the parcel.\n\nProvider said: delivered on Monday",
    "Run `hermes doctor`.\n\nDetails: it checks the keys.",
]
DIFF = "  ┊ review diff\na/a.txt → b/a.txt\n@@ -0,0 +1,2 @@\n+one\n+⏱ Timeout — denying command\n"
REASONING = "\n┌─ Reasoning ─────┐\nI will say\nsaved\n"


def record(*texts, finish_reason="stop"):
    """A session that ends with these messages, the last of them the model's."""
    roles = ["assistant", "user"] * len(texts)
    messages = [{"role": role, "content": text} for role, text in zip(roles, reversed(texts), strict=False)][::-1]
    return {
        "messages": [one | {"finish_reason": "length"} for one in messages[:-1]]
        + [messages[-1] | {"finish_reason": finish_reason}]
    }


@pytest.mark.parametrize(("notice", "category", "advice"), FAILURES, ids=range(len(FAILURES)))
def test_a_notice_is_a_failure_with_its_next_step_however_hermes_is_reached(notice, category, advice):
    over_gateway = replies.outcome_of(notice)
    exit_0 = cli_output.of_success(f"{DIFF}{notice}\n", "", record("an earlier answer"))
    exit_1 = cli_output.of_failure(f"{DIFF}{notice}\n", "", 1)

    assert (over_gateway.category, exit_0.category, exit_1.category) == (category, category, "task_failed")
    for outcome in (over_gateway, exit_0, exit_1):
        assert (outcome.reply, notice in outcome.error, advice in outcome.error) == ("", True, True), outcome
        assert "review diff" not in outcome.error


@pytest.mark.parametrize(
    "form", ["It said:\n\n{}", "The log has this.\n```\n\n{}\n```", '"{}" is the message.', "> {}"]
)
def test_an_answer_may_quote_any_notice(form):
    last_paragraphs = [notice.rpartition("\n\n")[2] for notice, _, _ in FAILURES]
    quoting = [
        form.format(text) for text in last_paragraphs + [notice for notice, _, _ in FAILURES if "\n" not in notice]
    ]

    assert [text for text in quoting if replies.outcome_of(text).reply != text] == []


@pytest.mark.parametrize("text", ANSWERS, ids=range(len(ANSWERS)))
def test_an_answer_may_sound_like_a_notice(text):
    outcome = replies.outcome_of(text)
    assert (outcome.reply, outcome.category, outcome.notice) == (text, "", "")


def test_what_may_be_a_translated_notice_comes_with_a_warning():
    outcome = replies.outcome_of("⏱️ 模型服务正在限流。请稍候，然后使用 /retry。")
    assert (outcome.category, "failure notice" in outcome.notice) == ("", True)


@pytest.mark.parametrize("mark", ["[redacted-email]", "task-[redacted]", "Bearer [REDACTED]", "sk-abc...uvwx"])
def test_each_mark_of_redaction_is_pointed_out(mark):
    assert "write it to a file" in replies.outcome_of(f"Use {mark} there.").notice
    assert replies.outcome_of("I redacted nothing, waited...then left.").notice == ""


@pytest.mark.parametrize("before", ["", DIFF, REASONING, "Words of a plugin\n", REASONING + DIFF * 2])
@pytest.mark.parametrize(
    "text", ["saved", "+one\n+one\n\n- two", DIFF + "is what I did", NOTICES["overflow"]], ids=range(4)
)
def test_the_models_words_are_the_answer_whatever_is_printed_first(before, text):
    outcome = cli_output.of_success(f"{before}{text}\n", "", record(text))
    assert (outcome.reply, outcome.category, outcome.notice) == (text, "", "")


def test_what_follows_the_answer_is_a_note_unless_it_says_that_the_turn_failed():
    footer = "⚠️ File-mutation verifier: 1 file(s) were NOT modified this turn."
    outcome = cli_output.of_success(f"modified\n\n{footer}\n", "", record("modified"))
    assert (outcome.reply, footer in outcome.notice) == ("modified", True)

    broken = cli_output.of_success("Half of\n\n⚠️ No reply: streaming stopped early.\n", "", record("Half of"))
    assert (broken.category, "Half of" in broken.error) == ("task_failed", True)


def test_an_answer_is_whole_where_the_record_masks_it_or_has_it_in_parts():
    masked = record("key sk-abc...uvwx\nPASSWORD=***")
    assert (
        cli_output.of_success(f"{DIFF}key sk-abcdefuvwx\nPASSWORD=pw\n", "", masked).reply
        == "key sk-abcdefuvwx\nPASSWORD=pw"
    )
    in_parts = record("one", "[System: Your previous response was truncated]", "two", finish_reason="length")
    outcome = cli_output.of_success(f"{DIFF}one\ntwo\n", "", in_parts)
    assert (outcome.reply, "cut short" in outcome.notice) == ("one\ntwo", True)


def test_without_a_record_nothing_is_hidden_and_the_caller_is_told():
    outcome = cli_output.of_success(f"{DIFF}saved\n", "", {})
    assert (outcome.reply, "progress output comes first" in outcome.notice) == (f"{DIFF}saved", True)


def test_a_turn_that_ends_early_with_exit_code_0_says_so():
    apology = "I apologize, but I encountered repeated errors: boom"
    assert cli_output.of_success(apology, "", record(apology, finish_reason=None)).category == "task_failed"
    assert "boom" in cli_output.of_success(DIFF, "Error: boom\n", {}).error
    summary = cli_output.of_success(
        "⚠️  Reached maximum iterations (9). Requesting summary...\nHalf.\n", "", record("Half.")
    )
    assert (summary.reply, "ran out of steps" in summary.notice) == ("Half.", True)
