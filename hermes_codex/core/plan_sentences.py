"""The sentences about checks, set-up commands and tasks that wait for others. `sentences` has the rules for all."""

PLAN_SENTENCES = {
    # Verdicts.
    "check_passed": "Check passed: `{command}`.",
    "check_failed": "Check FAILED: `{command}`, exit code {status}.",
    "check_could_not_run": "Check could not run: `{command}`.",
    "check_passed_with_edited_tests": "Check passed only with edited tests: `{command}`. Look at {paths}.",
    "check_repairs": "That is after {repairs}.",
    "check_earlier": "These exact files had that verdict, so it was not run again.",
    "check_stale": "Check is STALE, since the files differ now: `{command}` ({verdict}). /check runs it again.",
    "check_passed_unconfirmed": "Check passed with edited tests: `{command}`. Look at {paths}. With those as they "
    "were, it could not run.",
    "not_checked": "Not checked: the bridge ran no tests. A line /check COMMAND has it run them.",
    "not_checked_briefly": "Not checked.",
    "check_is_off": "The check is off.",
    "no_check": "This conversation has no check, so nothing was run. Send /check COMMAND, with the project's tests.",
    "bad_command": "A /{option} command may have {most} characters, and no NUL. Put a longer one in a script.",
    # Why a command could not run.
    "program_missing": "A program that it needs is missing, or the shell cannot read it. Correct the command, or "
    "have that program installed.",
    "check_rewrote": "It rewrote {paths} as it ran, so its pass says nothing of those files as they are. Give a "
    "command that only looks.",
    "command_timeout": "It was stopped at its time limit of {limit} (--codex-timeout).",
    "command_output_limit": "It was stopped because it printed without end.",
    "command_canceled": "It was canceled.",
    "command_lost": "It was killed, or the machine went down. /check runs it again.",
    "command_blocked": "The sandbox blocked it.",
    "command_no_sandbox": "The sandbox did not start.",
    # Repairs and set-up.
    "repair_failed": "The agent's turn to repair the check did not end: ",
    "turn_timed_out": "it reached the time limit (--codex-timeout). Send a message on the same context to go on.",
    "turn_ended_early": "its process ended before it answered. Send a message on the same context to go on.",
    "repair_declined": "After the failed check, {agent} changed nothing, and said:",
    "checking": "The bridge is running `{command}`, after {time}.",
    "command_is_prose": 'The line "/{option} {command}" does not read as a shell command, so nothing was run. Give the '
    "command itself, as in /check pytest. If that line is a task for the agent, leave out its slash.",
    "setup_failed": "The set-up command failed, so no agent was started: `{command}`.",
    "setup_exited": "Its exit code was {status}.",
    "setup_next": "Send the task again with another /setup COMMAND, or with /setup off.",
    # Tasks that wait for others.
    "after_unknown": 'You have no context "{name}", so nothing was run. Send that task first.',
    "after_choices": "These would work: {names}.",
    "after_circle": 'The context "{name}" is this one or waits for it, so neither could ever start. Nothing was run.',
    "after_too_many": "A task can come after {most} contexts at most. Nothing was run. Join some of them first.",
    "waited_for": "The tasks on {names} have ended well. This has no private copy, so nothing was joined.",
    "waits_for": "It waits for {names}.",
    "waits_behind": "It waits behind task {task} of its context.",
    "held_failed": 'Held, since task {task} on "{name}" failed.',
    "held_check": 'Held, since task {task} on "{name}" did not pass its check.',
    "held_conflicts": 'Held, since task {task} on "{name}" left conflicts unresolved.',
    "held_canceled": 'Held, since task {task} on "{name}" was canceled.',
    "held_next": "It goes on by itself once a later task there mends that. On its own context, /retry runs it "
    "anyway, and /cancel drops it.",
    "holds_others": "This holds {tasks}, on {names}. They go on once a later task on this context mends it, or at "
    "/retry.",
    "joined": "Joined the work of {names}.",
    "edited_tests_carried": 'The check of "{name}" passed only with edited tests. Look at {paths}.',
    "trouble_carried": 'This builds on "{name}", whose task {task} did not end well.',
    "copy_is_gone": "It ran in a private copy, which has since been kept or discarded.",
    "conflicts_left": "Conflicts are left in {paths}. Send /resolve.",
}
