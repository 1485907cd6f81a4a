#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/evaluate.sh [--nj N] [--cmd LAUNCHER] PLAN_DIR
Tests the plan's trained runs that have no results yet."
nj=1
cmd=run.pl
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"

waiting=$(pyrfn recipe queue "$plan" evaluate)
read -r runs needs <<<"$waiting"
jobs=$((runs < nj ? runs : nj))
launch_call evaluate "$jobs" "$needs" "$jobs"
