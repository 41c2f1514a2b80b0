"""Tells why a Codex turn failed, from its words and its error codes."""

from __future__ import annotations

import re

from hermes_codex.base.words import spaced
from hermes_codex.core.sentences import say
from hermes_codex.core.waiting import LAUNCH_FAILED, THREAD_BUSY, THREAD_GONE, Failure
from hermes_codex.executors.base import Report
from hermes_codex.executors.failures import Sign, failure_of
from hermes_codex.executors.refusals import LOG_WENT
from hermes_codex.runs.run_files import OVERRIDDEN

_UPGRADE = say("upgrade_codex")
# The first that fits wins.
_BEFORE_START = (
    Sign(
        THREAD_GONE, "no rollout found|invalid session id|thread/resume failed: failed to (read|load) (thread|rollout)"
    ),
    Sign(THREAD_BUSY, "already has an active writer", advice=say("thread_busy")),
    Sign("thread_archived", "is archived", advice=say("thread_archived")),
    Sign(LAUNCH_FAILED, LOG_WENT, advice=spaced(say("nothing_run"), say("log_went"))),
    Sign(
        "bad_config",
        r"sandbox helper failed.*bwrap: Can't (create file|mkdir).*: Read-only file system",
        advice=say("nested_denial"),
    ),
    Sign(
        "bad_workspace",
        r"sandbox helper failed.*bwrap: Can't (create file|mkdir|chdir|find source).*: Permission denied",
        advice=say("foreign_folder"),
    ),
    Sign(  # npm's launcher, in the middle of an upgrade
        LAUNCH_FAILED,
        "Cannot find module|Missing optional dependency|spawn .*E(NOENT|TXTBSY)",
        advice=spaced(say("nothing_run"), _UPGRADE),
    ),
    Sign(  # its helpers race to make and remove a stand-in for a missing path
        LAUNCH_FAILED, r"sandbox helper failed.*bwrap: Can't open source.*No such file", advice=say("create_path")
    ),
    Sign("bad_workspace", r"sandbox helper failed.*bwrap: Can't (create file|mkdir|chdir)", advice=say("check_path")),
    Sign("sandbox_failed", "sandbox helper failed", advice=spaced(say("sandbox_failed"), say("mend_sandbox"))),
    Sign(
        "codex_too_old",
        "unexpected argument|unrecognized subcommand|Unknown feature flag",
        advice=say("codex_too_old", upgrade=_UPGRADE),
    ),
    Sign(
        "bad_config",
        rf"{re.escape(OVERRIDDEN)}|config\.toml|loading config|permissions profile|filesystem (glob )?path",
        advice=say("bad_config"),
    ),
)
# Five kinds share the code usage_limit_exceeded, and a 401 may be about the model, so words go first there.
_ANY_TIME = (
    Sign("context_full", code="context_window_exceeded"),
    Sign("spend_cap", code=r"\w*spend_limit_exceeded"),
    Sign("model_unavailable", code="model_not_found"),
    Sign("provider_error", code="server_overloaded|internal_server_error"),
    Sign("rate_limited", code="rate_limit_exceeded"),
    Sign("spend_cap", "spend cap|spend limit"),
    Sign("no_credit", "out of credits", passes_at_reset=True),
    Sign("no_credit", "quota exceeded|exceeded your current quota|status:? 402"),
    Sign("not_in_plan", "To use Codex with your ChatGPT plan"),
    Sign(
        "model_unavailable",
        r"not authorized to access this model|model\b.* (does not exist|not found|is not supported)",
    ),
    Sign("rate_limited", code="usage_limit_exceeded", is_usage_limit=True),
    Sign("rate_limited", "hit your usage limit", is_usage_limit=True),
    Sign("rate_limited", code=r"\w+ 429"),
    Sign("not_logged_in", code=r"unauthorized|\w+ 401"),
    Sign("provider_error", code=r"\w+ 5\d\d"),
    Sign("not_logged_in", r"status:? 401|unauthorized|not logged in|(log|sign) ?in again"),
    Sign("rate_limited", "status:? 429|rate.limit|usage limit"),
    Sign("codex_too_old", "newer version of codex", advice=_UPGRADE),
    Sign("prompt_too_long", "input exceeds the maximum"),
    Sign("context_full", "context window"),
    Sign("provider_error", r"high demand|at capacity|status:? 5\d\d|stream disconnected|error sending request"),
)


def diagnose(report: Report, stderr: str) -> Failure | None:
    """Return the failure that Codex named, if it named one."""
    # Good runs fill stderr with warnings too, so only a line that opens with "Error" counts.
    fatal = re.search(r"^(Error|error:).*(\n(?!\n|\d{4}-|WARNING).*){0,5}", stderr, re.MULTILINE)
    cause = report.error if report.ended or not fatal else fatal[0]
    if not cause:
        return None
    seen = report.hindsight
    code = f"{seen.error_code} {seen.http_status}" if seen.http_status else seen.error_code
    signs = _ANY_TIME if report.began else (*_BEFORE_START, *_ANY_TIME)
    log_in = say("log_in_codex")
    failure = failure_of(signs, cause, code, agent="Codex", log_in=log_in, resets_at=seen.resets_at)
    return failure if report.ended or fatal or failure.reason != "agent_error" else None
