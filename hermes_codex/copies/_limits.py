"""Every bound on the time and bytes that copies, and what undo stores, may take."""

from hermes_codex.changes.limits import MB

HOUR = 3600.0
DAY = 24 * HOUR

VERB_SECONDS = 600.0  # git is ended when a verb has taken this long
COPIED_FILES = 200_000
COPIED_BYTES = 5 * 1024 * MB
PATCH_BYTES = 20_000  # unless the caller asks for another size
IDLE_SECONDS = HOUR  # a copy with nothing unkept is removed after this long without a task
SAVED_SECONDS = 7 * DAY  # what undo and restore need, and a copy whose only news is ignored files
SAVED_BYTES = 1024 * MB  # of what undo and restore need, in all conversations together
SPARED_SECONDS = HOUR  # nothing this young is dropped for its size
CHUNK_BYTES = MB
