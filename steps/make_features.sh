#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/make_features.sh [--nj N] [--cmd LAUNCHER] [--family rnorm] PLAN_DIR
Validates the data directories, then decodes and resamples their audio into the archives that the
plan's runs lack."
nj=1
cmd=run.pl
family=''
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=utils/with_lock.sh
. "$PYRFN_ROOT/utils/with_lock.sh"

extract() {
  jobs=$("${calls[@]}" feature-jobs "$plan" "$nj")
  launch_call extract "$jobs" "--num-threads 1" "$jobs"
  "${calls[@]}" merge "$plan" "$jobs"
}
with_lock "$(dirname "$plan")/.features.lock" extract
