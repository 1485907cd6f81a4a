#!/usr/bin/env bash
# shellcheck disable=SC2034  # the options are read by name
set -euo pipefail
help_message="usage: steps/normalise_scores.sh [options] CONFIG CORPUS_DIR SYSTEM_DIR OUT_DIR
Normalises SYSTEM_DIR's scores, measures the closed and the open set, and writes the scores and
results.json into OUT_DIR.
  --method M              none, znorm, tnorm, snorm, asnorm, standardise or rnorm
  --seed N, --set \"key=value ...\"   as for the system"
method='' seed=0 set=''
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
(($# == 4)) || usage

pass_on method seed set
one_job normalise "$4" 0 pyrfn step normalise "${options[@]}" -- "$@"
