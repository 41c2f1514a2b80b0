"""Behaves as `hermes chat -Q` and `hermes sessions export` do.

The query is one `verb argument`, and anything else is echoed. Only `edit` leaves a record to export.
"""

import json
import os
import subprocess
import sys
import time

record = os.path.join(os.environ["HOME"], "session.json")
if "export" in sys.argv:
    with open(record) as file:
        print(file.read())
    sys.exit()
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
deadline = time.monotonic() + 60
while verb == "await" and not os.path.exists(argument) and time.monotonic() < deadline:
    time.sleep(0.01)
answers = {
    "show": json.dumps({"argv": sys.argv[1:], "env": dict(os.environ)}),
    "deny": "\n  ⏱ Timeout — denying command\ndone",
    "fail": "HTTP 400: scripted failure",
    "nothing": "",
    "edit": "  ┊ review diff\na/a.txt → b/a.txt\n@@ -0,0 +1 @@\n+one\n- saved",
}
print(answers.get(verb, options["--query"]))
if verb == "edit":
    with open(record, "w") as file:
        json.dump({"messages": [{"role": "assistant", "content": "- saved", "finish_reason": "stop"}]}, file)
print(f"\nsession_id: {session}", file=sys.stderr)
sys.exit(verb == "fail")
