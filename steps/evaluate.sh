#!/usr/bin/env bash
# shellcheck disable=SC2034  # the options are read by name
set -euo pipefail
help_message="usage: steps/evaluate.sh [options] RUN_DIR DATA_DIR OUT_DIR
Tests a finished run on DATA_DIR, and writes results.json with the predictions, or the embeddings and
scores, into OUT_DIR.
  --device cuda           test on a GPU
  --allow-heard true      test on audio that the model has heard, and mark the result"
device=cpu allow_heard=false
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
(($# == 3)) || usage

pass_on device allow_heard trust_code trust
one_job evaluate "$3" "$(gpus_for "$device")" pyrfn step evaluate "${options[@]}" -- "$@"
