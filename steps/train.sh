#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/train.sh [--nj N] [--cmd LAUNCHER] [--force true] PLAN_DIR
Trains the plan's unfinished runs, one job each. With run.pl, at most N run at once."
nj=1
cmd=run.pl
force=false
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"

waiting=$(pyrfn recipe queue "$plan" train --force "$force")
read -r runs needs <<<"$waiting"
[[ $cmd != *run.pl* ]] || needs+=" --max-jobs-run $nj" # a queue has its own limits
launch_call train "$runs" "$needs"
