"""The sentences about joining work, committing it and pushing it. `sentences` has the rules for all."""

BRANCH_SENTENCES = {
    # Joining.
    "part_is_empty": 'The context "{name}" has no changes to join.',
    "part_discarded": 'The work of "{name}" was discarded, so it is not included.',
    "part_discarded_yet_here": 'The work of "{name}" was discarded, but other work here was built on it, so it is '
    "included as far as that has it.",
    "part_ignored_differs": "Git ignores {paths}, so no merge was made, and this copy has another version than that "
    'of "{name}". That one stays in its own copy.',
    "part_elsewhere": 'The context "{name}" works in another repository, so it was only waited for.',
    "join_blocked": "The work could not be joined, since these are in the way in the private copy: {paths}. Have the "
    "agent move them, or send /discard, and then send the task again.",
    "joined_and_kept": "This includes joined work that the checkout has already: {paths}.",
    "kept_by_another": "Another conversation has kept that work since, so nothing was restored.",
    "collides": 'The unkept work of "{name}" changes the same lines in {paths}. /after joins the two.',
    "still_conflicts": "The copy still has conflicts to resolve: {paths}. Nothing was changed. Send /resolve, and then "
    "ask again.",
    "nothing_to_resolve": "Nothing conflicts. The private copy is up to date with the checkout.",
    # Committing.
    "commit_entangled": "In {root}, the changes to {paths} build on or collide with edits that are not this "
    "conversation's, so they do not apply to {onto} alone. Nothing was committed. Send /commit --with-edits to commit"
    " those files whole, with those edits. If they are another context's, a task with /after for both joins them, and"
    " can be committed.",
    "commit_blocked": "In {root}, {onto} has a file or a folder in the way of {paths}. Nothing was committed. Have "
    "the agent use other names, and send /commit again.",
    "checked_out_meanwhile": "The branch {branch} has just been checked out in {root}, so nothing was committed.",
    "branch_taken": "The branch {branch} in {root} has commits that are not known to be this conversation's, so "
    "nothing was committed. Join this work on a context of another name with /after, and commit that. Or delete or "
    "rename the branch.",
    "commit_base": "It starts from {base}, at {commit}.",
    "commit_unpushed": "The branch also has {commits} of yours that no remote is known to have, which a push would "
    "publish.",
    "commit_switch_unknown": "/commit cannot take {word} there, so nothing was committed. It takes --no-verify and "
    '--with-edits, before the message. If that is part of the message, send /commit -m "MESSAGE".',
    "commit_with_verb": "Nothing was committed. Send /commit and /{verb} as two messages. If that is part of the "
    'commit\'s message, send /commit -m "MESSAGE".',
    "hook_damaged": "A hook removed git's file {name}, or left a link or too large a file in its place, so nothing "
    "was committed.",
    "hook_refused": "Your {name} hook refused this, so nothing was committed.",
    "hook_stopped": "Your {name} hook could not run, or was stopped at its time limit, so nothing was committed.",
    "hook_next": "Mend that and send /commit again, or skip the hooks with /commit --no-verify.",
    "hook_edited": "A hook changed {paths}. The commit has them as they were checked, without those changes.",
    "not_signed": "Your git signs its commits, and this one could not be signed without a prompt: {why}. Nothing was "
    "committed. Have gpg-agent or ssh-agent hold the key, and send /commit again.",
    "variable_untrusted": "The bridge's variable {name} depends on {file}, which an agent could have written, so "
    "nothing was done. Move that out of the workspace, and start the bridge with the new value.",
    "setting_untrusted": "Git's setting {name} depends on {file}, which an agent could have written, so nothing was "
    "done. Move that out of the workspace, and ask again.",
    "commit_differs": "The commit differs from the folder that was checked, in {paths}. That is not this "
    "conversation's work.",
    # Pushing.
    "pull_differs": "The folder that was checked differs from this branch in files that are not part of this work.",
    "next_push": "Next: /push sends the branch to its remote.",
    "push_is_off": "Pushing is not allowed, so nothing was pushed. The operator can start the bridge with "
    "--allow-push.",
    "push_by_guest": "Only the operator can send /push, since it uses their credentials.",
    "nothing_to_push": "This conversation has no commit on {branch}, so nothing was pushed. Send /commit first.",
    "no_remote": "The repository {root} has no remote named origin, so nothing was pushed. Add one, or set "
    "remote.pushDefault.",
    "remote_untrusted": "The remote {remote} is a folder in which an agent could have written hooks, so nothing was "
    "pushed. Move it out of the workspace.",
    "pushed": "Pushed {branch} of {root} to {remote}, at {commit}.",
    "repository_untrusted": "{root} was not pushed, since an agent could have chosen its remote: a run made that "
    "repository, or it lies inside a task's workspace. Look at its remote, and push the branch yourself.",
    "pushed_along": "That includes {commits} of yours that the remote was not known to have.",
    "pushed_behind": "The conversation may have changes that the branch lacks. Send /commit, and then /push again.",
    "push_rejected": "The branch {branch} on {remote} has commits that yours lacks, and a push never forces. Nothing "
    "was pushed. Join this work on a context of another name with /after, and push that.",
    "push_failed": "Git could not push {branch} to {remote}. It may not ask for a password, so your credentials must "
    "be stored.",
    "push_stopped": "The push of {branch} to {remote} took too long, and was stopped. Send /push again.",
    "remote_link": "The remote gives this link: {link} (no pull request was opened).",
    "pull_opened": "Opened {link} as a draft pull request.",
    "pull_known": "Its pull request is {link} as before.",
    "pull_closed": "Its pull request {link} is closed or merged. A push of a new commit opens another.",
    "pull_outdated": "The pull request {link} may still show an earlier verdict: {why}. /push tries again.",
    "pull_failed": "The pull request could not be opened: {why}. /push tries again.",
    "pull_unchecked": "Not checked: the branch differs from the files that the bridge last saw.",
}
