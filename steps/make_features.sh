#!/usr/bin/env bash
# shellcheck disable=SC2034  # the options are read by name
set -euo pipefail
help_message="usage: steps/make_features.sh [options] CONFIG DATA_DIR
Checks DATA_DIR, then decodes its audio and writes CONFIG's features under DATA_DIR/archives, unless
they are there. DATA_DIR/feats.scp lists them.
  --set \"key=value ...\"   settings to lay over CONFIG
  --backbone B, --method M  for those that have a front end of their own
  --training true         also keep the decoded audio, if training with CONFIG augments it"
set='' backbone='' method='' training=false
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
(($# == 2)) || usage
config=$1 data=$2
[[ -d $data ]] || die "$data: no such folder"

pass_on set backbone method training trust_code trust
features=(pyrfn step features "${options[@]}")
utterances=$(grep -cs . "$data/utt2spk" || true)
cmd=${cmd:-run.pl} jobs=$((utterances < nj ? utterances : nj))

in_jobs() {
  launch "$cmd" "$jobs" "--num-threads 1" "$data/archives/log/extract.JOB.log" \
    "${features[@]}" --job JOB --jobs "$jobs" -- "$config" "$data"
  "${features[@]}" --join --jobs "$jobs" -- "$config" "$data"
}
if ((jobs == 0)) || [[ $cmd == *run.pl* && ($jobs -eq 1 || $utterances -lt $few_utterances) ]]; then
  "${features[@]}" -- "$config" "$data"
else
  with_lock "$data/archives/.lock" in_jobs
fi
echo "$data: its features are ready" >&2
