#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/score_probes.sh [--nj N] [--cmd LAUNCHER] PLAN_DIR
Enrols the clients and the cohort, scores every probe against each, and writes the score files."
nj=1
cmd=run.pl
family=rnorm
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"

waiting=$("${calls[@]}" count "$plan" systems)
((waiting > 0)) || exit 0
jobs=$((waiting < nj ? waiting : nj))
launch_call enrol "$jobs" "--num-threads 1" "$jobs"
launch_call score "$nj" "--num-threads 1" "$nj"
"${calls[@]}" merge-scores "$plan" "$nj"
