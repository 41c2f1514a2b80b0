#!/bin/sh
# Runs `hermes-codex-bridge install` with the same flags, or `uninstall` with --uninstall. Try --help.
set -eu
scripts=$(dirname -- "$0")
# shellcheck source=scripts/find_python.sh
. "$scripts/find_python.sh"

command=install previous=
for argument do
    shift
    case $previous in --python) python=$argument ;; esac
    case $argument in --python=*) python=${argument#*=} ;; esac
    if [ "$argument" = --uninstall ]; then command=uninstall; else set -- "$@" "$argument"; fi
    previous=$argument
done
run_bridge "$command" "$@"
