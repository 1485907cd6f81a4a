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
system=(pyrfn step system "${options[@]}" "$@")
train() {
  local waiting
  pass_on force
  waiting=$("${system[@]}" open-ubm "${options[@]}")
  launch "$cmd" "$waiting" "--num-threads 1" "$log/kmeans.JOB.log" "${system[@]}" kmeans
  [[ $waiting == 0 ]] || waiting=$("${system[@]}" open-ubm)
  while ((waiting)); do
    launch "$cmd" "$nj" "--num-threads 1" "$log/accumulate.JOB.log" \
      "${system[@]}" accumulate --job JOB --jobs "$nj"
    waiting=$("${system[@]}" update --jobs "$nj")
  done
}
with_lock "$3/.lock" train
