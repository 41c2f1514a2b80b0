"""What a test of `install` needs so that it reaches no real service manager, no real agent and no fixed port."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support.real_agents import hermes_path

SYSTEMCTL = """#!/bin/sh
case $2 in
    enable) : > "$0.enabled" ;;
    disable) /bin/rm "$0.enabled" ;;
    is-enabled) test -e "$0.enabled" ;;
    show-environment) test ! -e "$0.absent" ;;
esac
"""
_TOOLSETS = """
import json, sys
from hermes_cli.config import load_config
from hermes_cli.tools_config import _get_platform_tools
print(json.dumps({name: sorted(_get_platform_tools(load_config(), name)) for name in sys.argv[1:]}))
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def stand_in_services(folder):
    """Put this folder first on PATH."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, script in (("systemctl", SYSTEMCTL), ("launchctl", "#!/bin/sh\n")):
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    return folder


def files_in(*places):
    """The bytes of each file, less those that a running program keeps to itself."""
    found = (path for place in places for path in ([place] if place.is_file() else place.rglob("*")))
    return {path: path.read_bytes() for path in found if path.is_file() and path.suffix not in (".log", ".lock")}


def path_of(*folders):
    return os.pathsep.join(map(str, folders))


def settings_listed_in(output, config):
    """`config`, with the settings that a failed install has listed for the user to add."""
    for key, value in re.findall(r"(?m)^    ([\w.]+) = (.+)", output):
        *steps, last = key.split(".")
        holder = config
        for step in steps:
            holder = holder.setdefault(step, {})
        holder[last] = json.loads(value)
    return config


def by_hermess_python(env, program, *arguments):
    """The JSON that a program prints in real Hermes's environment."""
    python = shutil.which("python", path=Path(hermes_path()).resolve().parent)
    done = subprocess.run([python, "-c", program, *arguments], env=env, capture_output=True, timeout=120, check=True)
    return json.loads(done.stdout)


def toolsets_by_hermes(env, *chats):
    """Each platform's toolsets and MCP servers, by the function that Hermes's gateway calls for each message."""
    return by_hermess_python(env, _TOOLSETS, "cli", "webhook", "api_server", *chats)
