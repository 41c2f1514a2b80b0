"""Behaves as `hermes chat -Q` and `hermes sessions export` do.

The query is one `verb argument`, and anything else is echoed. Only `edit` leaves a record to export.
FAKE_HERMES_WAYS lists its ways in besides the command line: "file", as from 0.22, and "plugin".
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
ways, arguments = os.environ.get("FAKE_HERMES_WAYS", "file"), sys.argv
if "codex_bridge" in arguments and "plugin" in ways:
    arguments = json.load(sys.stdin.buffer)["arguments"]
    print("hermes-codex-bridge: the plugin hands the message to Hermes.", file=sys.stderr)
elif "codex_bridge" in arguments or ("--query-file=-" in arguments and "file" not in ways):
    lack = "invalid choice: 'codex_bridge'" if "codex_bridge" in arguments else "unrecognized arguments: --query-file=-"
    print(f"hermes: error: {lack}", file=sys.stderr)
    sys.exit(2)
elif "--query-file=-" in arguments:
    arguments = [*arguments, f"--query={sys.stdin.buffer.read().decode()}"]
options = dict(argument.split("=", 1) for argument in arguments if argument.startswith("--") and "=" in argument)
session = options.get("--resume", "session-1")
verb, _, argument = options["--query"].partition(" ")
print("Warning: Unknown toolsets: nosuch")
if session == "gone":
    sys.exit("Session not found: gone\nUse a session ID from a previous CLI run (hermes sessions list).")
if verb == "hang":
    child = "import fcntl, sys, time; fcntl.flock(file := open(sys.argv[1], 'w'), fcntl.LOCK_EX); time.sleep(60)"
    subprocess.Popen([sys.executable, "-c", child, argument], start_new_session=True)
    time.sleep(60)
if verb == "await":
    open(f"{argument} is awaited", "w").close()
deadline = time.monotonic() + 60
while verb == "await" and not os.path.exists(argument) and time.monotonic() < deadline:
    time.sleep(0.01)
answers = {
    "show": json.dumps({"argv": sys.argv[1:], "started_as": sys.orig_argv, "env": dict(os.environ)}),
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
