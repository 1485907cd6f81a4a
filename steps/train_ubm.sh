#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/train_ubm.sh [--nj N] [--cmd LAUNCHER] [--force true] PLAN_DIR
Trains the plan's background models: k-means, then EM with its sums taken in N jobs. It goes on from
the last whole iteration."
nj=1
cmd=run.pl
force=false
family=rnorm
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"

[[ $force == false ]] || "${calls[@]}" clear "$plan"
waiting=$("${calls[@]}" count "$plan" ubms)
launch_call kmeans $((waiting > 0)) "--num-threads 1"
while ((waiting > 0)); do
  launch_call accumulate "$nj" "--num-threads 1" "$nj"
  waiting=$("${calls[@]}" update "$plan" "$nj")
done
