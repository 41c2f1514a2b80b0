"""A stand-in for `codex exec --json` in code mode. It prints and records what the real one was seen to.

The prompt is a script, one `@@verb argument` a line. With no final step, the answer is "ok".

    @@say TEXT            the answer                    @@big 5000000        an answer of that length
    @@recall              the thread's earlier answers  @@think TEXT         a reasoning summary
    @@sleep 2             wait                          @@hold NAME          wait for the file CODEX_HOME/gates/NAME
    @@run COMMAND         a real shell command          @@write PATH TEXT    append a line to a file, as a patch
    @@show CMD => OUTPUT  a command that only pretends  @@hermes NAME        a call to Hermes, held like @@hold
    @@fail 400            the captured model error      @@replay NAME        the items and the end of a capture
    @@error TEXT          a warning that is not final   @@exit 3             die without a final event
    @@linger NAME         once answered, hold the thread until that gate opens
    @@grandchild PATH     start a process, in a session of its own, that keeps appending to PATH
    @@deaf                ignore SIGINT                 @@tokens 450000      the context size to record
    @@blocked CMD => OUTPUT  a command that the sandbox stops at once, so that only Codex's log shows it
    @@tell TEXT           an urgent message to the person   @@wonder TEXT    a question that does not wait
    @@subagent NAME       the captured "subagent" or "subagent-cut-off", which runs one command
    @@failed CODE TEXT    a failed turn, with that code in the transcript
    @@limit 8 [STEP]      a usage limit that ends in 8 s   @@then STEP          what to do when told to continue

`fake_two_way` serves the same as an app-server. Each start is logged in CODEX_HOME/starts/,
so that a test can tell how often a prompt was run. A repair turn follows the script that the check printed,
or else the one in CODEX_HOME/repair-N.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time

from hermes_codex.base.locks import FileLock

HOME = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
CAPTURES = os.path.join(os.path.dirname(__file__), "..", "fixtures", "captures", "codex")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
NOISE = "WARNING: This thread is configured to ask a human for approval.\n- To review requests yourself, use the TUI.\n"
APPENDER = "import sys, time\nfor _ in range(6000):\n    open(sys.argv[1], 'a').write('x')\n    time.sleep(0.01)"


def emit(kind, **fields):
    sys.stdout.buffer.write(json.dumps({"type": kind, **fields}, ensure_ascii=False).encode() + b"\n")
    sys.stdout.buffer.flush()


def append(path, text):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "a", encoding="utf-8", newline="") as file:
        file.write(text + "\n")


def transcript(thread, folder="sessions/2026/12/25"):
    return os.path.join(HOME, folder, f"rollout-2026-12-25T10-00-00-{thread}.jsonl")


def now():
    seconds, fraction = divmod(time.time(), 1)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{int(fraction * 1000):03}Z"


def code_mode_capture(name):
    with open(os.path.join(CAPTURES, "code-mode", name), encoding="utf-8") as capture:
        return capture.read()


def captured_records(name):
    return [json.loads(line) for line in code_mode_capture(f"{name}.jsonl").splitlines()]


def captured_items(name):
    return [record["payload"]["item"] for record in captured_records(name) if "item" in record["payload"]]


def refuse_resume(why):
    sys.exit(f"Error: thread/resume: thread/resume failed: {why} (code -32600)")


class Turn:
    emit = staticmethod(emit)

    def __init__(self, thread):
        self.thread, self.items, self.context, self.answer, self.gate = thread, 0, 10_000, "ok", None
        self.past, self.has_remarked = [], False
        if os.path.exists(transcript(thread)):
            with open(transcript(thread), encoding="utf-8") as file:
                self.past = [json.loads(line)["payload"] for line in file]

    def item(self, phase, kind, /, **fields):
        self.emit(f"item.{phase}", item={"id": f"item_{self.items}", "type": kind, **fields})
        self.items += phase == "completed"

    def do_say(self, text):
        self.answer = text.replace("\\n", "\n")

    def do_big(self, size):
        self.answer = "x" * int(size)

    def do_recall(self, _):
        self.answer = "recall: " + " | ".join(line["said"] for line in self.past if "said" in line)

    def do_think(self, text):
        self.item("completed", "reasoning", text=text)

    def do_sleep(self, seconds):
        time.sleep(float(seconds))

    def do_hold(self, name):
        deadline = time.monotonic() + 120  # so that a failed test leaves nothing behind for long
        while self.is_held(name) and time.monotonic() < deadline:
            time.sleep(0.01)

    def is_held(self, name):
        return not os.path.exists(os.path.join(HOME, "gates", name))

    def command(self, command, run):
        fields = {"command": command, "aggregated_output": "", "exit_code": None, "status": "in_progress"}
        started = time.time()
        self.item("started", "command_execution", **fields)
        output, code = run()
        self.log_call("exec_command", f"exec-{self.items + 1}", started)
        ending = {"aggregated_output": output, "exit_code": code, "status": "failed" if code else "completed"}
        self.item("completed", "command_execution", **fields | ending)
        captured = captured_items("refused-slow.transcript")[0]
        self.record_item(captured | ending | {"id": f"exec-{self.items}", "command": ["/bin/bash", "-lc", command]})

    def log_call(self, tool, call, started):
        """Log a call's end and length, as in the first entry of the capture."""
        entry = code_mode_capture("refused.stderr.txt").partition(" arguments=")[0]
        entry = re.sub(r"tool_name=\S+", f"tool_name={tool}", re.sub(r"call_id=\S+", f"call_id={call}", entry))
        ended = time.time()
        entry = re.sub(r"duration_ms=\d+", f"duration_ms={int((ended - started) * 1000)}", entry)
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(ended)) + f".{int(ended % 1 * 10**6):06}Z"
        closing = f"mcp_server= mcp_server_origin= event.timestamp={stamp} conversation.id={self.thread} app.version=0"
        if "codex_otel.log_only" in os.environ.get("RUST_LOG", ""):
            sys.stderr.buffer.write(f"{stamp} {entry.partition(' ')[2]} arguments={{}} output= {closing}\n".encode())
            sys.stderr.buffer.flush()

    def do_run(self, command):
        import subprocess

        self.command(command, lambda: subprocess.getstatusoutput(command)[::-1])

    def do_show(self, line):
        """COMMAND => OUTPUT [=> EXIT CODE [=> SECONDS]]"""
        command, output, code, seconds = [*line.split(" => "), "0", "0", "0"][:4]
        self.command(command, lambda: (self.do_sleep(seconds) or output.replace("\\n", "\n"), int(code)))

    def do_write(self, line):
        path, _, text = line.partition(" ")
        changes = [{"path": os.path.abspath(path), "kind": "update" if os.path.exists(path) else "add"}]
        started = time.time()
        append(path, text.replace("\\n", "\n"))
        self.log_call("apply_patch", f"patch-{self.items}", started)
        self.item("completed", "file_change", changes=changes, status="completed")

    def do_hermes(self, name):
        call = {"server": "hermes", "tool": "call_hermes", "arguments": {"message": "hi"}, "error": None}
        self.item("started", "mcp_tool_call", **call, result=None, status="in_progress")
        self.do_hold(name)
        result = {"content": [{"type": "text", "text": "hello"}], "structured_content": None}
        self.item("completed", "mcp_tool_call", **call, result=result, status="completed")

    def do_fail(self, status):
        self.do_replay(f"http_{status}")

    def do_replay(self, name):
        with open(os.path.join(CAPTURES, f"exec_{name}.jsonl"), "rb") as capture:
            lines = capture.read().split(b"\n")[3:]
        for line in map(json.loads, filter(None, lines)):
            self.emit(line.pop("type"), **line)
        sys.exit(0 if b"turn.completed" in lines[-2] else 1)

    def record(self, kind, **payload):
        append(transcript(self.thread), json.dumps({"timestamp": now(), "type": kind, "payload": payload}))

    def record_item(self, item):
        self.record("event_msg", type="item_completed", item=item)

    def do_blocked(self, line):
        command, output = line.split(" => ")
        for record in captured_records("refused-unprinted.transcript"):
            self.record(record["type"], **record["payload"])
        entry = re.match(r".*? conversation.id=\S+ .*?\n", code_mode_capture("refused.stderr.txt"), re.DOTALL)[0]
        entry = entry.replace('"touch made.txt"', json.dumps(command)).replace("call_id=", f"call_id={self.items}")
        entry = entry.replace("touch: cannot touch 'made.txt': Read-only file system", output.replace("\\n", "\n"))
        self.items += 1
        if "codex_otel.log_only" in os.environ.get("RUST_LOG", ""):
            sys.stderr.buffer.write(re.sub(r"(?<=conversation.id=)\S+", self.thread, entry).encode())
            sys.stderr.buffer.flush()

    def do_tell(self, text):
        self.remark(captured_items("async-question.transcript")[1], text)

    def do_wonder(self, text):
        self.remark(captured_items("async-question.transcript")[0], text)

    def remark(self, captured, text):
        text, self.has_remarked = text.replace("\\n", "\n"), True
        self.record_item(captured | {"id": f"item_{self.items}", "content": [{"type": "Text", "text": text}]})
        self.show_remark(text, captured.get("questions"))

    def show_remark(self, text, questions):
        self.item("completed", "agent_message", text=text, phase="final_answer")

    def do_subagent(self, name):
        child = new_thread_id()
        self.item("completed", "collab_tool_call", tool="spawn_agent", receiver_thread_ids=[child], status="completed")
        self.record_item(captured_items("subagent.parent-transcript")[0] | {"agent_thread_id": child})
        for record in captured_records(f"{name}.child-transcript"):
            append(transcript(child), json.dumps(record | {"timestamp": now()}))

    def do_limit(self, line):
        seconds, _, more = line.partition(" ")
        window = {"used_percent": 100.0, "window_minutes": 300, "resets_at": int(time.time() + float(seconds))}
        self.record("event_msg", type="token_count", info=None, rate_limits={"primary": window})
        self.do_then(more)
        self.do_failed("usage_limit_exceeded You’ve hit your usage limit. Try again later.")

    def do_then(self, script):
        self.record("event_msg", then=script)

    def do_failed(self, line):
        code, _, message = line.partition(" ")
        self.record("event_msg", type="task_complete", error={"message": message, "codex_error_info": code})
        self.emit("error", message=message)
        self.emit("turn.failed", error={"message": message})
        sys.exit(1)

    def do_error(self, text):
        self.emit("error", message=text)

    def do_exit(self, code):
        sys.exit(int(code))

    def do_linger(self, name):
        self.gate = name

    def do_grandchild(self, path):
        import subprocess

        self.item("started", "command_execution", command="serve", status="in_progress")
        self.items += 1
        subprocess.Popen([sys.executable, "-S", "-c", APPENDER, path], start_new_session=True)

    def do_deaf(self, _):
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    def do_tokens(self, size):
        self.context = int(size)

    def play(self, steps):
        for verb, argument in steps:
            getattr(self, f"do_{verb}")(argument)
        self.finish()

    def finish(self):
        turns = 1 + sum("said" in line for line in self.past)
        total = {"input_tokens": 10_000 * turns, "cached_input_tokens": 0, "output_tokens": 5 * turns}
        info = {"total_token_usage": total, "last_token_usage": {"total_tokens": self.context}}
        if self.has_remarked:
            self.record_item({"type": "AgentMessage", "content": [{"type": "Text", "text": self.answer}]})
        self.record("token_usage_record", turn_token_usage=total | {"input_tokens": 10_000, "output_tokens": 5})
        for payload in ({"said": self.answer[:1000]}, {"type": "token_count", "info": info}, {"type": "task_complete"}):
            self.record("event_msg", **payload)
        self.item("completed", "agent_message", text=self.answer)
        self.emit("turn.completed", usage=total)
        if self.gate:
            self.do_hold(self.gate)


def new_thread_id():
    return re.sub(r"(.{8})(.{4}).(.{3})(.{4})", r"\1-\2-4\3-\4-", os.urandom(16).hex(), count=1)


def open_thread(arguments):
    wanted = arguments[arguments.index("resume") + 1] if "resume" in arguments else ""
    thread = wanted if UUID.fullmatch(wanted) else new_thread_id()
    if thread == wanted and os.path.exists(transcript(thread, "archived_sessions")):
        refuse_resume(f"session {thread} is archived. Run `codex unarchive {thread}` to unarchive it first.")
    if thread == wanted and not os.path.exists(transcript(thread)):
        refuse_resume(f"no rollout found for thread id {thread}")
    os.makedirs(os.path.join(HOME, "thread-writer-locks"), exist_ok=True)
    if not FileLock(os.path.join(HOME, "thread-writer-locks", f"{thread}.lock")).acquire(0):
        append(os.path.join(HOME, "refusals.txt"), thread)
        refuse_resume(f"thread {thread} already has an active writer")
    return thread


def sandbox_policy(arguments):
    """As the transcript would show it, whether it was set by `-s` or by a permission profile."""
    line = " ".join(arguments).replace("'", '"')
    mode = re.search(r"-s (\S+)|$", line)[1] or ("read-only" if '":read-only"' in line else "workspace-write")
    mode = "external-sandbox" if '":root"="write"' in line else mode
    return {"type": mode, "network_access": '"enabled"=true' in line or "network_access=true" in line}


FEATURES = {"data": [{"name": "network_proxy", "stage": "beta", "enabled": True}]}


def serve_settings():
    """`codex app-server`, in a home with no settings that bear on the sandbox."""
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request:
            managed = {"requirements": {"allowedPermissionProfiles": {":workspace": True}}}
            result = (managed if os.environ.get("FAKE_CODEX_MANAGED") else {}) | FEATURES
            print(json.dumps({"id": request["id"], "result": result}), flush=True)


def miss_a_mount(opening=""):
    """Fail as when a hidden file goes while the sandbox starts, once for each byte of the file `missed-mounts`."""
    if os.path.exists(left := os.path.join(HOME, "missed-mounts")) and os.path.getsize(left):
        os.truncate(left, os.path.getsize(left) - 1)
        sys.exit(f"{opening}bwrap: Can't create file {HOME}/goals_1.sqlite-wal: Read-only file system")


def run_alone(arguments):
    """`codex sandbox -C FOLDER -- COMMAND`, for a check or a set-up. It confines nothing."""
    if os.environ.get("FAKE_CODEX_SANDBOX") == "broken":
        sys.exit("bwrap: No permissions to create new namespace")
    miss_a_mount()
    sys.exit(subprocess.call(arguments[arguments.index("--") + 1 :], cwd=arguments[arguments.index("-C") + 1]))


def try_sandbox(arguments):
    """`codex sandbox`, for doctor's one command. FAKE_CODEX_SANDBOX is the sandbox that is really in force."""
    miss_a_mount()
    print("started")
    if os.environ.get("FAKE_CODEX_SANDBOX") == "read-only" or ":read-only" in " ".join(arguments):
        sys.exit("Access is denied.")
    os.mkdir(os.path.join(arguments[arguments.index("-C") + 1], "written"))


def delete(thread):
    try:
        os.unlink(transcript(thread))
    except FileNotFoundError:
        sys.exit("Error: failed to delete session")


def main():
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        return print("codex-cli 0.177.3")
    if arguments[:2] == ["delete", "--force"]:
        return delete(arguments[2])
    if (unknown := os.environ.get("FAKE_CODEX_LACKS")) in arguments:
        print(f"error: unexpected argument '{unknown}' found\n\nUsage: codex exec [OPTIONS]", file=sys.stderr)
        sys.exit(2)
    if arguments[0] == "sandbox" and any("hermes-codex-bridge:started" in word for word in arguments):
        return run_alone(arguments)
    if arguments[0] == "sandbox":
        return try_sandbox(arguments)
    if arguments[0] == "app-server" and "features.goals=false" not in arguments:
        return serve_settings()
    signal.signal(signal.SIGINT, lambda *_: os._exit(1))
    if arguments[0] == "app-server":
        from tests.support.fake_two_way import serve

        return serve(arguments)
    prompt = sys.stdin.buffer.read().decode()
    sys.stderr.write(NOISE)
    miss_a_mount(
        "Error: thread/start: thread/start failed: error creating thread: failed to load AGENTS.md instructions for "
        "environment `local`: fs sandbox helper failed with status exit status: 1: "
    )
    return begin(Turn(open_thread(arguments)), arguments, prompt)


def read_script(name):
    with open(os.path.join(HOME, name), encoding="utf-8") as file:
        return file.read()


def steps_in(script):
    return re.findall(r"^@@(\w+) ?(.*)$", script, re.MULTILINE)


def begin(turn, arguments, prompt):
    policy = sandbox_policy(arguments)
    start = {
        "arguments": arguments,
        "sandbox": policy["type"],
        "network": policy["network_access"] and "network_proxy" not in arguments,
        "prompt": prompt,
        "cwd": os.getcwd(),
        "env": dict(os.environ),
    }
    record = os.path.join(HOME, "starts", f"{time.time_ns()}-{os.getpid()}")
    append(record, json.dumps(start | {"pid": os.getpid(), "thread": turn.thread}))
    os.rename(record, record + ".json")
    turn.record("event_msg", type="task_started")
    turn.record("turn_context", cwd=os.getcwd(), sandbox_policy=policy)
    turn.record("event_msg", heard=prompt)
    turn.emit("thread.started", thread_id=turn.thread)
    if warning := os.environ.get("FAKE_CODEX_WARNS"):
        turn.item("completed", "error", message=warning)
    turn.emit("turn.started")
    script = prompt
    if prompt.startswith("Your last turn was cut short"):
        script = next((line["then"] for line in reversed(turn.past) if "then" in line), "")
    if repair := re.match(r"(?s)The bridge has run the check.*This is attempt (\d)", prompt):
        script = "\n".join(re.findall(r"(?m)^\| (@@.*)", prompt)) or read_script(f"repair-{int(repair[1]) - 1}")
    turn.play(steps_in(prompt) or steps_in(script))
