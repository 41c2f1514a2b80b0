"""A stand-in for `claude -p` that prints what the real one was seen to print.

The prompt's line `@@replay NAME` chooses the capture; the default is "resume", a plain answer. `@@tokens N` changes
the context size that it reports. Sessions are files in HOME/.claude, and each start is logged there in starts.jsonl.
FAKE_CLAUDE_SURVEY names the capture with which it reports on its sandbox. The default is "survey", which has one.
"""

import json
import os
import re
import sys
from pathlib import Path

CAPTURES = Path(__file__).parents[1] / "fixtures" / "captures" / "claude-code"


def captured(name):
    return [json.loads(line) for line in (CAPTURES / f"{name}.jsonl").read_bytes().splitlines()]


def converse():
    """Replay a two-way capture. What the bridge sent in place of each captured input ends up in the result."""
    name = re.search(r"@@replay (\w+)", json.loads(sys.stdin.buffer.readline())["message"]["content"])[1]
    print(json.dumps(captured("resume")[0]), flush=True)
    uuids, heard = {}, []
    for line in captured(f"two_way_{name}")[1:]:
        if "send" in line:
            heard.append(json.loads(sys.stdin.buffer.readline()))
            uuids[line["send"].get("uuid")] = heard[-1].get("uuid")
            continue
        said = line["recv"] | {"uuid": uuids.get(line["recv"].get("uuid", ""))}
        print(json.dumps(said | ({"result": json.dumps(heard)} if said["type"] == "result" else {})), flush=True)
    sys.stdin.buffer.read()


def main():
    arguments, home = sys.argv[1:], Path.home() / ".claude"
    if arguments == ["--version"]:
        return print("2.1.358 (Claude Code)")
    if "--no-session-persistence" in arguments:
        sys.stdin.buffer.read()
        return print("\n".join(map(json.dumps, captured(os.environ.get("FAKE_CLAUDE_SURVEY", "survey")))))
    if "--input-format" in arguments:
        return converse()
    prompt = sys.stdin.buffer.read().decode()
    steps = dict(re.findall(r"^@@(\w+) (.*)$", prompt, re.MULTILINE))
    resumed = arguments[arguments.index("--resume") + 1] if "--resume" in arguments else ""
    session = resumed or arguments[arguments.index("--session-id") + 1]
    home.mkdir(exist_ok=True)
    with (home / "starts.jsonl").open("a") as log:
        log.write(json.dumps({"arguments": arguments, "prompt": prompt, "resumed": resumed}) + "\n")
    name = "fail" if prompt == "/compact" and os.environ.get("FAKE_CLAUDE_CANNOT_COMPACT") else steps.get("replay")
    if resumed and not (home / session).exists():
        name = "missing"
    else:
        (home / session).touch()
    for line in (lines := captured(name or "resume")):
        if "tokens" in steps and line["type"] == "assistant":
            line["message"]["usage"]["input_tokens"] = int(steps["tokens"])
        print(json.dumps(line | {"session_id": session}), flush=True)
    return sys.exit(int(lines[-1]["is_error"]))
