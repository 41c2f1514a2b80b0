#!/bin/sh
# Runs the bridge in this terminal, with the flags that you give it. `install` writes a script that starts it in the
# background. To keep flags of your own here, copy this file to start_bridge.sh and add them to the last line, as in
#     run_bridge --workspace "$HOME/code" --max-concurrent 2 "$@"
set -eu
scripts=$(dirname -- "$0")
# shellcheck source=scripts/find_python.sh
. "$scripts/find_python.sh"

run_bridge "$@"
