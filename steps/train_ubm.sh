#!/usr/bin/env bash
# shellcheck disable=SC2034  # the options are read by name
set -euo pipefail
help_message="usage: steps/train_ubm.sh [options] CONFIG CORPUS_DIR SYSTEM_DIR
Trains a background model on CORPUS_DIR/background: k-means, then EM with its sums taken in N jobs.
It goes on from the last whole iteration.
  --seed N, --set \"key=value ...\"
  --force true            start again"
seed=0 set='' force=false
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
(($# == 3)) || usage
cmd=${cmd:-run.pl} log=$3/log

pass_on seed set
ubm=(pyrfn step ubm "${options[@]}" "$@") unfinished=$3/unfinished
train() {
  pass_on force
  "${ubm[@]}" open "${options[@]}"
  [[ ! -f $unfinished ]] || launch "$cmd" 1 "--num-threads 1" "$log/kmeans.JOB.log" "${ubm[@]}" kmeans
  while [[ -f $unfinished ]]; do
    launch "$cmd" "$nj" "--num-threads 1" "$log/accumulate.JOB.log" \
      "${ubm[@]}" accumulate --job JOB --jobs "$nj"
    "${ubm[@]}" update --jobs "$nj"
  done
}
with_lock "$3/.lock" train
