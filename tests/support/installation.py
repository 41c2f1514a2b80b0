"""What a test of `install` needs so that it reaches no real service manager, no real agent and no fixed port."""

import os
import socket

SYSTEMCTL = """#!/bin/sh
case $2 in
    enable) : > "$0.enabled" ;;
    disable) /bin/rm "$0.enabled" ;;
    is-enabled) test -e "$0.enabled" ;;
    show-environment) test ! -e "$0.absent" ;;
esac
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
