#!/usr/bin/env bash
# shellcheck disable=SC2034  # the options are read by name
set -euo pipefail
help_message="usage: steps/extract_embeddings.sh [options] RUN_DIR DATA_DIR OUT_DIR
Writes a verification run's embedding of each utterance as OUT_DIR/embeddings.{ark,scp}, with what
steps/score.sh needs to score them as the run does.
  --device cuda           compute them on a GPU"
device=cpu
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
(($# == 3)) || usage

pass_on device trust_code trust
one_job embed "$3" "$(gpus_for "$device")" pyrfn step embed "${options[@]}" -- "$@"
