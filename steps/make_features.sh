#!/usr/bin/env bash
set -euo pipefail
help_message="usage: steps/make_features.sh [--nj N] [--cmd LAUNCHER] PLAN_DIR
Validates the data directories, then decodes and resamples their audio into the archives that the
plan's runs lack."
nj=1
cmd=run.pl
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"

jobs=$(pyrfn recipe feature-jobs "$plan" "$nj")
launch extract "$jobs" "--num-threads 1" "$jobs"
pyrfn recipe merge "$plan" "$jobs"
