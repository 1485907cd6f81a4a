#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/normalise_scores.sh [--nj N] [--cmd LAUNCHER] PLAN_DIR
Normalises the raw scores as each unfinished row says, and measures the closed and the open set."
nj=1
cmd=run.pl
family=rnorm
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"

waiting=$("${calls[@]}" count "$plan" rows)
jobs=$((waiting < nj ? waiting : nj))
launch_call normalise "$jobs" "--num-threads 1" "$jobs"
