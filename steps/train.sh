#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/train.sh [--nj N] [--cmd LAUNCHER] [--force true] PLAN_DIR
Trains the plan's unfinished runs, one job each and at most N at once."
nj=1
cmd=run.pl
force=false
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"

waiting=$(pyrfn recipe queue "$plan" train --force "$force")
read -r runs needs <<<"$waiting"
launch train "$runs" "$needs --max-jobs-run $nj"
