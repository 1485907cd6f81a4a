#!/usr/bin/env bash
# shellcheck disable=SC2034  # the options are read by name
set -euo pipefail
help_message="usage: steps/adapt.sh [options] RUN_DIR DATA_DIR OUT_RUN_DIR
Adapts a finished run to the audio of DATA_DIR, reading no label, and writes it as a new run.
  --method NAME           auto (the default), or one that docs/deployment.md lists
  --minutes N             the most audio to read of each domain (default 10)
  --pool true             adapt once to all the domains in utt2domain
  --train DATA_DIR        the run's training data, if it has moved
  --device cuda           adapt on a GPU"
method='' minutes='' pool=false train='' device=cpu
# shellcheck source=steps/common.sh
. "$(dirname "$0")/common.sh"
(($# == 3)) || usage

pass_on method minutes pool train device trust_code trust
one_job adapt "$3" "$(gpus_for "$device")" pyrfn adapt "${options[@]}" -- "$@"
