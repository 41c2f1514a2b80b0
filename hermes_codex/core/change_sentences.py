"""The sentences about changed files, private copies and the verbs on them. `sentences` has the rules for all."""

CHANGE_SENTENCES = {
    # Whose changes a receipt holds.
    "measured_afterwards": "Measured {delay} after the run ended.",
    "shared_files": "Somebody else also changed {paths} during the run. /undo and /commit take only the agent's part.",
    "mixed_files": "Somebody else was the last to change {paths}. Any edit that the agent made there is not listed, "
    "and /undo and /commit leave it alone.",
    "vanished_files": "It cannot be told who deleted {paths}, so /undo and /commit leave that alone. If it was not "
    "you, `git restore` brings back what git has.",
    "doubtful_files": "If you changed {paths} during the run, that cannot be told from the agent's work. /undo takes "
    "back both, and /restore returns them.",
    "lost_in_check": "These were deleted while the check ran, and /undo brings back your versions from before it: "
    "{paths}.",
    "changed_in_check": "These were changed or deleted while the check ran, by it or by you, and /undo does not take "
    "that back: {paths}.",
    "earlier_aside": "Earlier versions of {paths} are in {folder} for a week.",
    "not_aside": "The earlier versions of these could not be set aside, for lack of room or past a limit: {paths}.",
    "lost_barred": "These were deleted while the check ran, and the bridge may not write Codex's own settings: "
    "{paths}. The task's receipt names a folder that has them.",
    "lost_blocked": "These were deleted while the check ran, and something else is now in their place: {paths}. The "
    "task's receipt names a folder that has them.",
    "stand_ins_busy": "It tried to remove folders that the sandbox keeps in place, as `git clean` does.",
    "unsaved": "/undo cannot take back the changes to {paths}, which could not be saved. The rest can be undone.",
    "not_saved": "These changes could not be saved, so /undo cannot take them back. The bridge's log has the cause.",
    "repository_removed": "The run removed the git repository in {paths}. /undo brings it back, with its history.",
    "put_back": "The run changed what git executes, so the bridge put that back: {paths}.",
    "put_back_aside": "The run's versions are in {folder} for a week.",
    "not_put_back": "The earlier version of {paths} could not be written. Check it before you use git there.",
    "shared_folder": "Another run shared this folder, so some changes may be its work.",
    "edits_in_pause": "It paused for {time} at a usage limit, and edits by others in that time are left out.",
    # What a receipt could not check.
    "gap_past_limit": "files past the listing's limit",
    "gap_unreadable": "unreadable files and folders",
    "gap_only_listed": "diffs of repositories that git could not read",
    "gap_rebuildable": "files patched among installed packages or build output",
    "gap_outside": "files patched outside the workspace",
    "gap_uncompared": "contents of files judged by their timestamps",
    # Private copies, and the verbs on a conversation's changes.
    "left_aside": "This ran in place. The conversation's private copy still has changes to /keep or /discard.",
    "left_the_copy": "What was approved could write outside the private copy. Any change there is not shown here.",
    "copy_not_shown": "The conversation's private copy has other changes, which /keep would merge. "
    "They are not shown here.",
    "review_the_copy": "To review its private copy, send the line /isolate on above /review.",
    "no_diff_at": 'No changed file is at "{path}". Send /diff alone to see all the changes.',
    "ran_in_place": "This ran in place, despite --isolate. ",
    "copy_unguarded": " has no sandbox. It was started in the private copy and told to stay there, but nothing stops "
    "a command from changing the checkout, and the receipt would not show that.",
    "diff_of_task": "What task {task} changed in {root}:",
    "no_diff_of_task": "Nothing there was changed by task {task}.",
    "diff_of_copy": "In the private copy of {root}, and not kept yet:",
    "no_diff_of_copy": "The private copy of {root} has nothing left to keep.",
    "kept": "Kept in {root}, as uncommitted edits.",
    "nothing_to_keep": "Nothing to keep: {root} has it all.",
    "discarded": "Discarded the private copy, and changed nothing in {root}.",
    "copy_had": " The copy had, unkept:",
    "task_undone": "Took back task {task} in {root}.",
    "keep_undone": "Took back the last keep in {root}.",
    "unkept_again": "The private copy has those changes, unkept.",
    "copy_restored": "Restored the private copy, and changed nothing in {root}.",
    "copy_has": " The copy has, unkept:",
    "task_restored": "Restored task {task} in {root}.",
    "keep_restored": "Restored the last keep in {root}.",
    "no_changes_to_commit": "There is nothing to commit: this conversation changed nothing.",
    "no_repository": "There is nothing to commit: no repository that git can read holds {paths}.",
    "only_recent": " Only the last {days} days count.",
    "nothing_to_commit": "Nothing new to commit: {branch} has it all.",
    "committed": "Committed to {branch}, as {commits}. Your HEAD and files are as they were, and nothing was pushed.",
    "copy_comes_back": "/restore brings the copy back for up to {days} days.",
    "undo_comes_back": "/restore reverses this for up to {days} days.",
    "large_copy_comes_back": "The copy is large, so /restore brings it back for only a day.",
    "left_unsaved": "The changes to {paths} could not be saved, so they are left as they are.",
    "left_shared": "In {paths}, the agent's edits and somebody else's cannot be taken apart, so the undo left them as "
    "they are. Any earlier versions are in a folder that the task's receipt names.",
    "repository_back": "The git repository in {paths} is there again.",
    "repository_gone": "The git repository in {paths} is gone too.",
    "already_so": "The files were like that already, so none was changed.",
    "came_before": "This message has come before, and this is what was done then. It was not done again.",
    "asked_again": "This repeats a message whose reply did not arrive, and this is what was done then. It was not done "
    "again. If you do want that, send it once more.",
    "entangled": "A change to {root} was reversed, but these had been edited on top of it, and still have it: {paths}.",
    "entangled_besides": "Their earlier versions are beside them: {paths}.",
    "git_operation": "A git {operation} is under way in {root}, and aborting it would drop this change. Nothing was "
    "changed. Finish it, or run `git {operation} --abort`, and ask again.",
    "git_running": "Git is at work in {root}. Nothing was changed. Ask again when it has finished.",
    "ignored_stay": "These stay in the copy, since the checkout has its own: {paths}. Take what you need from {root}, "
    "which stays until /discard.",
    "output_stays": "Build output stays in the copy: {paths}. Take what you need from {root} within {days} days.",
    "copy_unseen": "Nothing in {paths} is included, since that could not be looked through.",
    "own_history": "Commits or stashes made in {root} stay there, until you send /discard.",
    "not_kept": "These stay in the copy, since no run may write them in the checkout: {paths}.",
    "own_path_replaced": "These named the private copy's folder, and now name the checkout's: {paths}.",
    "own_path_stays": "These stay in the copy, since they name its folder in a way that cannot be replaced: {paths}. "
    "Have the agent make them without that path.",
    "dependencies_changed": "The dependencies changed, and the checkout's installed packages did not. "
    "Run {commands} before you use it.",
    "packages_installed": "The copy has packages that the checkout lacks. "
    "Run `{command}` in the checkout's environment.",
    "lacking_in_copy": "A failed command seems to need {paths}, which git ignores, so the copy lacks it. Add it as a "
    "line to .worktreeinclude at the top of the checkout, and send the task again.",
    "ignored_not_committed": "Left out, since git ignores them: {paths}.",
    "only_ignored_to_commit": "There is nothing to commit: git ignores all that this conversation changed.",
    "read_only_choose": "This ran read-only, since --isolate edits no checkout and the folder is not one repository. "
    "To change files, start the message with a line such as /workspace {example}. The repositories are: {choices}.",
    "read_only_no_copy": "This ran read-only, since --isolate edits no checkout.",
    "choose_a_repository": "To allow it, name one repository with /workspace, or edit in place with /isolate off.",
    "keep_conflict": "These were changed both in the copy and in {root}: {paths}. Nothing was changed there. "
    "Send /resolve, which has the agent resolve the conflicts in the copy and runs the check. Then send /keep again.",
    "keep_blocked": "These are in the way in {root}, being ignored by git or changed just now: {paths}. Nothing was "
    "changed. Move them, or have the agent use other names, and send /keep again.",
    "undo_conflict": "These have changed since, or are in the way, in {root}: {paths}. Nothing was changed. Take "
    "those edits back or move the files, and ask again.",
    "no_copy": "This conversation has no private copy, so there is nothing to {verb}. A task sent with /isolate on "
    "works in one. Any other edits the checkout itself, and /undo takes that back.",
    "no_copy_to_show": "This conversation has no private copy, so there are no changes to show.",
    "no_task_to_show": "This conversation has no task from the last {days} days that changed files in place, so "
    "there are no changes to show.",
    "nothing_to_review": "This conversation's copy has no changes that are not kept, so there is nothing to review.",
    "nothing_to_undo": "This conversation has no keep, and no task that changed files in place, from the last {days} "
    "days. So there is nothing to undo. To drop a private copy's changes, send /discard.",
    "nothing_to_restore": "This conversation has no undo or discard from the last {days} days, so nothing is restored.",
    "no_identity": "Git does not know who you are in {root}. Nothing was committed. Set user.name and user.email "
    "with `git config --global`, and send /commit again.",
    "context_busy": "Task {task} on this context has not finished, so nothing was changed. "
    "Wait for it{cancel}, and ask again.",
    "folder_busy": "Task {task} is working in that folder, so nothing was changed. Wait for it{cancel}, and ask again.",
    "folder_taken": "Another task is working in that folder, so nothing was changed. Wait for it, and ask again.",
    "copy_has_nothing": "It ran in a private copy, which has nothing to keep.",
    "next_for_copy": "Next: /diff, /review, /keep{more} or /discard.",
    "copy_has_unkept": "It ran in a private copy, with {files} not yet in the checkout.",
    "next_in_place": "Next: /diff, /review{more} or /undo.",
    "copy_unread": "It ran in a private copy. {why}",
    "gap_whole": "the whole workspace ({why})",
    "loose_not_committed": "Left out, since no repository that git can read holds them: {paths}.",
    "changes_unmeasured": "its changes could not be measured",
    "unchecked_left_out": "Not checked, and so left out: {what}.",
    "forgotten_left_out": "Left out: earlier changes, which are no longer stored.",
    "hidden_not_shown": "Hidden files outside a repository are not shown: {paths}.",
    "patch_cut": "The patch is cut to {limit} bytes, so do not apply it. /diff PATH shows more of one part.",
    "not_all": "This is not all that the task did: {why}.",
}
