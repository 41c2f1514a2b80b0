"""The refusals about copies and the sandbox, and what came of a delivery. `sentences` has the rules for all."""

REFUSAL_SENTENCES = {
    "may_write_only": "may write only in {roots}",
    "is_read_only": "is read-only",
    "out_of_bounds": "This would write {paths} in {root}, and this conversation {limit}. Nothing was changed. Give it "
    "a workspace and a sandbox that cover those files, and ask again.",
    "settings_barred": "This would write {paths}, and a sandboxed run may not write git's or Codex's own settings. "
    "Nothing was changed. Move those files by hand, and ask again. `copies` shows where a private copy is.",
    "branch_checked_out": "The branch {branch} is checked out in {root}, and a commit would move that HEAD. Nothing "
    "was committed. Switch to another branch there, and send /commit again.",
    "branch_name_taken": "Git cannot make the branch {branch} in {root}, which has one named {other}. Nothing was "
    "committed. Rename that with `git branch -m {other} NEW`, and send /commit again.",
    "commit_filtered": "Git stores {paths} through the filter {filters}, which the bridge does not run. Nothing was "
    "committed. Commit them yourself, after /keep if they are in a private copy.",
    "commit_needs_message": "A commit needs a message, of up to {most} characters: /commit MESSAGE.",
    "git_dir_outside": "The git directory of {root} leads outside {around}, so {branch} was not written there. Nothing"
    " was committed. Commit in that repository yourself, or make it the workspace.",
    "copy_too_large": "A copy of {root} would take {files} files and {size} MB, and the limit is {most_files} files "
    "and {most_size} MB. Nothing was copied. Have git ignore what the agent does not need, or work in place with "
    "/isolate off.",
    "no_room_for_copy": "A copy of {root} needs at least {size} MB, which the disk of {folder} does not have. Nothing "
    "was copied. Free some space, or work in place with /isolate off.",
    "root_gone": "{root} is gone, or has become a link. Nothing was changed. Make it again, and ask again.",
    "half_made": "A change to {root} is half made, and could not be reversed: {why}. The files that it replaced are "
    "safe in {folder} there. Remove the cause and ask again, which first reverses it.",
    "not_a_repository": "{workspace} is not in a git repository, so it cannot have a private copy.",
    "choose_repository": "Choose one repository with /workspace PATH, or work in place with /isolate off.",
    "copy_needs_git": "A private copy needs git, which is not on PATH.",
    "install_git": "Install it, or work in place with /isolate off.",
    "workspace_ignored": "The repository {root} ignores {workspace}, so a private copy would not hold it.",
    "init_repository": "Run `git init` there, or work in place with /isolate off.",
    "copy_in_the_way": "This conversation's copy of {root} has changes that are not kept ({paths}), {consequence}. "
    "Nothing was changed. Send /keep or /discard first{otherwise}.",
    "or_go_on_there": ", or go on there with /workspace {workspace}",
    "cannot_move": "so it cannot move to {root}",
    "cannot_come_back": "so the discarded one cannot take its place",
    "rules_not_text": "{file} is not UTF-8 text, so no copy was made ready. Save it as UTF-8, and ask again.",
    "copy_record_newer": "A newer release of the bridge wrote {folder}. Nothing was changed. Upgrade this one.",
    "copy_record_damaged": "{file} is missing or damaged. Nothing was changed. Take what you need from the copies "
    "whose names begin with {prefix}, and then delete {folder}.",
    "cannot_undo": "The last task cannot be undone, because {why}. Nothing was changed. /diff shows what was saved, "
    "and git can restore what was committed.",
    "no_longer_as_shown": "The changes are no longer those that were shown, so nothing was done. Look again.",
    "done_before": "This message has come before, and the bridge carried it out then. It was not done again.",
    "no_lone_command": "The agent {agent} cannot run a command on its own. Use /agent codex.",
    "claude_command_unconfined": "Claude Code has no sandbox here, so the command would have had more rights than the "
    "task. It was not run. Use /agent codex.",
    "claude_grant_opens": "Claude Code's settings grant {grant}, which would open files that are hidden from runs. "
    "Nothing was run. Take that entry out of its settings.json, or name only the files that are needed.",
    "run_may_not_deliver": "A task that the bridge runs may not write to other threads, which are outside its limits.",
    "follow_up_instead": "Send a follow-up on that task's context instead (`hermes-codex-bridge send --context`).",
    "thread_has_run": "A task of the bridge is running in this thread, and would swallow the message. {fix}",
    "slow_to_take": "An idle thread needs up to 10 s; one that is busy, or was just interrupted, takes none.",
    "nothing_delivered": "{why} Nothing was delivered, so it is safe to send again.",
    "delivery_in_doubt": "{why} Whether the thread acts on it is unknown: look there before you send again.",
    "delivery_interrupted": "The delivery was interrupted.",
    "maybe_queued": "{why} The message may be in the thread's queue.",
    "was_queued": "{why} The message was queued, and may still be.",
    "home_lacks_thread": "{home} has no thread {thread}",
    "list_threads": "{where}. `hermes-codex-bridge threads` lists those that it has.",
    "open_thread": "Open it, in the Codex app or with `codex resume {thread}`.",
    "thread_not_open": "No program has this thread open, so nothing would read the message. {fix}",
    "not_taken_in": "The thread did not take the message in {time}. {hint}",
    "closed_before_taking": "The thread was closed before it took the message.",
    "taken_back": "{why} The message was taken back out of Codex's queue.",
    "left_queue": "The message has left Codex's queue, but does not show in the thread yet.",
    "turn_failed_with": "failed ({why})",
    "turn_was_interrupted": "was interrupted",
    "turn_ended": "ended",
    "turn_begun": "The thread has begun a turn on the message, but its model has not answered yet.",
    "exec_interrupts": " A running `codex exec` does that to every queued message.",
    "turn_without_answer": "The message is in the thread's history, but its turn {ending} with no answer.{hint}",
    "turn_then": "Its turn then {ending}.",
    "turn_not_ended": "Its turn has not ended; look there for the reply.",
    "received_and": "The thread received the message. {how}",
    "another_joined": " Another message joined that turn, so the reply may answer that one.",
    "thread_received": "The thread received the message.{caveat}",
    # Faults, and what could not be as it was asked for.
    "piece_missing": "A piece of {name} is missing. Upload it again from its start.",
    "disk_full_for": "The bridge could not {aim}: a disk is full, yours or that of {folder}. Your files "
    "are as they were. Free some space, and ask again.",
    "could_not": "The bridge could not {aim}: {cause}. Your files are as they were. Remove the cause, and ask again.",
    "copy_unreadable": "It could not be read: {why}.",
    "and_more": " and {number} more",
    "window_passed": "its time window passed",
    "after_keep": "/undo takes this back. The conversation can go on, and be kept again.",
    "effort_raised": "Claude Code has no effort {name}, so it ran at low.",
    "claude_ran_unconfined": "Claude Code has no sandbox here. Only its permission rules held it, and they do not "
    "bind a command.",
    "claude_cannot_approve": "No command could be approved to leave Claude Code's sandbox, since hidden files "
    "would not have stayed hidden. That needs Linux, and no PermissionRequest hook in its"
    " settings or plugins.",
    "claude_network_idle": "/network on does nothing for Claude Code without its sandbox.",
    "would_trust": "under an administrator's permission profiles, Codex would mark the workspace as trusted",
    "rule_would_lift": "on this system one of your saved allow rules would then lift the task's limits",
    "rules_left_sandbox": "Commands that your saved Codex rules allow left the sandbox without asking, if it ran any.",
    "ran_without_approvals": "It ran without --approvals {mode}, because {why}.",
    "use_the_button": "Nothing was done, since /{verb} must first show you what it acts on. Press its button in the "
    "conversation. If there is no such button, it has nothing to act on.",
    "answer_first": "The agent has a question open, so nothing was sent. Answer it first.",
    "delete_unfinished": "Task {task} has not finished. Cancel it or wait for it, then delete it.",
    "task_damaged": "The record of task {task} was damaged. Its remains are in {folder}.",
    "context_tokens": "{whole} tokens of context",
    "messages": "{whole} messages",
    "idle_days": "{whole} days idle",
    "transcript_megabytes": "a transcript of {tenths} MB",
    "codex_thread": "Codex thread {id}",
    "claude_session": "Claude Code session {id}",
}
