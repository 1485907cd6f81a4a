#!/usr/bin/env bash
# shellcheck disable=SC2034  # the options are read by name
set -euo pipefail
help_message="usage: steps/score.sh [options] EMBEDDINGS_DIR TRIALS OUT_DIR
Scores the trials, and writes scores, results.json, metrics.json and det.png into OUT_DIR.
EMBEDDINGS_DIR comes from steps/extract_embeddings.sh, or is any toolkit's scp, ark or npz file.
  --train-embeddings FILE  of other speakers: their mean is subtracted, and they are the cohort
  --train-utt2spk FILE     their speakers; the cohort then has one mean embedding a speaker
  --backend NAME           cosine, crops or plda; by default the run's, else cosine
  --norm NAME              none, znorm, tnorm, ztnorm, snorm or asnorm; by default the run's
  --top N                  the cohort scores that asnorm keeps; by default the run's, else 300
  --enrol-map FILE         'model utterance...' lines; a model is the mean of their embeddings
  --utt2domain FILE        adds figures by the domain of the test utterance
  --adapt-embeddings FILE  of a new domain, without labels, to adapt the back end to
  --adapt NAME             auto (the default), centre, kaldi_plda, coral_plus or asnorm
  --allow-heard true       score audio that the model has heard, and mark the result
  --cmd LAUNCHER           runs the job through this launcher, with its log in OUT_DIR/log
  --nj N                   has no effect: one job scores millions of trials in seconds"
train_embeddings='' train_utt2spk='' backend='' norm='' top='' enrol_map='' utt2domain='' cmd=''
adapt='' adapt_embeddings='' nj=1 allow_heard=false
# shellcheck source=path.sh
. "$(cd "$(dirname "$0")/.." && pwd)/path.sh"
# shellcheck source=utils/parse_options.sh
. "$PYRFN_ROOT/utils/parse_options.sh"
# shellcheck source=utils/launch.sh
. "$PYRFN_ROOT/utils/launch.sh"

if (($# != 3)); then
  echo "$help_message" >&2
  exit 1
fi

call=(pyrfn score-trials)
for name in train_embeddings train_utt2spk backend norm top enrol_map utt2domain adapt adapt_embeddings; do
  [[ -z ${!name} ]] || call+=("--${name//_/-}=${!name}")
done
[[ $allow_heard == false ]] || call+=(--allow-heard)
[[ -n $cmd ]] || exec "${call[@]}" -- "$@"
launch "$cmd" 1 "" "$3/log/score.JOB.log" "${call[@]}" -- "$@"
grep -v '^#' "$3/log/score.1.log"
