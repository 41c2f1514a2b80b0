"""Every bound on the time and bytes that copies, and what undo stores, may take."""

from hermes_codex.worktree.limits import DAY, GB, HOUR, MB

VERB_SECONDS = 600.0  # git is ended when a verb has taken this long
GIT_PATIENCE = 3.0  # for one of the person's git commands to end
COPIED_FILES = 200_000
COPIED_BYTES = 5 * GB
MERGED_BYTES = 32 * MB  # a larger file is treated as binary
PATCH_BYTES = 20_000  # unless the caller asks for another size
IDLE_SECONDS = HOUR  # a copy with nothing unkept is removed after this long without a task
SAVED_DAYS = 7  # what undo and restore need, and a copy whose only news is build output
SAVED_SECONDS = SAVED_DAYS * DAY
LARGE_COPY_BYTES, LARGE_COPY_DAYS = 2 * GB, 1  # a discarded copy past this size is promised for less time
SAVED_BYTES = 10 * GB  # of what undo needs, in all conversations together
SPARED_SECONDS = HOUR  # nothing this young is dropped for its size
SCRATCH_EXTRA_BYTES = 100 * MB  # of a scratch copy's ignored files, and of each folder of build output in it
LANDED_SECONDS = 90 * DAY  # for which it is remembered that work which several copies hold was kept
LOCK_PATIENCE = 2.0  # for another conversation's verb to end, before its copy is passed over in a search for collisions
SIGNING_SECONDS, PUSH_SECONDS, GH_SECONDS = 30.0, 240.0, 30.0  # after which the person's own programs are ended
