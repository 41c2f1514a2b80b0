"""Words what the bridge shows, in `GET /tasks/ID` and `GET /status`, for the model that asked."""

from __future__ import annotations

from hermes_codex.base.files import Json
from hermes_codex.base.invocation import typed_command
from hermes_codex.base.text import clip, count, duration
from hermes_codex.core.asking import MODE_MEANINGS, NEVER, QUESTION, how_to_approve
from hermes_codex.core.options import AGENTS
from hermes_codex.executors.codex.home import THREAD_ID
from hermes_codex.mcp.catalog import MAX_REPLY

HOW_TO_COLLECT = "Do not ask again. Call wait_for_codex with this task_id, or get_messages later."
_HOW_TO_REPLY = "Show the person that now. To reply, give the reply as the text of ask_codex, with this context_id."


def bridge_context(context_id: str) -> str:
    """Return the bridge's id for a caller's. Callers get bare UUIDs, which Hermes never blanks out.

    The prefix is put back because, to the bridge, a bare UUID would name a workstream.
    """
    return f"ctx-{context_id}" if THREAD_ID.fullmatch(context_id) else context_id


def ids(task: Json) -> str:
    bare = task["context_id"].removeprefix("ctx-")
    return f"task_id: {task['id']}; context_id: {bare if THREAD_ID.fullmatch(bare) else task['context_id']}"


def has_failed(task: Json) -> bool:
    return task["state"] in ("failed", "canceled", "rejected")


def blocks(task: Json) -> list[str]:
    """Return the text blocks that describe a task. For a completed one, the first is the agent's answer alone."""
    if request := task.get("request"):
        how = (
            "Give the answer as the text of ask_codex, with this context_id."
            if request["kind"] == QUESTION
            else f"Show the person this request. {how_to_approve(task['id'], request['id'])} After that, call "
            "wait_for_codex. To refuse, call ask_codex with this context_id and the text /deny REASON."
        )
        return [f"[{task['state']}] {request['text']}\n{how}\n({ids(task)})"]
    remarks = [f"[remark] {one['words']}" for one in task["remarks"] if task["final"] or one["open"]]
    if not task["final"]:
        standing = task.get("standing", task["status"])  # the status adds advice for A2A callers
        reply = [_HOW_TO_REPLY] if remarks else []
        return [*remarks, *reply, f"[{task['state']}] {standing}\n{HOW_TO_COLLECT}\n({ids(task)})"]
    notes = list(task["notices"])
    if len(task["answer"]) > MAX_REPLY:
        notes.append(f"`{typed_command()} show {task['id']}` prints the whole answer.")
    notes.append(f"To follow up, call ask_codex with this context_id. ({ids(task)})")
    first = f"[{task['reason'] or task['state']}] {task['status']}" if has_failed(task) else task["answer"]
    receipt = [f"[receipt] Measured in {task['workspace']}:\n{task['receipt']['summary']}"] if task["receipt"] else []
    return [
        *([clip(first, MAX_REPLY)] if first.strip() else []),
        *remarks,
        *receipt,
        *(f"[note] {note}" for note in notes),
    ]


def peers(status: Json, uncollected: int) -> str:
    by_default = ", by default" if status.get("isolate") else ""
    lines = [
        f"Bridge: up for {duration(status['uptime_seconds'])} at {status['url']}, version {status['version']}",
        f"Queue: {status['running']} running (of {status['max_concurrent']} at once), {status['queued']} queued",
        f"Private copies: {status.get('max_isolated', 0)} more at once{by_default}",
        *(_agent_line(agent, found, status["agent"]) for agent, found in status["agents"].items()),
        f"Workspaces, the default first: {', '.join(status['allowed_workspaces'])}",
        f"Sandbox, the default and the limit: {status['sandbox']}",
        f"The option network on: {'allowed' if status.get('allow_network') else 'not allowed'}",
        f"The option network packages: {'allowed' if status.get('allow_packages') else 'not allowed'}",
        *(f"Codex's own settings add {added}." for added in status.get("sandbox_added", ())),
        *status.get("sandbox_gaps", ()),
        f"Approvals: {(mode := status.get('approvals', NEVER))}, so {MODE_MEANINGS[mode]}",
        f"Tasks of yours not yet collected: {uncollected}",
    ]
    waits = (f"Waiting, {count(len(one['tasks']), 'task')}: {one['status']}" for one in status.get("waiting", ()))
    asking = (f"Asking, task {one['task']}: {one['status']}" for one in status.get("asking", ()))
    warnings = [*status["warnings"], *status.get("approval_warnings", ()), status.get("passphrase_lacking")]
    return "\n".join([*lines, *asking, *waits, *filter(None, warnings)])


def _agent_line(agent: str, found: Json, default: str) -> str:
    how = "the default" if agent == default else f'ask with agent "{agent}"'
    standing = f"unavailable. {found['problem']}" if found["problem"] else f"at {found['program']}"
    return f"{AGENTS[agent]} ({how}): {standing}"
