# shellcheck shell=sh
# Sourced by the scripts beside it. `run_bridge ARGUMENT...` replaces the shell with the bridge's command line.
# The caller sets $scripts, its folder, and may set $python. Otherwise $PYTHON counts, and then a search.

suitable_python() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 10))' </dev/null >/dev/null 2>&1
}

find_python() {
    python=${python:-${PYTHON:-}}
    if [ -n "$python" ]; then
        suitable_python "$python" && return
        echo "$python is not Python 3.10 or newer. Name another." >&2
        exit 2
    fi
    for python in python3 python python3.14 python3.13 python3.12 python3.11 python3.10; do
        suitable_python "$python" && return
    done
    echo "Python 3.10 or newer was not found. Install it, or set PYTHON to its path." >&2
    exit 2
}

run_bridge() {
    find_python
    exec "$python" "${scripts:?}/../codex_a2a_bridge.py" "$@"
}
