#!/usr/bin/env bash
# Trains every JOBS-th run of a recipe's list, from the JOB-th on, in one process. It serves --tune.
# usage: steps/train_list.sh LIST JOB JOBS
set -euo pipefail
# shellcheck source=path.sh
. "$(dirname "$0")/../path.sh"
exec pyrfn step train-list -- "$@"
