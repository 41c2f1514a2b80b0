#!/bin/sh
# Runs `hermes-codex-bridge sidecar` with the same flags. Try --help.
set -eu
scripts=$(dirname -- "$0")
# shellcheck source=scripts/find_python.sh
. "$scripts/find_python.sh"

run_bridge sidecar "$@"
