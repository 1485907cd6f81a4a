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

cmd=${cmd:-run.pl} local=false
[[ $cmd != *run.pl* ]] || local=true
pass_on set backbone method training local trust_code trust

extract() {
  local waiting jobs archives
  waiting=$(pyrfn step features "${options[@]}" -- "$config" "$data" "$nj")
  read -r jobs archives <<<"$waiting"
  ((jobs > 0)) || return 0
  launch "$cmd" "$jobs" "--num-threads 1" "$data/archives/log/extract.JOB.log" \
    pyrfn step extract -- "$archives" "$data" JOB "$jobs"
  pyrfn step merge -- "$archives" "$data" "$jobs"
}
with_lock "$data/archives/.lock" extract
echo "$data: its features are ready" >&2
