"""Runs one shell command in Claude Code's sandbox, through the Bash tool of `claude mcp serve`. No model takes part.

That tool cuts its output and has its own ideas of an exit code. So the command writes to two named pipes, which are
passed on as they fill, and the tool's own output is only the exit code.

    python -I -S lone_runner.py PLAN
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import select
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

_NOT_RUN, _PATIENCE = 126, 2.0
_SCRIPT = """\
[ -n "$SANDBOX_RUNTIME" ] || {{ echo "Claude Code started no sandbox, so the command was not run."; exit; }}
{command} </dev/null >{folder}/1 2>{folder}/2
echo "exit-code:$?"
"""
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bridge", "version": "1"}}


def main() -> int:
    plan = json.loads(Path(sys.argv[1]).read_bytes())
    with tempfile.TemporaryDirectory(dir=plan["pipes"]) as folder:
        script = Path(folder, "command.sh")
        script.write_bytes(os.fsencode(_SCRIPT.format(command=shlex.join(plan["shell"]), folder=shlex.quote(folder))))
        pipes = {_named_pipe(Path(folder, str(own))): own for own in (1, 2)}
        said = _call(plan["server"], {"command": f"/bin/sh {shlex.quote(str(script))}", "timeout": plan["most"]}, pipes)
    if code := re.search(r"exit-code:(\d+)", said):
        return int(code[1])
    print(said[-2000:] or "Claude Code ended without an answer.", file=sys.stderr)
    return _NOT_RUN


def _named_pipe(path: Path) -> int:
    if sys.platform == "win32":
        raise NotImplementedError("Claude Code has no sandbox on Windows.")
    os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)  # for writing too, so that it never reads as ended


def _call(command: list[str], arguments: dict[str, object], pipes: dict[int, int]) -> str:
    """Return the server's reply to a call of its Bash tool, and meanwhile pass on what comes through the pipes."""
    environ = {name: value for name, value in os.environ.items() if name != "SANDBOX_RUNTIME"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environ, bufsize=0) as server:
        assert server.stdin and server.stdout
        reply = b""
        for method, params in (("initialize", _HELLO), ("tools/call", {"name": "Bash", "arguments": arguments})):
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            with contextlib.suppress(BrokenPipeError):
                server.stdin.write(json.dumps(request).encode() + b"\n")
            while True:
                ready = select.select([server.stdout.fileno(), *pipes], [], [])[0]
                _pass_on(pipes)
                if server.stdout.fileno() in ready and (not (reply := server.stdout.readline()) or b'"id"' in reply):
                    break
        server.terminate()
        try:
            server.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            server.kill()
    return reply.decode("utf-8", "replace")


def _pass_on(pipes: dict[int, int]) -> None:
    for pipe, own in pipes.items():
        with contextlib.suppress(BlockingIOError), open(own, "wb", closefd=False) as stream:
            stream.write(os.read(pipe, 2**20))  # which is all that a pipe can hold


if __name__ == "__main__":
    sys.exit(main())
