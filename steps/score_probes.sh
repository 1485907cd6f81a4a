#!/usr/bin/env bash
# shellcheck disable=SC2034  # the options are read by name
set -euo pipefail
help_message="usage: steps/score_probes.sh [options] CONFIG CORPUS_DIR SYSTEM_DIR
Enrols the clients of CORPUS_DIR/enrol and a cohort, scores every probe of dev and test against each,
and writes the score files and trial lists into SYSTEM_DIR.
  --seed N, --set \"key=value ...\"
  --sv-run DIR            with backbone=embeddings, the run of egs/sv that makes them
  --device cuda           compute those on a GPU
  --force true            score again"
seed=0 set='' sv_run='' device=cpu force=false
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
(($# == 3)) || usage
cmd=${cmd:-run.pl} log=$3/log needs="--num-threads 1"
[[ $device != cuda ]] || needs+=" --gpu 1"

pass_on seed set sv_run device trust_code
probes=(pyrfn step probes "${options[@]}" "$@") finished=$3/system.json
score() {
  pass_on force
  "${probes[@]}" open "${options[@]}"
  [[ ! -f $finished ]] || return 0
  launch "$cmd" 1 "$needs" "$log/enrol.JOB.log" "${probes[@]}" enrol
  launch "$cmd" "$nj" "--num-threads 1" "$log/score.JOB.log" \
    "${probes[@]}" score --job JOB --jobs "$nj"
  "${probes[@]}" merge --jobs "$nj"
}
with_lock "$3/.lock" score
