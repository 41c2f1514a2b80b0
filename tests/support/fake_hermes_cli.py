"""Behaves as `hermes chat -Q` does. The query is one `verb argument`, and anything else is echoed."""

import json
import os
import subprocess
import sys
import time

options = dict(argument.split("=", 1) for argument in sys.argv if argument.startswith("--") and "=" in argument)
session = options.get("--resume", "session-1")
verb, _, argument = options["--query"].partition(" ")
print("Warning: Unknown toolsets: nosuch")
if session == "gone":
    sys.exit("Session not found: gone\nUse a session ID from a previous CLI run (hermes sessions list).")
if verb == "hang":
    child = "import fcntl, sys, time; fcntl.flock(file := open(sys.argv[1], 'w'), fcntl.LOCK_EX); time.sleep(60)"
    subprocess.Popen([sys.executable, "-c", child, argument], start_new_session=True)
    time.sleep(60)
answers = {
    "show": json.dumps({"argv": sys.argv[1:], "env": dict(os.environ)}),
    "deny": "\n  ⏱ Timeout — denying command\ndone",
    "fail": "HTTP 400: scripted failure",
    "nothing": "",
}
print(answers.get(verb, options["--query"]))
print(f"\nsession_id: {session}", file=sys.stderr)
sys.exit(verb == "fail")
