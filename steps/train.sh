#!/usr/bin/env bash
# shellcheck disable=SC2034  # the options are read by name
set -euo pipefail
help_message="usage: steps/train.sh [options] CONFIG DATA_DIR RUN_DIR
Trains one network on DATA_DIR, and writes its model, settings and log into RUN_DIR. It makes missing
features, resumes an interrupted run, and leaves a finished one alone.
  --backbone B, --method M, --seed N, --epochs N
  --set \"key=value ...\"   settings to lay over CONFIG
  --valid DATA_DIR        log the metric on this data after each epoch
  --init-from RUN_DIR     fine-tune that run
  --teacher \"RUN_DIR ...\" learn from these runs too
  --ngpu N                GPUs; by default as CONFIG says, which is none
  --force true            start the run again"
backbone='' method='' seed='' epochs='' set='' valid='' init_from='' teacher='' ngpu='' force=false
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
(($# == 3)) || usage
[[ $ngpu =~ ^[0-9]{0,4}$ ]] || die "--ngpu takes a whole number, not '$ngpu'"

if ((nj > 1)) && [[ -z $init_from$teacher ]]; then
  "$(dirname "$0")/make_features.sh" --nj "$nj" ${cmd:+--cmd "$cmd"} --training true --set "$set" \
    --backbone "$backbone" --method "$method" --trust-code "$trust_code" --trust "$trust" "$1" "$2"
fi
pass_on backbone method seed epochs set valid init_from teacher ngpu force trust_code trust
one_job train "$3" "${ngpu:-0}" pyrfn train "${options[@]}" -- "$@"
