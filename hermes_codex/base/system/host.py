"""Picks this operating system's version of each operation on files and locks."""

import sys

if sys.platform == "win32":
    from hermes_codex.base.system import windows as _native
else:
    from hermes_codex.base.system import posix as _native

# For `mkdir` inside a private folder. On Windows, 0o700 would replace the inherited ACL with one for the owner alone.
PRIVATE_MODE = 0o777 if sys.platform == "win32" else 0o700

try_lock = _native.try_lock
unlock = _native.unlock
sync_file = _native.sync_file
sync_directory = _native.sync_directory
replace = _native.replace
read_bytes = _native.read_bytes
make_private_directory = _native.make_private_directory
allow_many_files = _native.allow_many_files
