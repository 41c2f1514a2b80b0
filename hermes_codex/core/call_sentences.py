"""The sentences about calls to Hermes."""

CALL_SENTENCES = {
    "call_ended": "The call ended as {reason}.",
    "writer_lost": "The program that made this call ended before the answer came. The work may have been done: check "
    "before you ask again.",
    "may_have_run": "The work may have run, or may still be running: check before you ask for it again.",
    "nothing_sent": "Nothing was sent to Hermes.",
    "call_canceled": "The call was cancelled.",
    "call_timeout": "Hermes did not answer within {time}. {done} It may have been waiting for an approval or on its "
    "clarify tool. For a long job, split it up or raise {variable}.",
    "empty_task": "Hermes marked the task completed, but no text came. {caution} This happens while a gateway is "
    "starting. If it keeps happening, run `hermes config set display.platforms.a2a.streaming false`.",
    "turn_cap": "This conversation has used up its turns, and the message was not run. Go on under a new context_id, "
    "restating what Hermes needs to know. The operator can allow up to 20 turns: `hermes config set "
    "A2A_MAX_PINGPONG_TURNS 20 --force`.",
    "token_refused": "The gateway at {url} did not accept our token ({why}). Run `hermes-codex-bridge install` and "
    "restart the gateway, or put its token in HERMES_A2A_TOKEN; after a 403, check A2A_TRUSTED_PEERS in Hermes.",
    "gateway_refused": "{url} refused the request ({why}). Check that it is Hermes's A2A address.",
    "send_unanswered": "The message may have reached Hermes, but no answer came back ({why}). {caution}",
    "gateway_down": "Cannot reach the Hermes gateway at {url} ({why}). Start it with `hermes gateway run`, with "
    "platforms.a2a.enabled set to true; `hermes-codex-bridge doctor` gives the command for a named profile. For a "
    "Hermes without A2A, set the profile's URL to cli: instead.",
    "no_reason": "(it gave no reason)",
    "hermes_refused": "Hermes refused: {why}",
    "deal_with_reason": "The message was not run. Deal with that reason, then call again.",
    "canceled_in_hermes": "Someone cancelled the task in Hermes. {caution}",
    "task_ended_as": "Hermes ended the task as {state}: ",
    "gateway_limit": "The gateway's own limit is A2A_REPLY_TIMEOUT.",
    "see_hermes_logs": "`hermes logs` has the cause.",
    "should_pass": "That should pass. Wait a minute, or until the reset if one is named, then call again.",
    "too_much_for_hermes": "It is too much for Hermes's model, and waiting will not help. Call again with a shorter "
    "message that restates what Hermes needs, and put long text in a file.",
    "hermes_no_credit": "Waiting will not help. Ask the user to add credit with Hermes's provider, or to pick another "
    "with `hermes model`.",
    "hermes_sign_in": "Waiting will not help. Ask the user to mend Hermes's sign-in or key with `hermes model`.",
    "refused_again": "The same message would be refused again. Reword it, or ask the user to change model with "
    "`hermes model`.",
    "call_once_more": "Call again once. If that fails too, tell the user: `hermes logs` has the cause.",
    "doubtful_reply": "This reads like a failure notice of Hermes's own rather than an answer. If it is one, its "
    "slash commands do nothing here, and `hermes logs` has the cause.",
    "reply_redacted": "Hermes blanks out what looks like an e-mail address or a key, and this reply has such a mark "
    '("{mark}"). For the exact text, ask Hermes to write it to a file and to give the path in backticks, then read '
    "that file.",
    "hermes_said": "Hermes could not finish, and said: ",
    "conversation_dropped": "Hermes has dropped this conversation, and has none of its earlier turns now.",
    "use_new_context": "Use a new context_id: this conversation is still as long.",
    "message_not_run": "The message was not run.",
    "check_part_done": "Part of the work may be done, so check that first.",
    "hermes_exited": "Hermes exited with {status}: ",
    "hermes_denied": "A command needed approval that nobody could give, so Hermes did not run it.",
    "out_of_steps": "Hermes ran out of steps, so this is its summary of work that may be unfinished. Ask it to "
    "continue.",
    "answer_cut": "The model reached its output limit, so this answer is cut short. Ask Hermes for the rest.",
    "answer_unseparated": "Hermes gave no record of where its answer begins, so its progress output comes first.",
    "empty_reply": "Hermes finished, but no text came. {caution}",
    "printed_after": "After its answer, Hermes printed: {text}",
    "not_resumed": "Hermes no longer has this context's session, so it began a new one that lacks the earlier turns.",
    "does_not_fit": "This Hermes takes a message only on its command line, and this one is too long for that or holds "
    "a NUL character. Put that part in a file and give its path, or have the user run `{program} install --plugin`.",
    "bad_profile": "{url} does not name a Hermes profile. Use cli: or cli:PROFILE.",
    "not_a_program": "{path} is not the full path of a program",
    "no_hermes": "There is no hermes on PATH",
    "install_hermes": "{missing}. Install Hermes, or set {variable} to its full path.",
    "hermes_is_batch": "{program} would let cmd.exe interpret the message. Set {variable} to hermes.exe.",
    "hermes_not_started": "Cannot start {program} ({why}). Check {variable}.",
    "hermes_stopped": "Hermes was stopped. Part of the work may be done: check before you ask again.",
    "gateway_rate_limit": "The gateway is over its rate limit. Call again in a minute, or raise its A2A_RATE_LIMIT.",
    "gateway_lost_task": "The gateway no longer shows us the task ({why}); it may have restarted. {caution}",
    "none_to_cancel": "The gateway listed no task to cancel, which does not mean that Hermes has stopped.",
    "task_canceled": "Its task was cancelled, which does not stop a step that Hermes has begun.",
    "task_not_canceled": "Its task could not be cancelled ({why}).",
    "in_the_open": "This Hermes took the message on its command line, where other users of the machine could read it. "
    "`{program} install --plugin` gives it a private way in.",
    "holder_lost": "The process that held this call ended without saving an answer: it was killed, or the machine "
    "restarted. {caution}",
    "conversation_moved": "The last call on this context had no clean end, and its late answer could have been taken "
    "for this one. So this message began a fresh conversation in Hermes, which lacks the earlier turns: restate what "
    "it needs. Keep using the same context_id.",
    "conversation_isolated": "The bridge's state directory cannot be written, so this message got a conversation of "
    "its own in Hermes: it lacks the earlier turns, and later ones will lack it. Free some disk space, or check "
    "HERMES_CODEX_STATE_DIR.",
    "held_to_reading": "You are read-only, so Hermes could only use tools that read. It has changed none of your "
    "files.",
    "not_held_to_reading": "You are read-only, and this Hermes cannot be held to reading: {why}.",
    "not_kept_from_files": "The bridge started you, and this Hermes cannot be kept from the files that are hidden "
    "from you: {why}.",
    "run_writable": "run Codex with `-s workspace-write`, or ",
    "lift_restraint": "Otherwise the user can {writable}lift this limit with {setting} in this MCP server's "
    "variables. Tell them so, and do what you can without Hermes. It was not given your message.",
    "new_session": "No earlier session is known for this context, so Hermes began a new one.",
    "callback_refused": "You are working on a task that came through the bridge, and calling Hermes from it could "
    "make the two agents loop. Do the task yourself, and put any question for Hermes in your final answer. The "
    "operator can allow such calls by starting the bridge with --allow-callback.",
    "call_busy": "An earlier call on this context is still running after {time}. Wait for its answer, or use another "
    "context_id.",
    "call_goes_on": "Its caller stopped waiting after {time}. The call goes on for up to {more} more, and /wait on "
    "its context collects the answer.",
    "call_cannot_go_on": "Hermes did not answer within {time}, and the call cannot go on ({why}).",
    "will_move": " The next call on this context begins a fresh conversation in Hermes, so restate what it needs.",
    "mcp_bug": "The MCP server hit a bug; its log has the details. The work may have run: check before you retry.",
}
