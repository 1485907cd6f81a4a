#!/usr/bin/env bash
# shellcheck disable=SC2034  # the options are read by name
set -euo pipefail
help_message="usage: steps/train_list.sh [options] LIST JOB JOBS
Trains every JOBS-th run of a plan's list, from the JOB-th on, in one process. It serves --tune.
  --force true            start the runs again"
force=false
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
(($# == 3)) || usage

pass_on force
exec pyrfn step train-list "${options[@]}" --job "$2" --jobs "$3" -- "$1"
