"""The sentences that the bridge says about a task, each under a code.

`say` gives the English, which remembers its code and fields (see `base/words`). The dashboard words it again from
those: in Chinese, or in the terms of a form. Records store codes, so a code must keep its meaning and its fields.
"""

from __future__ import annotations

from typing import Any

from hermes_codex.base.words import Note, from_parts, has_note, join, parts_of
from hermes_codex.core.branch_sentences import BRANCH_SENTENCES
from hermes_codex.core.call_sentences import CALL_SENTENCES
from hermes_codex.core.change_sentences import CHANGE_SENTENCES
from hermes_codex.core.plan_sentences import PLAN_SENTENCES
from hermes_codex.core.refusal_sentences import REFUSAL_SENTENCES
from hermes_codex.core.report_sentences import REPORT_SENTENCES
from hermes_codex.core.run_sentences import RUN_SENTENCES

_GO_ON = "ask on the same context to go on"

SENTENCES = {
    **BRANCH_SENTENCES,
    **CALL_SENTENCES,
    **CHANGE_SENTENCES,
    **PLAN_SENTENCES,
    **REFUSAL_SENTENCES,
    **REPORT_SENTENCES,
    **RUN_SENTENCES,
    # How a run ended.
    "canceled_running": "Canceled on request. {agent} was stopped.",
    "canceled_unstarted": "Canceled on request. {agent} had not started.",
    "canceled_queued": "Canceled on request, before it started.",
    "failed": "{agent} failed: ",
    "timeout": "{agent} was stopped at its time limit of {limit} (--codex-timeout).",
    "output_limit": "{agent} was stopped because it printed without end.",
    "lost": "The process running {agent} died before it answered: it was killed, or the machine went down.",
    "killed": "{agent} was killed by signal {signal} before it answered.",
    "exited": "{agent} exited with code {status} before it answered.",
    "last_message": "Its last message: ",
    "last_error": "Its last error: ",
    "last_printed": "It last printed: ",
    "past_limit_wait": "That is past the {limit} that a task may wait (--limit-wait).",
    "retried": "The bridge waited and tried again {times}.",
    "stopped_reporting": "Nothing was heard of this call for {time}, so its result is unknown.",
    "queue_full": "Rejected: the queue is full, with {tasks} waiting (--max-queue). Nothing was run. "
    "Send it again later.",
    # What to do about it.
    "go_on": "It was not run again, since it may have done part of the work. "
    "To go on, send a message on the same context.",
    "check_agent": "Check that {agent} works in a terminal, then send the task again.",
    "part_done": "An earlier attempt may have done part of the work, so check the workspace before you send it again.",
    "not_logged_in": "{agent} is not logged in, or its key was refused. {log_in}, then send the task again.",
    "rate_limited": f"The model's rate or usage limit was reached. Wait{{until}}, then {_GO_ON}.",
    "no_credit": f"Waiting will not help: the account has no credit. Add some, or log in to another, then {_GO_ON}.",
    "spend_cap": f"Waiting will not help: the account has reached its spending cap. Have it raised, then {_GO_ON}.",
    "not_in_plan": "The account's plan does not include {agent}. Change the plan or the account, then send it again.",
    "model_unavailable": "That model does not exist, or is not in the account's plan. Send the task again with a "
    "line /model NAME, or /model default: the context remembers the model.",
    "provider_error": f"The model's provider is overloaded or failed. Wait a minute, then {_GO_ON}. "
    "/model NAME tries another model.",
    "thread_gone": "Its thread is gone. Send a message on the same context to go on in a new one.",
    "context_full": "This thread is full. Go on in a new context, or rotate the workstream.",
    "prompt_too_long": "Put the long part in a file and name that file instead.",
    "agent_error": "The bridge does not know this failure. If its text names a setting, correct that. Otherwise "
    f"{_GO_ON}, and if it comes again run `hermes-codex-bridge doctor --live`.",
    "log_in_codex": "Run `codex login` on this machine",
    "log_in_claude": "Run `claude` on this machine and log in",
    "thread_busy": "Another program, such as the Codex app, has this thread open. {nothing_run} "
    "Close the thread there and send the task again, or use a new context.",
    "thread_archived": "{nothing_run} Restore it with `codex unarchive`, or use a new context.",
    "bad_config": "{nothing_run} Correct Codex's config.toml and send again.",
    "upgrade_codex": "Upgrade Codex (npm install -g @openai/codex), then send the task again.",
    "sandbox_failed": "The sandbox cannot start, so nothing was run.",
    "mend_sandbox": "On Linux, a sandbox needs user namespaces: allow them (in a container, or under AppArmor, they "
    "are often off). For Codex, remove any `use_legacy_landlock` from its config. For Claude Code, install bubblewrap "
    "and socat. `hermes-codex-bridge doctor` tries the sandbox.",
    "would_deadlock": "Rejected: this task could only start after a run that is itself waiting for Hermes, so each "
    "would wait for the other. Do not hand the task back. Answer that run's question yourself, or send this once it "
    "has finished.",
    # Why it waits.
    "paused": "Paused at {agent}'s usage limit until {until}. It then goes on by itself, in the same thread.",
    "outage": "Paused until {until}, since the model's provider keeps failing. It then tries again by itself.",
    "waiting": "Waiting until {until} to try again.",
    "held_at_limit": "Held at {agent}'s usage limit until {until}.",
    "starts_by_itself": "It then starts by itself.",
    "held": "Held until {until} at the latest, since an earlier task failed as this one would.",
    "held_past_limit": "Held at {agent}'s usage limit, which lasts until {reset}.",
    "tried_again_at": "That is past --limit-wait, so the queue is tried again at {until}.",
    # Notes on a result.
    "thread_replaced": "The earlier {agent} thread of this conversation is gone or damaged, so this ran in a new one, "
    "which knows at most a short digest of the last exchanges.",
    "compacted": "This session had grown large, so {agent} was asked to compact it first.",
    "no_answer": "{agent} finished without a final message. Ask on the same context what it did.",
    "rotated": 'Workstream "{name}" was rotated ({reason}). This is generation {number}, a new thread that knows only '
    "a short digest of the last exchanges, so repeat what it must know.",
    "large_thread": "This thread has {warnings}. Use a new context for the next topic.",
    "subagent_cut_off": 'The subagent "{name}" was cut off when the turn ended, so its work may be missing or half '
    "done. Ask on the same context to finish it.",
    "effort_dropped": 'This model has no effort "{name}", so it ran at its usual one.',
    "remark_question": "While it worked, {agent} asked:",
    "remark_message": "While it worked, {agent} said:",
    "answered": "Hermes's question was answered in call {call}.",
    # The sandbox.
    "other_sandbox": "This ran in the sandbox {found}, not {asked}.",
    "other_network": "This ran with the network {found}, not {asked}.",
    "decided_by_agent": "The agent's own settings, or its administrator's, decided that. "
    "`hermes-codex-bridge doctor` says more.",
    "made_read_only": "Codex's own settings made this run read-only, so the operator must change them.",
    "to_allow": "To allow it: {how}.",
    "other_folder": "/workspace PATH for another allowed folder",
    "raise_sandbox": " (the operator must first raise --sandbox)",
    "allow_network": " (the operator must first add --allow-network)",
    "allow_packages": " (the operator must first add --allow-packages)",
    "allow_domain": "the operator's --allow-domain HOST for a download, or else ",
    "hosts_refused": "Refused: {hosts}. Only downloads from the package hosts get through.",
    "default_has_loopback": "On Linux, /network default is enough for a server that the command starts itself.",
    "no_loopback": "Commands had no loopback, so no test could start a server.",
    "claude_no_packages": "Claude Code's sandbox cannot hold a host to downloads, so it cannot keep /network packages. "
    "{nothing_run} Use /agent codex, or /network on.",
    "no_packages": "Commands could not download packages.",
    "no_package_hosts": "None of pip, uv, npm, Cargo and Go named a registry. The operator can, with --allow-domain.",
    "fence_on_windows": "On Windows the network cannot be held to some hosts, so that takes /network on.",
    "fence_managed": "Codex's administrator has settings that could open the network, so it was kept closed.",
    "fence_missing": "This Codex lacks the feature network_proxy, or has it turned off, so the network was kept "
    "closed.",
    "fence_settings": "A [features.network_proxy] table in Codex's settings, or a config.toml that only the private "
    "copy has, could open the network, so it was kept closed.",
    "fence_rules": "A network_rule among your saved Codex rules would let its host through, so the network was kept "
    "closed.",
    "fence_was_down": "Codex ran without its network proxy, so the bridge stopped the command. Send the task again.",
    "tool_not_asked": "The registry of {tool} is not among the package hosts, since a run can change that program or "
    "its settings. The operator can add it with --allow-domain.",
    "mirror_is_local": "The registry at {host} is on this machine, whose other services would be opened with it. It "
    "takes /network on.",
    "left_in_own_home": "It made {names} in this conversation's own home, not in yours. That is {folder}, which is "
    "removed in time.",
    "git_read_only": "The sandbox keeps .git read-only.",
    "commit_instead": "To commit the changes, send /commit MESSAGE.",
    "could_ask": "If the operator adds --approvals ask, a person can allow one such command at a time.",
    "can_ask": "To allow that command alone, tell the agent to ask for approval of it.",
    "approvals_are_off": "With /approvals default, the agent can ask for approval of that command alone.",
    "hidden_path": "That path is hidden from runs, by the bridge or by the agent's own settings. "
    "If it is a credential of yours, the operator can give it back with --reveal PATH. Nothing gives back the "
    "bridge's own files.",
    "escalation": "It asked to leave the sandbox. For the network: {network}. To write: {writing}.",
    "forbidden": "No option lifts that.",
    # Requests, and how they were decided.
    "asks_command": "{agent} asks to run a command",
    "asks_patch": "{agent} asks to edit files",
    "asks_tool": "{agent} asks to use a tool",
    "asks_permissions": "{agent} asks to have permissions",
    "asks_question": "{agent} has a question",
    "request_id": " (request {id}):",
    "request_folder": "Folder: ",
    "request_reason": "Its reason: ",
    "request_allows": "If approved: ",
    "allows_command": "it runs once, outside the sandbox: it can write wherever you can, and use the network",
    "allows_but_hidden": "it runs once, in that folder, with the network, and can write wherever you can; hidden files "
    "stay hidden",
    "allows_in_copy": "it runs once, in that folder, with the network, and can write wherever you can but in your "
    "checkout and the copy's .git, so it cannot commit; hidden files stay hidden",
    "allows_input": "this is typed into a command that is running, perhaps outside the sandbox",
    "allows_host": "the command may connect to ",
    "allows_patch": "these edits are made, outside the sandbox",
    "allows_more": ", and any more under {root} in this run",
    "allows_permissions": "every command has these permissions until the turn ends",
    "allows_tool": "the tool is called once, with no sandbox",
    "allows_claude": "it is done once, with your own rights, since Claude Code has no sandbox here",
    "allows_in_sandbox": "it runs once, in that folder, inside the sandbox",
    "approved_by": "Approved by {who}: ",
    "denied_by": "Denied by {who}: ",
    "answered_by": "Answered by {who}: ",
    "by_dashboard": "the user, on the dashboard",
    "by_command_line": "the user, on the command line",
    "by_http": "the user, over HTTP",
    "by_person": "the user",
    "by_message": ", in a message",
    "by_bridge": "the bridge",
    "by_reviewer": "Codex's reviewer",
    "nobody_to_ask": "Nobody is there to ask.",
    "nobody_answered": "Nobody answered within {time}.",
    "decided_already": "Request {id} has been decided already, so this changed nothing.",
    "decided_late": "This came too late, and changed nothing.",
    "decided_ended": "Task {task} has ended or is being canceled, so nothing was decided.",
    "other_request": 'Request "{id}" is not open, so nothing was decided. Task {task} now has another: read it with '
    "`{command}`.",
    "no_request": "Task {task} has no open request, so nothing was decided. It may have been decided already.",
    # Corrections.
    "corrected_late": 'This result does not take in the correction "{text}", which came too late. It became the next '
    "task, {task}. Send /wait on the same context for that one's answer.",
    "never_corrected": 'The correction "{text}" never reached {agent}.',
    "correction_is_text": "A correction is only text: it cannot change a task's options or attach a file. Nothing "
    "was done. Send it without those, or /cancel the task and send a new one.",
    "review_not_corrected": "A review cannot be corrected. Nothing was done. /cancel it, and send /review FOCUS.",
    # Why a message is refused.
    "no_task": "The message holds no task. Put the task in a text part, below any option lines.",
    "redacted": "The message arrived with {mark} in it, so nothing was done. Hermes's gateway puts that in place of "
    "anything like an e-mail address or a key. To pass exact text, write it to a file in the workspace and name that "
    "file. If you meant the mark itself, write it without the brackets.",
    "line_too_late": "A /{option} line stands below the task, so nothing was run. Move it to the top, or put it "
    "in a code fence if it is part of the task.",
    "workspace_outside": "The workspace {name} is outside the allowed folders.",
    "workspace_missing": "The workspace {name} is not an existing folder.",
    "workspaces_allowed": "Allowed: {folders}, and the folders inside. Start the message with a line /workspace PATH "
    "that names one, or have the operator add --allow-workspace DIR.",
    "sandbox_refused": 'The sandbox "{name}" is not allowed. Use one of: {choices}. '
    "Only the operator can raise that limit, with --sandbox.",
    "network_refused": "The network is not allowed. Send the task without /network on, or have the operator start the "
    "bridge with --allow-network.",
    "packages_refused": "Downloading packages is not allowed. Send the task without /network packages, or have the "
    "operator start the bridge with --allow-packages.",
    "no_such_choice": 'There is no {option} "{name}". Use one of: {choices}.',
    "no_such_effort": 'The model has no effort "{name}". Nothing was run. Use one of: {choices}.',
    "bad_model": '"{name}" is not a model name. Put the name alone on the /model line.',
    "too_many_files": "A task may have {most} attachments. Nothing was run. Put the rest in its workspace.",
    "thread_kept": "Codex refused ({said}). Another program may have the thread open.",
    "not_repeatable": "This call had attachments, which are not kept. Send it as a new task, and attach them again.",
}


def say(code: str, **values: object) -> str:
    """Return the sentence with this code, with its fields filled in. {nothing_run} is filled in unasked."""
    template = SENTENCES[code]
    if "{nothing_run}" in template:
        values.setdefault("nothing_run", say("nothing_run"))
    fields = {name: str(value) for name, value in values.items() if f"{{{name}}}" in template}
    return join("", [Note.of(template.format(**fields), code, fields)])


def swapped(text: str, code: str, other: str) -> str:
    """Return `text` with `other` wherever the bridge said the sentence with this code."""

    def swap(part: str) -> str:
        if not (isinstance(part, Note) and has_note(part, code)):
            return part
        fields = {name: swapped(value, code, other) for name, value in part.fields.items()}
        return other if part.code == code else say(part.code, **fields)

    return join("", map(swap, parts_of(text)))


def is_genuine(text: str) -> bool:
    """Return True if each note in a text from another program has the words that its code and fields give."""
    notes = [part for part in parts_of(text) if isinstance(part, Note)]
    try:
        are_alike = all(SENTENCES[note.code].format_map(note.fields) == note for note in notes)
    except KeyError:
        return False
    return are_alike and all(is_genuine(field) for note in notes for field in note.fields.values())


def from_outside(body: dict[str, Any]) -> dict[str, Any]:
    """Return a posted JSON object with the notes of its texts. A text with a forged one stays verbatim."""
    worded = from_parts(body).items()
    return {name: value if isinstance(value, str) and is_genuine(value) else body[name] for name, value in worded}
